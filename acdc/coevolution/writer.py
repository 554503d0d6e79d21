"""The scientist's work: the first pool, and the proposals of each task phase."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence

from acdc.coevolution.concurrency import task_group
from acdc.coevolution.state import State
from acdc.scientist import Scientist
from acdc.tasks import SEED_TASKS, Task
from backends import BudgetError

logger = logging.getLogger(__name__)

Parents = Sequence[tuple[Task, float | None]]  # with their pass rates
_INITIAL, _PHASE, _GRANTED = "initial proposals", "phase proposals", "phase proposals granted"
_GENERATION = "phase generation"


class Writer:
    def __init__(self, state: State, scientist: Scientist) -> None:
        self._state = state
        self._settings = state.settings.pool
        self._scientist = scientist

    def initial_need(self, tasks: int) -> int:
        """The proposals worth making next for a first pool that has `tasks` tasks."""
        attempts_left = self._settings.initial_attempts - self._state.marks[_INITIAL]
        return max(0, min(self._settings.initial - tasks, attempts_left))

    def phase_need(self) -> int:
        return max(0, self._state.marks[_GRANTED] - self._state.marks[_PHASE])

    def open_phase(self, generation: int) -> None:
        """Proposals left from an earlier phase lapse, so a slow scientist builds up no debt."""
        self._state.marks[_GRANTED] = self._state.marks[_PHASE] + self._settings.phase_attempts
        self._state.marks[_GENERATION] = generation

    async def write_initial(self, attempts: int, others: Mapping[str, Task]) -> None:
        examples = self._state.settings.tasks or SEED_TASKS
        parents = {task.id: task for task in examples} | self._state.pool.active() | dict(others)
        await self._write(_INITIAL, attempts, [(task, None) for task in parents.values()], others)

    async def write_phase(
        self, attempts: int, parents: Parents, others: Mapping[str, Task]
    ) -> None:
        await self._write(_PHASE, attempts, parents, others)

    async def _write(
        self, mark: str, attempts: int, parents: Parents, others: Mapping[str, Task]
    ) -> None:
        """`others` are the peers' tasks that a proposal must differ from, beside the archive's."""
        spent: list[BudgetError] = []
        first = self._state.marks[mark]

        async def work(numbers: Iterator[int]) -> None:
            for number in numbers:
                # The calls in flight are paid for, so a spent budget must not cancel them.
                try:
                    await self._attempt(mark, number, parents, others)
                except BudgetError as error:
                    spent.append(error)
                    return

        async with task_group() as group:
            numbers = iter(range(first, first + attempts))
            for _ in range(min(attempts, self._scientist.concurrency)):
                group.start_soon(work, numbers)
        if spent:
            raise spent[0]

    async def _attempt(
        self, mark: str, number: int, parents: Parents, others: Mapping[str, Task]
    ) -> None:
        state = self._state
        draw = state.random(mark, number)
        parent, pass_rate = self._draw_parent(parents, draw)
        proposal = await self._scientist.propose(
            parent,
            pass_rate,
            [task for task, _ in parents],
            list({**others, **state.pool.archive()}.values()),
            draw.getrandbits(31),
        )
        outcome: str = proposal.outcome
        with state.database:
            state.marks[mark] += 1
            if proposal.task is not None:
                task = proposal.task.dated(state.marks[_GENERATION])
                if task.id not in others and state.pool.admit(task, state.author):
                    state.outbox.put_task(task, state.pool.active())
                else:
                    outcome = "duplicate"
            state.counts[f"tasks {outcome}"] += 1
        logger.debug("Proposal %d: %s %s", number, outcome, proposal.reason)

    def _draw_parent(self, parents: Parents, draw: random.Random) -> tuple[Task, float | None]:
        if self._settings.parents == "biased":
            weights = [self._extremity(rate) for _, rate in parents]
            if any(weights):
                return draw.choices(parents, weights)[0]
        return draw.choice(parents)

    def _extremity(self, rate: float | None) -> float:
        settings = self._state.settings.scientist
        if rate is None or (
            rate > 0 and settings.hard_threshold <= rate <= settings.easy_threshold
        ):
            return 0
        return abs(rate - 0.5)
