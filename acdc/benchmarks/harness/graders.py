"""The three ways to grade a reply to one of the harness's tasks.

A task's own filter and metric run in this process only where they just compare text. The code of
HumanEval and MBPP meets its tests in our sandbox, and runs nowhere else. SymPy's parsers evaluate
what they read, so replies to MATH meet them only in the sandbox too.
"""

import hashlib
import importlib.metadata
import inspect
import io
import json
import logging
import re
import secrets
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import anyio
from lm_eval.api.instance import Instance  # type: ignore[import-untyped]
from pydantic import TypeAdapter, ValidationError

from acdc.benchmarks.interface import BenchmarkError, Grade
from acdc.tasks.sandboxed import program
from acdc.tasks.sandboxed.blocks import python_blocks
from acdc.tasks.task import one_line
from sandbox import Limits, Sandbox, SandboxError

logger = logging.getLogger(__name__)

# A strict filter wants the very words of the worked examples, which chat models seldom use.
_PREFERRED_FILTER = "flexible-extract"
_PASS_OR_FAIL = re.compile(r"exact|(?<![a-z])(?:em|acc|accuracy|correct)(?![a-z])")
_NOTHING_FOUND = "[invalid]"
_OPTION = re.compile(r"\(?[A-J]\)?")

_CONCURRENT_RUNS = 2
_UNIT_TESTS = ("acdc.tasks.sandboxed.blocks", "acdc.benchmarks.harness.sandboxed.unit_tests")

CPU_SECONDS = 10  # for one reply
_REPLIES_PER_SANDBOX = 200
_MATHS_LIMITS = Limits(seconds=3_600, memory=2**30)
_DISTRIBUTIONS = ("math-verify", "latex2sympy2-extended", "antlr4-python3-runtime")
_GRADE = TypeAdapter(Grade)


class Metric:
    def __init__(self, task: Any, document: dict[str, Any]) -> None:
        """Tries itself on `document`, so a task that cannot be graded fails before models run."""
        self._task = task
        filters = task._filters
        self._filter = next((f for f in filters if f.name == _PREFERRED_FILTER), filters[0])
        scores = task.process_results(document, [self._extract(document, "I do not know.")])
        fit = [name for name in scores if _PASS_OR_FAIL.search(name) and scores[name] in (0, 1)]
        if not fit:
            raise BenchmarkError(
                f"{task.task_name} is scored by {', '.join(scores)}, but coverage needs each "
                "reply to be right or wrong. Choose a task with exact_match or acc."
            )
        self._metric = fit[0]
        self._options = task._metric_fn_kwargs.get(self._metric, {})
        config = task.config
        rules = [config.filter_list, config.metric_list, config.process_results]
        self.identity = f"{self._filter.name} {self._metric} {digest(rules)}"

    def grade(self, document: dict[str, Any], reply: str) -> Grade:
        extracted = self._extract(document, reply)
        score = self._task.process_results(document, [extracted])[self._metric]
        return Grade(bool(score == 1), self._comparable(str(extracted)))

    def _extract(self, document: dict[str, Any], reply: str) -> Any:
        instance = Instance("generate_until", document, (), 0, resps=[reply])
        self._filter.apply([instance])
        return instance.filtered_resps[self._filter.name]

    def _comparable(self, answer: str) -> str:
        """Without what the metric ignores."""
        if answer == _NOTHING_FOUND:
            return ""
        for pattern in self._options.get("regexes_to_ignore") or ():
            answer = re.sub(pattern, "", answer)
        ignores_case = self._options.get("ignore_case") and not is_option(answer)
        return answer.lower() if ignores_case else answer


def digest(value: object) -> str:
    """Of a part of a task, which its user may edit between runs. Functions count by their files."""
    return hashlib.sha256(json.dumps(value, default=_content).encode()).hexdigest()[:32]


def _content(value: Any) -> object:
    if not callable(value):
        return str(value)
    function = getattr(value, "func", value)  # of a partial
    name = getattr(function, "__qualname__", type(function).__qualname__)
    try:
        return name, hashlib.sha256(Path(inspect.getfile(function)).read_bytes()).hexdigest()
    except (TypeError, OSError):
        return name


def is_option(answer: str) -> bool:
    return bool(_OPTION.fullmatch(answer))


class UnitTests:
    def __init__(self, sandbox: Sandbox, limits: Limits) -> None:
        self._sandbox = sandbox
        self._limits = limits
        self._turns = anyio.Semaphore(_CONCURRENT_RUNS)

    async def grade(self, reply: str, tests: str, stub: str = "", function: str = "") -> Grade:
        """`stub` is the code that the question shows, which ends in the heading of `function`."""
        blocks = python_blocks(reply)
        answer = "\n".join(blocks).strip()
        if stub and f"def {function}" in answer:
            blocks = [stub, *blocks]  # a reply need not repeat the imports and helpers
        elif stub:
            blocks = [f"{stub}\n    {answer}"]
        token = secrets.token_hex()
        heard = []

        async def listen(message: bytes) -> bytes:
            heard.append(message)
            return b""

        job = json.dumps({"blocks": blocks, "tests": tests, "token": token}).encode()
        try:
            async with self._turns:
                await self._sandbox.run(
                    program(*_UNIT_TESTS), self._limits, stdin=job, on_request=listen
                )
        except SandboxError as error:
            logger.warning("A reply's code was not tested: %s", error)
            return Grade(None, answer)
        return Grade(token.encode() in heard, answer)


@dataclass(eq=False)
class _Job:
    solution: str
    reply: str
    grade: Grade | None = None


class MathVerify:
    """Loading SymPy takes seconds, so one sandbox serves all the replies that are waiting."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._waiting: list[_Job] = []
        self._turn = anyio.Lock()

    async def check_sandbox(self) -> None:
        """Raises SandboxError if the libraries do not run there."""
        await self._serve()

    async def grade(self, reply: str, solution: str) -> Grade:
        job = _Job(solution, reply)
        self._waiting.append(job)
        try:
            async with self._turn:
                while job.grade is None:
                    await self._serve()
        except SandboxError as error:
            logger.warning("A reply was not graded: %s", error)
        finally:
            if job in self._waiting:
                self._waiting.remove(job)
        return job.grade or Grade(None, "")

    async def _serve(self) -> None:
        requests = 0
        current: _Job | None = None

        async def exchange(result: bytes) -> bytes:
            nonlocal requests, current
            requests += 1
            if current:
                try:
                    current.grade = _GRADE.validate_json(result)
                except ValidationError:
                    current.grade = Grade(False, "")
            ungraded = (job for job in self._waiting if job.grade is None)
            current = next(ungraded, None) if requests <= _REPLIES_PER_SANDBOX else None
            if current is None:
                return b""
            return json.dumps([current.solution, current.reply, CPU_SECONDS]).encode()

        code = program("acdc.benchmarks.harness.sandboxed.compare_maths")
        result = await self._sandbox.run(
            code, _MATHS_LIMITS, stdin=_packages(), on_request=exchange
        )
        if current:  # it took too much time or memory, and the sandbox ended with it
            current.grade = Grade(False, "")
        if not requests:
            last_line = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            said = one_line(last_line) or result.outcome
            raise SandboxError(
                f"Math-Verify does not run in the sandbox, which needs SymPy: {said}"
            )


@cache
def _packages() -> bytes:
    """These are pure Python, so they run on whichever Python the sandbox has."""
    listed = (file for name in _DISTRIBUTIONS for file in importlib.metadata.files(name) or ())
    files = [file for file in listed if file.suffix == ".py" or file.name == "METADATA"]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for folder in sorted({file.parent.as_posix() for file in files}):
            archive.mkdir(folder)  # or one with no __init__.py cannot be imported
        for file in files:
            archive.writestr(file.as_posix(), file.read_binary())
    return content.getvalue()
