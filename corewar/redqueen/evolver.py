"""The Red Queen round of DRQ (arXiv 2601.03335), with DEI's exchange (arXiv 2605.27130).

Invariant: between two awaits, the archive and the round's state are what the journal holds, and
every elite's fitness is against the committed pool.
"""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

import anyio

from backends import BudgetError
from corewar.redqueen.attempt import DUPLICATE, Attempt, Operator, Request
from corewar.redqueen.calls import Calls
from corewar.redqueen.genetic_operator import GeneticOperator
from corewar.redqueen.journal import Journal
from corewar.redqueen.outbox import Outbox
from corewar.redqueen.payloads import Candidate
from corewar.redqueen.pool import choose_champions
from corewar.redqueen.scorer import Scored, Scorer
from corewar.redqueen.workers import Workers
from corewar.warrior import Warrior
from qd import Archive, Elite, Insertion, coverage, qd_score
from qd.search.resources import Resources

logger = logging.getLogger(__name__)

BARREN_CALLS = 25  # in a row without a new warrior, before the user is told
_POLISH_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class _Trial:
    in_pool: Elite[Scored]
    on_panel: Elite[Scored] | None  # only of a candidate that may take its cell


class RedQueen:
    def __init__(
        self, scorer: Scorer, operator: Operator, workers: Workers, resources: Resources, label: str
    ) -> None:
        self.backend = label
        self._scorer = scorer
        self._operator = operator
        self._workers = workers
        self._resources = resources
        self._journal = Journal(resources.database)
        self._state = self._journal.state()
        self._archive = Archive(self._journal.elites())
        self._opponents = self._with_starters(self._state.pool)
        self._scored = {elite.id for elite in self._archive}  # against this pool
        self._calls = Calls(operator, self._journal, resources.ledger.calls)
        self._barren = 0
        settings = scorer.settings
        self._outbox = Outbox(
            self._journal, resources.store, resources.author, settings.champion_ring
        )
        usual = settings.calls if resources.backend.is_llm else settings.genetic_calls
        self._round_calls = resources.calls or usual

    @property
    def rounds(self) -> int:
        return self._state.finished

    @property
    def settled_calls(self) -> int:
        return self._state.calls

    def counts(self) -> Mapping[str, int]:
        return self._state.counts

    def pulse(self) -> None:
        """No step is long, and none waits for a peer."""

    def standing(self) -> tuple[float, float]:
        return qd_score(self._archive), coverage(self._archive, self._scorer.grid.size)

    def shared(self) -> Mapping[str, bytes]:
        return self._outbox.payloads(self._archive, self._state.arrivals.values())

    async def make_calls(self) -> None:
        await self._calls.run(self._request)

    async def polish(self, polisher: GeneticOperator, lane: int) -> None:
        """Tune elites whenever a core is free and no reply is waiting for it."""
        while True:
            await anyio.sleep(_POLISH_POLL_SECONDS)
            is_idle = self._workers.idle and not self._calls.backlog
            if is_idle and self._state.open and self._archive:
                tried = self._state.counts["polish tried"]
                random = self._random(f"polish {tried} {lane}")
                request = self._request_about(random, self._archive.sample(random))
                self._calls.put(await polisher.polish(request))

    async def run_round(self) -> None:
        self._move_horizon()
        if not self._state.open:
            await self._open_round()
        try:
            while self._state.settled < self._round_calls:
                self._move_horizon()
                most = min(self._round_calls - self._state.settled, 4 * self._workers.count)
                await self._settle_all(await self._calls.take(most))
        except (BudgetError, anyio.get_cancelled_exc_class()):
            # What was paid for is shared, though the round stays open to be resumed.
            if self._state.settled:
                self._journal.crown(
                    self._state, self._outbox.champion(self._archive, self._state.finished)
                )
            raise
        champion = self._outbox.champion(self._archive, self._state.finished)
        self._state.finished += 1
        self._state.open, self._state.settled = False, 0
        self._journal.crown(self._state, champion)

    async def _open_round(self) -> None:
        scorer = self._scorer
        champions = choose_champions(
            self._resources.store,
            own_id=self._resources.author,
            round_number=self._state.finished,
            places=scorer.settings.pool_size,
            barred={warrior.id for warrior in (*scorer.starting_opponents, *scorer.panel)},
        )
        # Sorted, so that the same champions are the same pool, whatever their turns.
        pool = [champions[each].code for each in sorted(champions)]
        if pool != self._state.pool:
            arrivals = [
                candidate
                for warrior_id, candidate in champions.items()
                if candidate.author != self._resources.author
                and not self._journal.has_fought(warrior_id)
            ]
            await self._change_pool(pool, arrivals)
        self._state.open = True
        self._journal.open_round(self._state, self._archive, champions)

    async def _change_pool(self, pool: list[bytes], arrivals: Sequence[Candidate]) -> None:
        opponents = self._with_starters(pool)
        elites = [elite.solution.candidate for elite in self._archive]
        scored = await self._workers.map(
            lambda candidate: self._scorer.score(candidate, opponents), [*elites, *arrivals]
        )
        archive = Archive(scored[: len(elites)])
        novel = [arrival for arrival in scored[len(elites) :] if arrival.cell not in archive]
        self._archive = Archive([*archive, *novel])
        self._opponents, self._state.pool = opponents, pool
        self._scored = {elite.id for elite in scored[: len(elites)] + novel}
        for arrival in scored[len(elites) :]:
            author = arrival.solution.candidate.author
            self._state.count_arrival(author, is_novel=arrival.cell not in archive)

    async def _settle_all(self, replies: Sequence[tuple[int, Attempt]]) -> None:
        fresh: dict[int, Candidate] = {}
        for number, attempt in replies:
            if attempt.failure:
                continue
            candidate = attempt.candidate(self._resources.author)
            if candidate.id not in self._scored:
                self._scored.add(candidate.id)
                fresh[number] = candidate
        trials = dict(
            zip(fresh, await self._workers.map(self._try, [*fresh.values()]), strict=True)
        )
        for number, attempt in replies:
            self._settle(number, attempt, trials.get(number))

    def _try(self, candidate: Candidate) -> _Trial:
        in_pool = self._scorer.score(candidate, self._opponents)
        if self._archive.judge(in_pool) is Insertion.NO_BETTER:
            return _Trial(in_pool, None)
        return _Trial(in_pool, self._scorer.score(candidate, self._scorer.panel))

    def _settle(self, number: int, attempt: Attempt, trial: _Trial | None) -> None:
        outcome = self._archive.add(trial.in_pool) if trial else attempt.failure or DUPLICATE
        kept = outcome in (Insertion.NEW_CELL, Insertion.IMPROVED)
        if attempt.is_call:
            self._state.settled += 1
            self._state.calls += 1
            self._state.counts[outcome] += 1
            self._watch_yield(attempt, outcome, is_new=trial is not None)
        else:
            self._state.counts.update({"polish tried": 1, "polish kept": int(kept)})
        scored = trial.in_pool if trial else None
        on_panel = trial.on_panel if trial and kept else None
        claim = self._outbox.claim(on_panel, self._state.calls) if on_panel else {}
        self._journal.settle(number, outcome, scored, kept, self._state, claim)

    def _watch_yield(self, attempt: Attempt, outcome: str, *, is_new: bool) -> None:
        self._barren = 0 if is_new else self._barren + 1
        times, rest = divmod(self._barren, BARREN_CALLS)
        if times.bit_count() == 1 and not rest:
            logger.warning(
                "%s gave no new valid warrior in its last %d calls (the last: %s). "
                "Try a larger model, or raise max_tokens if replies are cut off.",
                self._operator.label,
                self._barren,
                attempt.error or outcome,
            )

    def _move_horizon(self) -> None:
        state, last_round = self._state, self._resources.rounds
        round_end = state.calls + max(0, self._round_calls - state.settled)
        horizon = state.calls + self._operator.concurrency
        if self._operator.runs_ahead:
            horizon += self._round_calls
        else:
            horizon = min(horizon, round_end) if state.open else state.calls
        if last_round is not None:
            horizon = min(
                horizon, round_end + (last_round - state.finished - 1) * self._round_calls
            )
        self._calls.allow(horizon)

    def _request(self, call: int) -> Request:
        random = self._random(str(call))
        is_new = not self._archive or random.random() < self._scorer.settings.new_share
        return self._request_about(random, None if is_new else self._archive.sample(random))

    def _request_about(self, random: Random, parent: Elite[Scored] | None) -> Request:
        return Request(random.getrandbits(63), parent, tuple(self._archive), self._opponents)

    def _random(self, use: str) -> Random:
        key = f"{self._resources.seed}/{self._resources.author}/{use}"
        return Random(hashlib.sha256(key.encode()).digest())

    def _with_starters(self, pool: Sequence[bytes]) -> tuple[Warrior, ...]:
        champions = (Warrior.from_bytes(code, self._scorer.rules) for code in pool)
        return (*self._scorer.starting_opponents, *champions)
