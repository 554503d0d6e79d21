"""One node's search, in rounds. A round settles a fixed number of calls, and shares its best elite
as a champion. What the node does with its peers' work depends on the problem's `Exchange`:

- In the Red Queen of DRQ (arXiv 2601.03335) and DEI (arXiv 2605.27130), a round opens by choosing
  its pool from the champions in the store, and scores the archive again if that changed.
- With a shared archive there is no pool, so a score depends on the candidate alone. Between calls
  the node scores what peers claim, and adopts whatever is fitter. A cell-wise maximum can't rise
  by copying, so the gain is that every node breeds from the best that any has found.

Invariant: between two awaits, the archive and the round's state are what the journal holds, and
every elite's fitness is against the committed pool. So a node may be killed at any moment.
"""

import hashlib
import logging
import math
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from random import Random
from typing import NamedTuple

import anyio

from backends import BudgetError, Spec, open_backend
from gossip.payload import to_label
from qd import Archive, Elite, Insertion, coverage, qd_score
from qd.policies import choose_parent, choose_target, displacing, into_empty_cells, take_turns
from qd.search.calls import Calls
from qd.search.inbox import Inbox
from qd.search.journal import DUPLICATE, Attempt, Journal
from qd.search.operators import GeneticOperator, LlmOperator, Operator, Pace, Polisher
from qd.search.outbox import Outbox
from qd.search.payloads import CHAMPION, Candidate, Champion
from qd.search.problem import Exchange, Pool, Problem, Request, Scored
from qd.search.resources import Resources, Workers

logger = logging.getLogger(__name__)

BARREN_CALLS = 25  # in a row without a new candidate, before the user is told
_IDLE_POLL_SECONDS = 0.05
_INBOX_POLL_SECONDS = 0.25
_MAX_REMEMBERED = 100_000  # ids, by which a duplicate is known


@asynccontextmanager
async def open_search(
    problem: Problem, backends: Sequence[Spec], resources: Resources
) -> AsyncIterator["Search"]:
    """Calls flow to all of `backends` while the block lasts, and `run_round` settles them."""
    workers, ledger = Workers(resources.workers), resources.ledger
    async with AsyncExitStack() as stack:
        operators: list[Operator] = []
        for spec in backends:
            if spec.is_llm:
                backend = await stack.enter_async_context(open_backend(spec, ledger))
                operators.append(LlmOperator(problem, backend))
            else:
                style = spec.model or problem.styles[0]
                operators.append(GeneticOperator(problem, style, ledger, workers))
                logger.info(
                    "Evolving with %s, which is no LLM. `--backend auto` runs a local model.",
                    operators[-1].label,
                )
        if resources.polish:
            operators.append(Polisher(problem, workers))
        search = Search(problem, operators, workers, resources)
        async with anyio.create_task_group() as group:
            group.start_soon(search.propose_forever)
            yield search
            group.cancel_scope.cancel()


class _Trial(NamedTuple):
    scored: Elite[Scored] | None  # None if the problem gave up on it early
    fixed: Elite[Scored] | None  # only of a candidate that may take its cell


class Search:
    def __init__(
        self,
        problem: Problem,
        operators: Sequence[Operator],
        workers: Workers,
        resources: Resources,
    ) -> None:
        self.backend = to_label(" + ".join(each.label for each in operators))
        self._problem = problem
        self._callers = [each for each in operators if each.pace is not Pace.IDLE]
        self._idlers = [each for each in operators if each.pace is Pace.IDLE]
        self._workers = workers
        self._resources = resources
        self._journal = Journal(resources.database, problem)
        self._journal.create()
        self._state = self._journal.state()
        self._archive = Archive(self._journal.elites())
        self._scored = {elite.id for elite in self._archive}  # against this pool
        ledger, settings = resources.ledger, problem.settings
        self._calls = Calls(self._callers, self._journal, ledger.calls - ledger.side_calls)
        self._outbox = Outbox(
            self._journal, resources.store, resources.author, settings.champion_ring
        )
        self._is_shared = problem.is_shared
        self._inbox = Inbox(resources.store)
        self._misses = Counter[int]()  # the calls aimed at each cell since it last improved
        self._barren = 0
        has_llm = any(each.pace is Pace.AHEAD for each in operators)
        usual = settings.calls if has_llm else settings.genetic_calls
        self._round_calls = resources.calls or usual
        # A reply may take a minute, and the next call should find the archive up to date.
        self._patience = _INBOX_POLL_SECONDS if self._is_shared and has_llm else math.inf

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
        return qd_score(self._archive), coverage(self._archive, self._problem.grid.size)

    def shared(self) -> Mapping[str, bytes]:
        return self._outbox.payloads(self._archive, self._state.arrivals.values())

    async def propose_forever(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._calls.run, self._request)
            for operator in self._idlers:
                for lane in range(operator.concurrency):
                    group.start_soon(self._use_idle_core, operator, lane)

    async def run_round(self) -> None:
        state = self._state
        if not self._is_shared:
            self._move_horizon()  # so that an LLM works while the archive is scored again
        if not state.open:
            await (self._open_shared_round() if self._is_shared else self._open_round())
        try:
            while state.settled < self._round_calls:
                if self._is_shared:
                    await self._adopt()
                self._move_horizon()
                most, replies = min(self._round_calls - state.settled, 4 * self._workers.count), []
                with anyio.move_on_after(self._patience):
                    replies = await self._calls.take(most)
                await self._settle_all(replies)
        except (BudgetError, anyio.get_cancelled_exc_class()):
            # What was paid for is shared, though the round stays open to be resumed.
            if state.settled:
                self._journal.crown(state, self._outbox.champion(self._archive, state.finished))
            raise
        champion = self._outbox.champion(self._archive, state.finished)
        state.finished += 1
        state.open, state.settled = False, 0
        self._journal.crown(state, champion)

    async def _open_shared_round(self) -> None:
        if not self._archive:
            self._archive = Archive(await self._workers.run(lambda: self._problem.seeded))
        if len(self._scored) > _MAX_REMEMBERED:
            self._scored.clear()
        self._scored.update(elite.id for elite in self._archive)
        self._state.open = True
        self._journal.open_round(self._state, self._archive, ())

    async def _adopt(self) -> None:
        inbox, place = self._inbox, partial(self._problem.place, pool=None)
        while inbox.has_time:
            with inbox.timed():
                if not (claims := inbox.take(self._archive, self._workers.count)):
                    return
                scored = await self._workers.map(place, [candidate for _, candidate in claims])
            adopted = []
            for (claim, _), elite in zip(claims, scored, strict=True):
                if elite.cell != claim.cell or not self._problem.agree(
                    claim.fitness, elite.fitness
                ):
                    inbox.strikes[claim.author] += 1
                    self._state.counts["refuted"] += 1
                # What counts is the score found here, whatever was claimed.
                insertion = self._insert(elite)
                self._state.count_arrival(claim.author, is_novel=insertion is Insertion.NEW_CELL)
                adopted += [elite] * (insertion is not Insertion.NO_BETTER)
            self._state.counts["adopted"] += len(adopted)
            self._journal.adopt(self._state, adopted)

    def _insert(self, elite: Elite[Scored]) -> Insertion:
        self._scored.add(elite.id)
        insertion = self._archive.add(elite)
        if insertion is not Insertion.NO_BETTER:
            del self._misses[elite.cell]
        return insertion

    async def _open_round(self) -> None:
        champions = choose_champions(self._problem, self._resources, self._state.finished)
        # Sorted, so that the same champions are the same pool, whatever their turns.
        pool = tuple(champions[each].code for each in sorted(champions))
        if pool != self._state.pool:
            arrivals = [
                each
                for each in champions.values()
                if each.author != self._resources.author and not self._journal.has_met(each.id)
            ]
            await self._change_pool(pool, arrivals)
        self._state.open = True
        self._journal.open_round(self._state, self._archive, champions)

    async def _change_pool(self, pool: Pool, arrivals: Sequence[Candidate]) -> None:
        held = [elite.solution.candidate for elite in self._archive]
        place = partial(self._problem.place, pool=pool)
        scored = await self._workers.map(place, [*held, *arrivals])
        elites, arrived = scored[: len(held)], scored[len(held) :]
        archive = Archive(elites)
        may_displace = self._problem.settings.exchange is Exchange.DISPLACE
        adopted = (displacing if may_displace else into_empty_cells)(archive, arrived)
        self._archive, self._state.pool = Archive([*archive, *adopted]), pool
        self._scored = {elite.id for elite in elites + adopted}
        for arrival in arrived:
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
        trials = await self._workers.map(self._try, [*fresh.values()])
        by_number = dict(zip(fresh, trials, strict=True))
        for number, attempt in replies:
            self._settle(number, attempt, by_number.get(number))

    def _try(self, candidate: Candidate) -> _Trial:
        if self._is_shared:
            scored = self._problem.challenge(candidate, self._archive)
            return _Trial(scored, scored)
        in_pool = self._problem.place(candidate, self._state.pool)
        if self._archive.judge(in_pool) is Insertion.NO_BETTER:
            return _Trial(in_pool, None)
        return _Trial(in_pool, self._problem.place(candidate, None))

    def _settle(self, number: int, attempt: Attempt, trial: _Trial | None) -> None:
        scored, fixed = trial or (None, None)
        unscored = Insertion.NO_BETTER if trial else attempt.failure or DUPLICATE
        outcome = self._insert(scored) if scored else unscored
        kept = outcome in (Insertion.NEW_CELL, Insertion.IMPROVED)
        if attempt.is_call:
            self._state.settled += 1
            self._state.calls += 1
            self._state.counts[outcome] += 1
            self._watch_yield(attempt, outcome, is_new=kept or outcome == Insertion.NO_BETTER)
        else:
            self._state.counts.update({"polish tried": 1, "polish kept": int(kept)})
        claim = self._outbox.claim(fixed, self._state.calls) if fixed and kept else {}
        self._journal.settle(number, outcome, scored, kept, self._state, claim)
        if claim and self._is_shared:
            # It beats all that this node has heard of, which is rare enough to go out at once.
            self._resources.publish(self._outbox.current(claim))

    def _watch_yield(self, attempt: Attempt, outcome: str, *, is_new: bool) -> None:
        self._barren = 0 if is_new else self._barren + 1
        times, rest = divmod(self._barren, BARREN_CALLS)
        if times.bit_count() == 1 and not rest:
            logger.warning(
                "%s gave no new valid %s in its last %d calls (the last: %s). "
                "Try a larger model, or raise max_tokens if replies are cut off.",
                " + ".join(each.label for each in self._callers),
                *(self._problem.noun, self._barren, attempt.error or outcome),
            )

    def _move_horizon(self) -> None:
        state, rounds = self._state, self._resources.rounds
        round_end = state.calls + max(0, self._round_calls - state.settled)
        rounds_left = math.inf if rounds is None else rounds - state.finished - 1
        end = round_end + rounds_left * self._round_calls
        all_busy = state.calls + sum(each.concurrency for each in self._callers)
        self._calls.allow(
            {
                Pace.AHEAD: min(all_busy + self._round_calls, end),
                Pace.IN_STEP: min(all_busy, round_end if state.open else state.calls, end),
            }
        )

    async def _use_idle_core(self, operator: Operator, lane: int) -> None:
        while True:
            await anyio.sleep(_IDLE_POLL_SECONDS)
            is_idle = self._workers.idle and not self._calls.backlog
            if is_idle and self._state.open and self._archive:
                use = f"{operator.label} {self._state.counts['polish tried']} {lane}"
                self._calls.put(await operator.propose(self._request(use, new_share=0)))

    def _request(self, use: object, new_share: float | None = None) -> Request:
        """Its randomness depends on `use` alone, and not on the order in which replies came."""
        key = f"{self._resources.seed}/{self._resources.author}/{use}"
        random = Random(hashlib.sha256(key.encode()).digest())
        share = self._problem.settings.new_share if new_share is None else new_share
        archive, target = self._archive, None
        parent = choose_parent(archive, share, random)
        if parent and self._is_shared:
            target, parent = choose_target(archive, self._problem.grid, self._misses, random)
            self._misses[target] += 1
        seed, state = random.getrandbits(63), self._state
        return Request(seed, parent, tuple(archive), state.pool, target, state.calls)


def choose_champions(
    problem: Problem, resources: Resources, round_number: int
) -> dict[str, Candidate]:
    """A round's pool: distinct champions by id, none of them barred."""
    store, chosen = resources.store, dict[str, Candidate]()
    for author, slot in take_turns(store.versions(CHAMPION), resources.author, round_number):
        if len(chosen) == problem.settings.pool_size:
            break
        record = store.get(author, slot)
        assert record is not None
        candidate = Champion.decode(record.payload).candidate
        if candidate.id not in problem.barred:
            chosen.setdefault(candidate.id, candidate)
    return chosen
