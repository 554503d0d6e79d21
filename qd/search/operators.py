"""What proposes candidates: an LLM, the problem's genetic operator, or its polishing."""

from collections import deque
from enum import Enum, auto
from functools import partial
from typing import Protocol

from anyio import to_thread

from backends import Backend, Ledger, Prompt
from gossip.payload import to_label
from operators.llm import ask
from qd import Insertion
from qd.search.journal import INVALID, POLISH, Attempt
from qd.search.payloads import MAX_PARENTS
from qd.search.problem import Child, Problem, Request
from qd.search.resources import Workers


class Pace(Enum):
    AHEAD = auto()  # mostly waits for a server, so its calls keep flowing while the node scores
    IN_STEP = auto()  # takes a core, so it starts once the last results are in the archive
    IDLE = auto()  # runs only on a core that nothing else wants, and makes no calls


class Operator(Protocol):
    label: str
    concurrency: int
    pace: Pace

    async def propose(self, request: Request) -> Attempt:
        """Raises BudgetError, having made no call, at a cap."""


class LlmOperator:
    pace = Pace.AHEAD

    def __init__(self, problem: Problem, backend: Backend) -> None:
        self.label = to_label(backend.label)
        self.concurrency = backend.concurrency
        self._backend = backend
        self._problem = problem
        self._repairs: deque[tuple[Prompt, list[str]]] = deque()

    async def propose(self, request: Request) -> Attempt:
        problem = self._problem
        if self._repairs:
            operator, (prompt, parents) = "repair", self._repairs.popleft()
        else:
            operator, parents = ("mutate", [request.parent.id]) if request.parent else ("new", [])
            # This may read the parent's source, which a stranger may have made slow.
            prompt = await to_thread.run_sync(problem.prompt, request, abandon_on_cancel=True)

        answer = await ask(self._backend, prompt, problem.read)
        source = answer.text if len(answer.text.encode()) <= problem.max_source_bytes else ""
        is_mendable = answer.failure == INVALID and source and operator != "repair"
        if is_mendable and (repair := problem.repair(prompt, source, answer.error)):
            self._repairs.append((repair, parents))
        return Attempt(
            operator=operator,
            model=to_label(answer.reply.model) or self.label,
            parents=parents,
            code=answer.value or b"",
            source=source,
            failure=answer.failure or "",
            error=to_label(answer.error),
            cost=answer.reply.cost,
        )


class GeneticOperator:
    pace = Pace.IN_STEP

    def __init__(self, problem: Problem, style: str, ledger: Ledger, workers: Workers) -> None:
        self.label = f"genetic:{style}"
        self.concurrency = workers.count
        self._breed = partial(problem.breed, style)
        self._ledger = ledger
        self._workers = workers

    async def propose(self, request: Request) -> Attempt:
        self._ledger.count_free_call()
        child = await self._workers.run(partial(self._breed, request))
        operator = {0: "new", 1: "mutate"}.get(len(child.parents) if child else 1, "crossover")
        return _attempt(operator, self.label, child)


class Polisher:
    """No model gets the credit for what this tunes."""

    label = POLISH
    pace = Pace.IDLE

    def __init__(self, problem: Problem, workers: Workers) -> None:
        self.concurrency = workers.count
        self._problem = problem
        self._workers = workers

    async def propose(self, request: Request) -> Attempt:
        child = await self._workers.run(partial(self._problem.polish, request))
        return _attempt(POLISH, POLISH, child)


def _attempt(operator: str, model: str, child: Child | None) -> Attempt:
    if child is None:
        return Attempt(operator=operator, model=model, failure=Insertion.NO_BETTER)
    parents = list(child.parents[:MAX_PARENTS])
    return Attempt(
        operator=operator, model=model, parents=parents, code=child.code, source=child.source
    )
