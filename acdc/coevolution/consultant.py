"""The round of a node that only writes tasks, from the pass rates that breeders publish."""

import logging
from collections.abc import Iterable, Mapping

from acdc import skills
from acdc.coevolution.state import State
from acdc.coevolution.writer import Writer
from acdc.records import Sheet
from acdc.tasks import Grader, Task

logger = logging.getLogger(__name__)


class Consultant:
    """Keeps pace with the fastest breeder: one task phase for each of that breeder's."""

    def __init__(self, state: State, writer: Writer, calls: int | None) -> None:
        self._state = state
        self._writer = writer
        self._calls = calls

    async def run_round(self) -> None:
        state = self._state
        has_waited = False
        while True:
            revision = state.inbox.revision
            if await self._write_what_is_needed():
                break
            if not has_waited:
                logger.info("The network needs no tasks now. Waiting for breeders' next results.")
                has_waited = True
            await state.inbox.changed_since(revision)
        with state.database:
            state.pool.forget_oldest()
            state.marks["rounds"] += 1

    async def _write_what_is_needed(self) -> bool:
        state, writer = self._state, self._writer
        batch = state.settings.pool.batch
        others = {task.id: task for task in state.settings.tasks}
        others |= {key: task for key, (_, task) in state.inbox.tasks(state.marks["rounds"]).items()}
        known = others | state.pool.archive()
        sheets = state.inbox.sheets()
        rates = skills.pass_rates(
            sheet.results(model) for sheet in sheets.values() for model in sheet.population
        )
        parents = [(known[task], rate) for task, rate in sorted(rates.items()) if task in known]
        if state.settings.pool.drop_impossible:
            parents = [(task, rate) for task, rate in parents if rate > 0] or parents
        if parents:
            self._follow(sheets)
        count = len(known)
        if not sheets and (lack := await self._lack_of_plain_tasks(known.values())):
            count = min(count, state.settings.pool.initial - lack)
        if parents and (need := writer.phase_need()):
            await writer.write_phase(self._calls or min(need, batch), parents, others)
        elif need := writer.initial_need(count):
            await writer.write_initial(self._calls or min(need, batch), others)
        return need > 0

    async def _lack_of_plain_tasks(self, tasks: Iterable[Task]) -> int:
        """How many a breeder with no judge and no sandbox would still be waiting for."""
        grader, lack = Grader(self._state.settings.grading), self._state.settings.pool.minimum
        for task in tasks:
            if lack and (await grader.validate(task)).valid:
                lack -= 1
        return lack

    def _follow(self, sheets: Mapping[str, Sheet]) -> None:
        state = self._state
        heard = state.heard.all()
        advance = max(sheet.generation - heard.get(author, 0) for author, sheet in sheets.items())
        if not heard or advance >= state.settings.pool.phase_every:
            with state.database:
                self._writer.open_phase(1 + max(sheet.generation for sheet in sheets.values()))
                state.heard.clear()
                for author, sheet in sheets.items():
                    state.heard[author] = sheet.generation
