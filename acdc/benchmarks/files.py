"""A user's own file of questions and answers."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from acdc.benchmarks import numbers
from acdc.benchmarks.checked import Item
from acdc.benchmarks.choices import LETTERS, choices_of, right_letters
from acdc.benchmarks.interface import BenchmarkError
from acdc.benchmarks.rows import Row, plain_name, read_rows
from acdc.tasks import Task, answers
from acdc.tasks.task import first_problem, one_line

logger = logging.getLogger(__name__)

# Of a row's columns, the first in each list counts, even if its cell is empty.
_QUESTION = (
    *("question", "questions", "questiontext", "problem", "query", "instruction", "input"),
    *("prompt", "task", "q"),
)
_ANSWER = (
    *("answer", "answers", "correctanswer", "expectedanswer", "referenceanswer", "finalanswer"),
    *("goldanswer", "answerkey", "reference", "target", "expected", "expectedoutput"),
    *("groundtruth", "gold", "solution", "output", "completion", "response", "correct", "label"),
)
_CONTEXT = ("context", "passage", "input")
_SUBJECT = ("subject", "category", "topic")
_CHECKS = {
    "exact": "exact",
    "text": "exact",
    "number": "number",
    "numeric": "number",
    "choice": "choice",
    "multiplechoice": "choice",
    "judge": "judge",
}
# A spreadsheet's mark for a missing value, or its way with a negative one.
_DOUBTFUL = re.compile(r"#[A-Z/0]+[!?]|#?N/A|NaN|null|\(\$?[\d.]+\)|[\d.,]+-", re.IGNORECASE)
_TOTALS = ("total", "totals", "grandtotal", "sum")
_LONG_ANSWER_WORDS = 12


def read_questions(path: Path) -> list[Item]:
    rows, delimiter = read_rows(path, _is_header)
    if rows and plain_name(_cell(rows[-1], _QUESTION)) in _TOTALS:
        logger.warning("%s: left out, as a row of totals.", rows.pop().place)
    if not rows:
        raise BenchmarkError(
            f"{path} has no questions. It needs a header with the columns question and answer, "
            "then a row for each; or a JSON object with those keys on each line."
        )
    references = [_reference(row) for row in rows]
    choices = [choices_of(row) for row in rows]
    multiple = [each for each in zip(rows, references, choices, strict=True) if each[2]]
    letters = iter(right_letters(multiple))
    # Spreadsheets separate by semicolons where a comma is the decimal mark, but not only there.
    marks = numbers.decimal_marks(references) or ({".", ","} if delimiter == ";" else {"."})
    items = [
        _item(row, next(letters) if offered else reference, offered, marks)
        for row, reference, offered in zip(rows, references, choices, strict=True)
    ]
    _check_prompts(rows, items)
    return _without_repeats(path, items)


def _is_header(names: Sequence[str]) -> bool:
    return not set(names).isdisjoint(_QUESTION) and (
        not set(names).isdisjoint(_ANSWER) or {"q", "a"} <= set(names)
    )


def _cell(row: Row, names: Sequence[str]) -> str:
    name = next((name for name in names if name in row.columns), "")
    value = row.cells.get(name, "")
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str | bool):
        raise row.error(f"{name} must be one text or number, not a list or an object.")
    return re.sub("\r\n?", "\n", str(value)).strip()


def _reference(row: Row) -> str:
    # Beside a column b, a is the first choice.
    given = _cell(row, _ANSWER if "b" in row.cells else [*_ANSWER, "a"])
    if not given:
        raise row.error("there is no answer. Each row needs a question and an answer.")
    is_worked = "####" in given or "\\boxed" in given  # as GSM8K and MATH give theirs
    return (is_worked and answers.final_answer(given)) or given


def _item(row: Row, reference: str, choices: Sequence[str], marks: set[str]) -> Item:
    prompt = _cell(row, ["prompt"])
    question = _cell(row, _QUESTION) or prompt
    if not question:
        raise row.error("there is no question. Each row needs a question and an answer.")
    context = _cell(row, _CONTEXT)
    opening = f"{context}\n\n{question}" if context not in ("", question) else question
    listed = "".join(f"\n{letter}) {text}" for letter, text in zip(LETTERS, choices, strict=False))
    instruction = opening + listed

    check = _check(row, instruction, reference, bool(choices))
    separators = None
    if check == "number":
        reference, separators = _number(row, reference, marks)
    elif check == "choice":
        reference = reference.strip("().").upper()
        if reference not in answers.options(instruction):
            raise row.error("a choice needs a choices column, or options A) …, B) … and a letter.")
    elif check == "exact" and not answers.matches_text(f"Answer: {reference}", reference):
        raise row.error(f"no reply can match {one_line(reference, 60)!r}. Set its check to judge.")

    fields = {"name": "question", "reference": reference, "check": check}
    try:
        task = Task.model_validate(fields | {"instruction": instruction})
        if prompt:  # it is held to a question's limits
            Task.model_validate(fields | {"instruction": prompt})
    except ValidationError as error:
        problem = first_problem(error).replace("instruction:", "the question:", 1)
        raise row.error(f"{problem.replace('reference:', 'the answer:', 1)}.") from None
    return Item(task, instruction if prompt == question else prompt, separators, _subject(row))


def _subject(row: Row) -> str:
    """It decides no grade, so a form that names none, such as an object, is no fault."""
    value = row.cells.get(next((name for name in _SUBJECT if name in row.columns), ""))
    parts = value if isinstance(value, list) else [value]
    return ", ".join(part for part in parts if isinstance(part, str))


def _check(row: Row, instruction: str, reference: str, has_choices: bool) -> str:
    if named := _cell(row, ["check"]):
        check = _CHECKS.get(plain_name(named))
        if check is None:
            raise row.error(
                f"there is no check {one_line(named, 40)!r}. Use exact, number, choice or judge."
            )
        if has_choices and check != "choice":
            raise row.error("the check of a question with choices is choice.")
        return check
    options = answers.options(instruction)
    if len(options) > 1 and reference.strip("().").upper() in options:
        return "choice"
    if _DOUBTFUL.fullmatch(reference):
        raise row.error(
            f"the answer {reference} looks like a missing value or an accountant's number. Write "
            "it plainly, or set its check to exact."
        )
    is_fraction = "frac" in reference and answers.read_number(reference) is not None
    return "number" if is_fraction or numbers.readings(reference) else "exact"


def _number(row: Row, reference: str, marks: set[str]) -> tuple[str, str | None]:
    """The number written plainly, and its `Item.separators`."""
    found = numbers.readings(reference)
    if not found and answers.read_number(reference) is not None:
        found = {".": reference}
    if not found:
        raise row.error(f"the check is number, but {one_line(reference, 60)!r} is not one.")
    values = set(found.values())
    if len(values) > 1 and len(marks) > 1:
        raise row.error(
            f"{reference} could be {found['.']} or {found[',']}. Write it with no thousands "
            "separator, or with a fourth decimal."
        )
    mark = next(iter(marks if len(values) > 1 else found))
    separators = "".join(each for each in ".," if mark == "," and each in reference)
    return found[mark], separators if "," in marks else None


def _check_prompts(rows: Sequence[Row], items: Sequence[Item]) -> None:
    """A column of that name often holds only an instruction, and no model would see a question."""
    asked: dict[str, str] = {}
    for row, item in zip(rows, items, strict=True):
        question = item.task.instruction
        if item.prompt and asked.setdefault(item.prompt, question) != question:
            raise row.error(
                "another question has the same prompt, which is all that a model would get. "
                "Write the whole question into it, or rename the column to context."
            )


def _without_repeats(path: Path, items: list[Item]) -> list[Item]:
    """Counting a question twice would narrow the intervals falsely."""
    distinct = list({(item.task.id, item.prompt): item for item in items}.values())
    if repeats := len(items) - len(distinct):
        logger.warning("%s: left out %d repeated question(s).", path, repeats)
    tasks = (item.task for item in distinct if item.task.check == "exact")
    if wordy := sum(len(task.reference.split()) > _LONG_ANSWER_WORDS for task in tasks):
        logger.warning(
            "%s: %d long answer(s) must be matched word for word. Consider a check column that "
            "says judge.",
            path,
            wordy,
        )
    return distinct
