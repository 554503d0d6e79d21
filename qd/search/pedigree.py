"""Finding a candidate by its id: among what was published, and in the journals of nodes."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from qd.search.journal import Found, Journal
from qd.search.payloads import Candidate
from qd.search.problem import Problem


class Pedigree:
    """A candidate's code is what its id says. Who bred it, how and from what is only claimed."""

    def __init__(
        self,
        problem: Problem,
        published: Iterable[Candidate],
        databases: Sequence[sqlite3.Connection],
    ) -> None:
        """Of published candidates with the same code, the first is believed."""
        self._published = {each.id: each for each in reversed([*published])}
        self._journals = [Journal(database, problem) for database in databases]
        self._problem = problem

    def find(self, wanted: str) -> Found | None:
        kept = [found for journal in self._journals for found in self._sound(journal, wanted)]
        if published := self._published.get(wanted):
            return next((each for each in kept if each.candidate == published), Found(published))
        return min(kept, key=lambda each: each.round is None, default=None)

    def _sound(self, journal: Journal, wanted: str) -> Iterator[Found]:
        """A folder may be damaged, or one that never evolved anything."""
        with suppress(sqlite3.DatabaseError, ValueError, TypeError):
            for found in journal.look_up(wanted):
                self._problem.admit(found.candidate)
                if found.candidate.id == wanted:
                    yield found
