"""Questions that are graded as the node's own tasks are: by a named check, or by the judge."""

from collections.abc import Sequence
from dataclasses import dataclass

from acdc.benchmarks import numbers
from acdc.benchmarks.interface import (
    Benchmark,
    BenchmarkError,
    BenchmarkOptions,
    Grade,
    Question,
    sample,
)
from acdc.tasks import Grader, Task, answers


@dataclass(frozen=True)
class Item:
    task: Task
    prompt: str = ""  # if given, it is sent as it stands
    # None unless the file may have decimal commas; then those of ".," that the answer used so.
    separators: str | None = None
    subject: str = ""


class CheckedBenchmark(Benchmark):
    def __init__(
        self, name: str, items: Sequence[Item], max_tokens: int, options: BenchmarkOptions
    ) -> None:
        chosen = sample(items, options.limit, options.seed)
        if options.judge is None and (judged := sum(item.task.needs_judge for item in chosen)):
            raise BenchmarkError(f"{name}: a judge marks {judged} of its answers. Give --judge.")
        self._grader = Grader(options.settings, judge=options.judge)
        self._items = {_question(item, options.settings.subject_prompt): item for item in chosen}
        self.name = name
        self.questions = list(self._items)
        self.available = len(items)
        self.max_tokens = max_tokens
        self.best_of = "knockout" if all(i.task.check == "choice" for i in items) else "judge"

    async def grade(self, question: Question, reply: str) -> Grade:
        item = self._items[question]
        reply = answers.visible(reply)
        if item.separators is not None:
            reply = numbers.without_decimal_commas(reply, item.separators)
        answer = answers.stated_answer(reply, item.task.instruction, item.task.check)
        return Grade(await self._grader.grade(item.task, reply), answer)


def _question(item: Item, request: str) -> Question:
    task = item.task
    prompt = item.prompt or f"{task.instruction}\n\n{request}".rstrip()
    scoring = f"{task.check} {item.separators}"
    return Question(prompt, task.instruction, task.reference, scoring, item.subject)
