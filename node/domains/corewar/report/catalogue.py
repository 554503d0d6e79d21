"""The warriors that a page can show: their sources, and their ancestors as far as room allows."""

from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from common.text import printable_lines
from corewar import Rules, Warrior
from corewar.redqueen.payloads import assembled_to
from corewar.redqueen.pedigree import Found, Pedigree

MAX_WARRIORS = 1000
MAX_CHARACTERS = 1_000_000  # of all their sources

# A live page asks again at each update, and a stranger may have made a source slow.
_assembled_to = lru_cache(maxsize=2 * MAX_WARRIORS)(assembled_to)


class Catalogue:
    """In `entries`, None marks a warrior that nothing at hand holds. One left out has no entry."""

    def __init__(self, pedigree: Pedigree, rules: Rules) -> None:
        self.entries: dict[str, dict[str, Any] | None] = {}
        self.warriors: dict[str, Warrior] = {}
        self._pedigree = pedigree
        self._rules = rules
        self._characters = 0

    def add(self, ids: Iterable[str], *, generations: float = 0, always: bool = False) -> None:
        """Nearer ancestors first. Those that only lent code come without ancestors of their own."""
        waiting = deque((each, generations) for each in ids)
        followed = set()
        while waiting:
            warrior_id, further = waiting.popleft()
            if warrior_id not in self.entries and (always or self._has_room()):
                self._enter(warrior_id)
            entry = self.entries.get(warrior_id)
            if entry and further and warrior_id not in followed:
                followed.add(warrior_id)
                waiting += [(each, further - 1) for each in entry["parents"][:1]]
                waiting += [(each, 0) for each in entry["parents"][1:]]

    def _has_room(self) -> bool:
        return len(self.warriors) < MAX_WARRIORS and self._characters < MAX_CHARACTERS

    def _enter(self, warrior_id: str) -> None:
        found = self._pedigree.find(warrior_id)
        self.entries[warrior_id] = entry = self._describe(found) if found else None
        if found and entry:
            self.warriors[warrior_id] = found.candidate.warrior(self._rules)
            self._characters += len(entry["source"])

    def _describe(self, found: Found) -> dict[str, Any]:
        candidate = found.candidate
        warrior = candidate.warrior(self._rules)
        believed = _assembled_to(candidate.code, candidate.source, self._rules)
        text = candidate.source if believed else warrior.to_redcode(self._rules)
        return {
            "name": believed.name if believed else "",
            "source": printable_lines(text),
            "text": "source" if believed else "false" if candidate.source else "listing",
            "length": len(warrior.code),
            "round": found.round,
            **candidate.model_dump(include={"author", "model", "operator", "parents"}),
        }
