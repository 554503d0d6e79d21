"""What every scientist does, and the choice of what kind of task to ask for."""

import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from acdc.scientist.settings import ScientistSettings
from acdc.tasks import Provenance, Task
from acdc.tasks.task import Adaptation

Outcome = Literal[
    "accepted",
    "unreadable",
    "invalid",
    "duplicate",
    "not novel",
    "unfinished",
    "unsolved",
    "unknown",
]
Aim = Literal["harder", "easier", "related", "demanding", "unrelated"]


@dataclass(frozen=True)
class Proposal:
    task: Task | None  # validated; None unless the outcome is "accepted"
    outcome: Outcome
    reason: str
    adaptation: Adaptation


@dataclass(frozen=True)
class TaskRequest:
    """One task to be written."""

    aim: Aim
    parent: Task
    provenance: Provenance
    others: Sequence[Task]
    archive: Sequence[Task]
    rng: random.Random

    @property
    def must_be_novel(self) -> bool:
        return self.aim not in ("harder", "easier")


class DiscardError(Exception):
    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome


class Scientist(ABC):
    def __init__(self, settings: ScientistSettings, label: str, concurrency: int) -> None:
        self._settings = settings
        self.label = label
        self.concurrency = concurrency  # the proposals worth having under way at once
        self.counts: Counter[Outcome] = Counter()

    async def propose(
        self,
        parent: Task,
        pass_rate: float | None,
        others: Sequence[Task],
        archive: Sequence[Task],
        seed: int,
    ) -> Proposal:
        """One attempt at a child of `parent`; with no `pass_rate`, for the first pool.

        `others` are the active tasks and `archive` all that have been. Raises BudgetError and
        BackendError.
        """
        rng = random.Random(seed)
        adaptation, aim = self._choose(pass_rate, rng)
        provenance = Provenance(adaptation=adaptation, parent=parent.id, parent_pass_rate=pass_rate)
        try:
            task = await self._write(TaskRequest(aim, parent, provenance, others, archive, rng))
            proposal = Proposal(task, "accepted", "", task.provenance.adaptation)
        except DiscardError as discard:
            proposal = Proposal(None, discard.outcome, str(discard), adaptation)
        self.counts[proposal.outcome] += 1
        return proposal

    @abstractmethod
    async def _write(self, request: TaskRequest) -> Task:
        """A validated task. Raises DiscardError."""

    def _choose(self, pass_rate: float | None, rng: random.Random) -> tuple[Adaptation, Aim]:
        settings = self._settings
        if pass_rate is None:
            related = rng.random() < settings.initial_related_share
            return "initial", "demanding" if related else "unrelated"
        if pass_rate > settings.easy_threshold:
            return "harder", "harder"
        if pass_rate == 0 or pass_rate < settings.hard_threshold:
            return "easier", "easier"
        return "novel", "related" if rng.random() < settings.related_share else "unrelated"
