"""Kinds of question with a level: each step up adds digits, items or steps of reasoning."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from acdc.tasks.task import Check

TOP_LEVEL = 9

Question = tuple[str, object]  # the instruction and its answer
Maker = Callable[[Random, int], Question]

_NAMES = "Anna Ben Carla Dev Emma Farid Grace Hugo Ivy Jon Kim Leo Mia Noah Olga Paul".split()  # noqa: SIM905
_THINGS = "apples books coins pens stamps shells cards eggs".split()  # noqa: SIM905
_PLACES = "Paris Rome Cairo Lima Oslo Tokyo Delhi Madrid Dublin Vienna Seoul Berlin".split()  # noqa: SIM905
_WORDS = "cat dog sun tree book fish milk door rain star bird ship road moon king leaf".split()  # noqa: SIM905
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_UNITS = (
    ("days", "week", 7),
    ("months", "year", 12),
    ("hours", "day", 24),
    ("minutes", "hour", 60),
    ("seconds", "minute", 60),
    ("years", "decade", 10),
    ("centimeters", "meter", 100),
    ("grams", "kilogram", 1000),
    ("meters", "kilometer", 1000),
    ("cents", "dollar", 100),
)


@dataclass(frozen=True)
class Template:
    name: str
    capability: str  # templates that share one are related
    description: str
    check: Check
    make: Maker


TEMPLATES: dict[str, Template] = {}


def _template(capability: str, check: Check, description: str) -> Callable[[Maker], Maker]:
    def register(make: Maker) -> Maker:
        name = make.__name__
        TEMPLATES[name] = Template(name, capability, description, check, make)
        return make

    return register


def _number(rng: Random, digits: int) -> int:
    return rng.randrange(max(2, 10 ** (digits - 1)), 10**digits)


def _listed(items: list[int] | list[str]) -> str:
    return ", ".join(map(str, items))


@_template("arithmetic", "number", "Add whole numbers.")
def addition(rng: Random, level: int) -> Question:
    terms = [_number(rng, 1 + (level + (place == 0)) // 2) for place in range(2 + level // 3)]
    return f"What is {' + '.join(map(str, terms))}?", sum(terms)


@_template("arithmetic", "number", "Subtract one whole number from another.")
def subtraction(rng: Random, level: int) -> Question:
    taken, left = _number(rng, 1 + level // 2), _number(rng, 1 + (level + 1) // 2)
    return f"What is {taken + left} - {taken}?", left


@_template("arithmetic", "number", "Multiply two whole numbers.")
def multiplication(rng: Random, level: int) -> Question:
    first, second = _number(rng, 1 + (level + 1) // 2), _number(rng, 1 + level // 2)
    return f"What is {first} * {second}?", first * second


@_template("arithmetic", "number", "Follow gains and losses through a story.")
def story(rng: Random, level: int) -> Question:
    name, things = rng.choice(_NAMES), rng.choice(_THINGS)
    total = _number(rng, 1 + level // 4)
    events = [f"{name} has {total} {things}."]
    for step in range(1 + level):
        change = _number(rng, 1 + level // 4)
        if step and change < total:
            total -= change
            events.append(f"{name} gives away {change}.")
        else:
            total += change
            events.append(f"{name} gets {change} more.")
    return f"{' '.join(events)} How many {things} does {name} have now?", total


@_template("patterns", "number", "Continue a sequence whose differences follow a rule.")
def sequence(rng: Random, level: int) -> Question:
    order = 1 + level // 3  # of the polynomial
    terms = [rng.randint(1, 2 + 3 * level)] * (order + 4)
    for _ in range(order):
        terms = list(itertools.accumulate([rng.randint(1, 9 + 9 * level), *terms[:-1]]))
    return f"What number comes next: {_listed(terms[:-1])}?", terms[-1]


@_template("patterns", "number", "Find a number by its rank in a list.")
def ranking(rng: Random, level: int) -> Question:
    numbers = rng.sample(range(1, 10 ** (1 + (level + 2) // 3)), 3 + level)
    rank = level // 3
    which = ("", "second ", "third ", "fourth ")[rank]
    return f"What is the {which}largest number in {_listed(numbers)}?", sorted(numbers)[-1 - rank]


@_template("measures", "number", "Convert a quantity to a smaller unit.")
def conversion(rng: Random, level: int) -> Question:
    small, large, ratio = rng.choice(_UNITS)
    if level == 0:
        return f"How many {small} are in one {large}?", ratio
    count = rng.randint(2 ** (level - 1) + 1, 3**level)
    return f"How many {small} are in {count} {large}s?", count * ratio


@_template("measures", "exact", "Count days forward through the week.")
def weekday(rng: Random, level: int) -> Question:
    day = rng.randrange(7)
    if level == 0:
        return f"What day comes after {_DAYS[day]}?", _DAYS[(day + 1) % 7]
    gap = rng.randint(2**level, 3**level)
    return f"What day of the week is {gap} days after {_DAYS[day]}?", _DAYS[(day + gap) % 7]


@_template("reading", "number", "Find one fact among similar ones.")
def lookup(rng: Random, level: int) -> Question:
    names = rng.sample(_NAMES, 2 + level)
    ages = dict(zip(names, rng.sample(range(5, 90), len(names)), strict=True))
    facts = " ".join(f"{name} is {age} years old." for name, age in ages.items())
    asked = rng.choice(names[:-1])
    return f"{facts} How old is {asked}?", ages[asked]


@_template("reading", "exact", "Follow a chain of facts to its end.")
def whereabouts(rng: Random, level: int) -> Question:
    stranger, *chain = rng.sample(_NAMES, 2 + level)
    home, elsewhere = rng.sample(_PLACES, 2)
    facts = [f"{chain[0]} is in {home}.", f"{stranger} is in {elsewhere}."]
    facts += [f"{later} is with {earlier}." for earlier, later in itertools.pairwise(chain)]
    rng.shuffle(facts)
    return f"{' '.join(facts)} Which city is {chain[-1]} in?", home


@_template("reading", "exact", "Find a word by its place in a list.")
def position(rng: Random, level: int) -> Question:
    words = rng.sample(_WORDS, 3 + level)
    ordinals = "first second third fourth fifth sixth seventh eighth ninth tenth"
    wanted = ordinals.split()[level]
    return f'What is the {wanted} word in the list "{_listed(words)}"?', words[level]


@_template("logic", "number", "Trace a short program.")
def program(rng: Random, level: int) -> Question:
    values = dict(zip("xy", rng.sample(range(2, 20), 2), strict=True))
    lines = [f"{name} = {value}" for name, value in values.items()]
    target = "x"
    for _ in range(level):
        target, source = rng.sample("xy", 2)
        sign = rng.choice((1, -1))
        lines.append(f"{target} = {target} {'+' if sign > 0 else '-'} {source}")
        values[target] += sign * values[source]
    return f"After {'; '.join(lines)}, what is the value of {target}?", values[target]


@_template("logic", "choice", "Put people in order from comparisons of pairs.")
def ordering(rng: Random, level: int) -> Question:
    names = rng.sample(_NAMES, 2 + level)
    facts = [f"{taller} is taller than {shorter}." for taller, shorter in itertools.pairwise(names)]
    rng.shuffle(facts)
    offered = [names[0], *rng.sample(names[1:], min(3, len(names) - 1))]
    rng.shuffle(offered)
    options = "\n".join(f"{letter}) {name}" for letter, name in zip("ABCD", offered, strict=False))
    return f"{' '.join(facts)} Who is the tallest?\n{options}", "ABCD"[offered.index(names[0])]
