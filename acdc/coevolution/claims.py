"""Peers' claims about models. They decide which are fetched first, and nothing else.

Selection uses only this node's own results, so a false claim can waste a transfer but cannot
enter the population. Peers that were refuted, or whose transfers fail, go to the back of the queue.
"""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from acdc import skills
from acdc.coevolution.inbox import in_turns, rotation
from acdc.coevolution.state import State
from acdc.records import Pedigree, Refutation, Sheet

logger = logging.getLogger(__name__)

_TRIES = 3
_PAUSES = 20
_PEERS_HEARD = 32  # in one generation, however large the network


@dataclass(frozen=True)
class Offer:
    peer: str
    pedigree: Pedigree
    holders: tuple[str, ...]


class Claims:
    def __init__(self, state: State) -> None:
        self._state = state
        # By peer as well as model, so that one peer's false recipe does not bar the real one.
        self._failed_offers: Counter[tuple[str, str]] = Counter()
        self._failed_peers: Counter[str] = Counter()
        self._pauses: Counter[tuple[str, str]] = Counter()

    @property
    def paused(self) -> set[str]:
        """The models whose transfers ran out of time, and will be resumed."""
        return {model for (_, model), pauses in self._pauses.items() if pauses < _PAUSES}

    def offers(self, generation: int, tasks: Collection[str]) -> Iterator[Offer]:
        """Peers' models that are new here. Peers take turns, those in good standing first."""
        state = self._state
        sheets = state.inbox.sheets()
        self._forget_withdrawn(sheets)
        table = state.population.table(state.population.members(), tasks)
        rates = skills.pass_rates(table.values())
        refuted = {claim.author for claim in state.outbox.refutations()}

        def standing(peer: str) -> tuple[bool, int, bytes]:
            turn = rotation(generation, peer + state.author)
            return peer in refuted, self._failed_peers[peer], turn

        with_news = (peer for peer, sheet in sheets.items() if self._new_models(peer, sheet))
        peers = sorted(with_news, key=standing)[:_PEERS_HEARD]
        pedigrees_of = cache(state.inbox.pedigrees)
        taken = set()
        for _, equals in groupby(peers, key=refuted.__contains__):
            for peer, model in in_turns(self._best_first(p, sheets[p], rates) for p in equals):
                if model not in pedigrees_of(peer):
                    self._failed_offers[peer, model] += 1
                elif model not in taken:
                    taken.add(model)
                    others = (p for p in sheets if p != peer and model in sheets[p].population)
                    pedigree = pedigrees_of(peer)[model].trimmed(state.settings.sharing.ancestry)
                    yield Offer(peer, pedigree, (peer, *others))

    def note_failure(self, offer: Offer) -> None:
        self._failed_offers[offer.peer, offer.pedigree.model.id] += 1
        self._failed_peers[offer.peer] += 1

    def note_pause(self, offer: Offer) -> None:
        """Faster peers go first, but at this peer's next turn the same transfer goes on."""
        self._pauses[offer.peer, offer.pedigree.model.id] += 1
        self._failed_peers[offer.peer] += 1

    def note_success(self, offer: Offer) -> None:
        del self._pauses[offer.peer, offer.pedigree.model.id]
        del self._failed_peers[offer.peer]

    def audit(self, table: skills.Table) -> None:
        """Hold peers' claims against this node's own results, and publish the false ones."""
        state = self._state
        known = {claim.author for claim in state.outbox.refutations()}
        for peer, sheet in state.inbox.sheets().items():
            if peer not in known and (claim := self._false_claim(peer, sheet, table)):
                state.outbox.put_refutation(claim)
                state.counts["claims refuted"] += 1
                logger.warning(
                    "The peer %s says that model %.8s solves %d of %d tasks. Here it solves %d.",
                    *(peer, claim.model, claim.claimed, claim.tasks, claim.found),
                )

    def _false_claim(self, peer: str, sheet: Sheet, table: skills.Table) -> Refutation | None:
        tolerance = self._state.settings.sharing.claim_tolerance
        for model in sorted(sheet.rows.keys() & table.keys()):
            if claim := Refutation.of(peer, model, sheet.results(model), table[model], tolerance):
                return claim
        return None

    def _best_first(
        self, peer: str, sheet: Sheet, rates: Mapping[str, float]
    ) -> list[tuple[str, str]]:
        def rank(model: str) -> tuple[int, int, float, float, str]:
            results = sheet.results(model)
            promise = sum(1 - rates.get(task, 1) for task in skills.solved_tasks(results))
            failures, pauses = self._failed_offers[peer, model], self._pauses[peer, model]
            return failures, -pauses, -promise, -skills.fitness(results), model

        return [(peer, model) for model in sorted(self._new_models(peer, sheet), key=rank)]

    def _new_models(self, peer: str, sheet: Sheet) -> list[str]:
        return [
            model
            for model in sheet.population
            if self._failed_offers[peer, model] < _TRIES
            and self._pauses[peer, model] < _PAUSES
            and model not in self._state.population
        ]

    def _forget_withdrawn(self, sheets: Mapping[str, Sheet]) -> None:
        for peer, model in [*self._failed_offers, *self._pauses]:
            if peer not in sheets or model not in sheets[peer].population:
                del self._failed_offers[peer, model], self._pauses[peer, model]
        for peer in self._failed_peers.keys() - sheets.keys():
            del self._failed_peers[peer]
