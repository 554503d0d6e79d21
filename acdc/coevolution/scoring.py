"""Put tasks to a model, and score its replies."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from acdc.concurrency import task_group
from acdc.evaluators import Evaluator
from acdc.records import Results
from acdc.settings import Settings
from acdc.tasks import Grader, Task


@dataclass(frozen=True)
class Scored:
    results: Results
    instructions: dict[str, str]
    replies: dict[str, str]


class Scorer:
    def __init__(self, settings: Settings, evaluator: Evaluator, grader: Grader) -> None:
        self._max_tokens = settings.population.max_tokens
        self._system = settings.grading.subject_prompt
        self._evaluator = evaluator
        self._grader = grader

    async def score(self, model: Path, tasks: Mapping[str, Task]) -> Scored:
        instructions = {
            key: instruction
            for key, task in tasks.items()
            if (instruction := await self._grader.instruction(task)) is not None
        }
        if not instructions:
            return Scored({}, {}, {})
        prompts = list(instructions.values())
        texts = await self._evaluator.replies(model, prompts, self._max_tokens, self._system)
        replies = dict(zip(instructions, texts, strict=True))
        results = {}

        async def grade(key: str, reply: str) -> None:
            if (solved := await self._grader.grade(tasks[key], reply)) is not None:
                results[key] = solved

        async with task_group() as group:
            for key, reply in replies.items():
                group.start_soon(grade, key, reply)
        return Scored(results, instructions, replies)

    async def is_gibberish(self, scored: Scored, seed: int) -> bool:
        samples = [(scored.instructions[key], reply) for key, reply in scored.replies.items()]
        return await self._grader.is_gibberish(samples, seed)
