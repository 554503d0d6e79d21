"""Champions' generality on a held-out set, each worked out once."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import anyio

from common.cores import usable_cores
from common.errors import UserError
from corewar import RedcodeError, Rules
from corewar.assembler import Entry
from corewar.files import read_set
from corewar.generality import ROUNDS, Generality, generality
from corewar.redqueen.payloads import Candidate
from corewar.redqueen.settings import Settings
from corewar.redqueen.workers import Workers
from corewar.warrior import Warrior

logger = logging.getLogger(__name__)

_SCHEMA = """CREATE TABLE IF NOT EXISTS generality (
    opponents TEXT, id TEXT, generality REAL, beaten REAL, score REAL, PRIMARY KEY (opponents, id)
)"""
_SELECT = "SELECT generality, beaten, score FROM generality WHERE opponents = ? AND id = ?"
_MAX_WARNINGS = 3


@dataclass(frozen=True)
class HeldOut:
    warriors: Sequence[Warrior]
    rules: Rules
    left_out: int  # files that are no warriors under these rules
    seen: int  # warriors that the experiment also holds, as opponents or on the panel

    @classmethod
    def read(cls, folder: Path, settings: Settings) -> Self:
        rules = settings.core()
        try:
            found = read_set(folder, rules, entry=Entry(warriors=2, rounds=ROUNDS, seat=1))
        except RedcodeError as error:
            raise UserError(f"--against {error}. Name a folder of warriors.") from None
        for problem in found.errors[:_MAX_WARNINGS]:
            logger.warning("Left out %s", problem)
        if len(found.errors) > _MAX_WARNINGS:
            logger.warning("Left out %d more.", len(found.errors) - _MAX_WARNINGS)
        known = {each.id for each in (*settings.warriors("opponents"), *settings.warriors("panel"))}
        seen = sum(each.id in known for each in found.warriors)
        return cls(found.warriors, rules, len(found.errors), seen)

    @cached_property
    def digest(self) -> str:
        ids = sorted(each.id for each in self.warriors)
        return hashlib.sha256("".join(ids).encode()).hexdigest()

    async def score(
        self, champions: Iterable[Candidate], cache: sqlite3.Connection
    ) -> dict[str, Generality]:
        """By warrior id."""
        cache.execute(_SCHEMA)
        scores: dict[str, Generality] = {}
        workers = Workers(usable_cores())

        async def duel_all(champion: Candidate) -> None:
            job = partial(generality, champion.warrior(self.rules), self.warriors, self.rules)
            scores[champion.id] = result = await workers.run(job)
            with cache:
                cache.execute(
                    "REPLACE INTO generality VALUES (?, ?, ?, ?, ?)",
                    (self.digest, champion.id, result.generality, result.beaten, result.score),
                )

        async with anyio.create_task_group() as group:
            for warrior_id, champion in {each.id: each for each in champions}.items():
                if row := cache.execute(_SELECT, (self.digest, warrior_id)).fetchone():
                    scores[warrior_id] = Generality(row[0], row[1], row[2], len(self.warriors))
                else:
                    group.start_soon(duel_all, champion)
        return scores
