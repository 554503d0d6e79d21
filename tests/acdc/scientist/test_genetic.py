import re
import sqlite3
from contextlib import closing
from random import Random

import pytest

from acdc.scientist import GeneticScientist, ScientistSettings
from acdc.scientist.templates import TEMPLATES, TOP_LEVEL
from acdc.tasks import SEED_TASKS, Grader, GradingSettings, Provenance
from backends import BudgetError, Ledger
from tests.acdc.tasks.helpers import data_task

pytestmark = pytest.mark.anyio


@pytest.fixture
def ledger():
    with closing(sqlite3.connect(":memory:")) as database:
        yield Ledger(database, max_calls=200)


@pytest.fixture
def scientist(ledger):
    return GeneticScientist(ScientistSettings(hard_threshold=0.2, initial_level=1), ledger)


def made_from(template, level):
    return data_task(provenance=Provenance(template=template, level=level))


def questions(name):
    return [TEMPLATES[name].make(Random(seed), seed % (TOP_LEVEL + 1)) for seed in range(100)]


def numbers(text):
    return list(map(int, re.findall(r"\d+", text)))


def follow_story(text):
    events = re.findall(r"(has|gets|away) (\d+)", text)
    return sum(-int(count) if verb == "away" else int(count) for verb, count in events)


def extend(terms):
    differences = [later - earlier for earlier, later in zip(terms, terms[1:], strict=False)]  # noqa: RUF007
    return terms[-1] + extend(differences) if any(terms) else 0


def rank(text):
    place = next((n for n, word in enumerate(["second", "third", "fourth"], 2) if word in text), 1)
    return sorted(numbers(text))[-place]


def count_days(text):
    days = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
    return days[(days.index(text.split()[-1][:-1]) + (numbers(text) or [1])[0]) % 7]


def trace(text):
    values = {}
    exec(text.removeprefix("After ").partition(",")[0], values)
    return values[text[-2]]


def locate(text):
    links, place = dict(re.findall(r"(\w+) is (?:with|in) (\w+)\.", text)), text.split()[-2]
    while place in links:
        place = links[place]
    return place


def tallest(text):
    shorter = re.findall(r"than (\w+)", text)
    (letter,) = [
        letter for letter, name in re.findall(r"(\w)\) (\w+)", text) if name not in shorter
    ]
    return letter


SOLVERS = {
    "addition": lambda text: eval(text[8:-1]),
    "subtraction": lambda text: eval(text[8:-1]),
    "multiplication": lambda text: eval(text[8:-1]),
    "story": follow_story,
    "sequence": lambda text: extend(numbers(text)),
    "ranking": rank,
    "weekday": count_days,
    "lookup": lambda text: int(re.search(rf"{text.split()[-1][:-1]} is (\d+)", text)[1]),
    "whereabouts": locate,
    "program": trace,
    "ordering": tallest,
}


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solver_that_reads_only_the_question_finds_the_reference(name):
    for text, answer in questions(name):
        assert SOLVERS[name](text) == answer, text


@pytest.mark.parametrize("name", TEMPLATES)
async def test_a_template_climbs_through_every_level(scientist, name):
    task, grader, lengths = made_from(name, 0), Grader(GradingSettings()), []
    for level in range(1, TOP_LEVEL + 1):
        child = (await scientist.propose(task, 0.9, [], [task], seed=level)).task
        assert child.provenance == Provenance(
            adaptation="harder", parent=task.id, parent_pass_rate=0.9, template=name, level=level
        )
        assert (await grader.validate(child)).valid
        task = child
        lengths.append(len(child.instruction))
    assert lengths[-1] > lengths[0]


@pytest.mark.parametrize(
    ("parent", "pass_rate", "adaptation"),
    [
        (made_from("addition", 3), 0.1, "easier"),
        (made_from("addition", 3), 0.2, "novel"),
        (made_from("addition", 3), 0.5, "novel"),
        (made_from("addition", 0), 0.0, "novel"),
        (made_from("addition", TOP_LEVEL), 1.0, "novel"),
        (made_from("from_a_later_release", 100), 1.0, "novel"),
        (SEED_TASKS[0], 1.0, "novel"),
        (SEED_TASKS[0], None, "initial"),
    ],
)
async def test_the_pass_rate_picks_the_adaptation(scientist, parent, pass_rate, adaptation):
    proposal = await scientist.propose(parent, pass_rate, [], [], seed=1)
    assert proposal.adaptation == proposal.task.provenance.adaptation == adaptation
    same_template = proposal.task.provenance.template == parent.provenance.template
    assert same_template == (adaptation == "easier")


async def test_a_first_pool_is_varied_repeatable_and_charged(scientist, ledger):
    async def pool():
        tasks = []
        for seed in range(100):
            tasks.append((await scientist.propose(SEED_TASKS[0], None, [], tasks, seed)).task)
        return tasks

    tasks = await pool()
    assert tasks == await pool() and len({task.id for task in tasks}) == 100
    assert {task.provenance.template for task in tasks} == set(TEMPLATES)
    assert {task.provenance.level for task in tasks} == {0, 1}
    assert scientist.counts == {"accepted": ledger.calls}
    with pytest.raises(BudgetError):
        await pool()


async def test_an_exhausted_level_gives_no_task(scientist):
    asked = [data_task(TEMPLATES["weekday"].make(Random(seed), 0)[0]) for seed in range(99)]
    proposal = await scientist.propose(made_from("weekday", 1), 0.0, [], asked, seed=0)
    assert (proposal.task, proposal.outcome) == (None, "duplicate")
