"""Arithmetic on sparse results. A task that a model has not tried is unknown, not failed."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from acdc.records import Results
from acdc.settings import PopulationSettings
from qd import novelty

Table = Mapping[str, Results]  # by model id


def fitness(results: Results) -> float:
    return novelty.fitness(list(results.values()))


def pass_rates(rows: Iterable[Results]) -> dict[str, float]:
    """For each task that has a result, the share of its results that solve it."""
    tried: Counter[str] = Counter()
    solved: Counter[str] = Counter()
    for row in rows:
        tried.update(row.keys())
        solved.update(task for task, passed in row.items() if passed)
    return {task: solved[task] / count for task, count in tried.items()}


def select(table: Table, tasks: Collection[str], settings: PopulationSettings) -> list[str]:
    skills = {model: [row.get(task) for task in tasks] for model, row in table.items()}
    if settings.selection == "fitness":
        scores = {model: novelty.fitness(vector) for model, vector in skills.items()}
    else:
        scores = novelty.dominated_novelty(
            skills, settings.neighbours, settings.weights, settings.distance
        )
    return novelty.survivors(scores, settings.size)


def holders(table: Table) -> dict[str, str]:
    """For each task that is solved, the fittest model that solves it; ties go to the lowest id."""
    found: dict[str, str] = {}
    for model in _fittest_first(table):
        for task, solved in table[model].items():
            if solved:
                found.setdefault(task, model)
    return found


def standing(table: Table, tasks: int) -> tuple[float, float]:
    """QD score and coverage, with a cell for each of `tasks` tasks."""
    held = Counter(holders(table).values())
    score = sum(cells * fitness(table[model]) for model, cells in sorted(held.items()))
    return float(score), held.total() / tasks if tasks else 0.0


def best_addition(table: Table, covered: Collection[str]) -> str:
    """The model that solves most tasks outside `covered`; ties go to the fittest."""
    return max(
        _fittest_first(table),
        key=lambda model: sum(task not in covered for task in solved_tasks(table[model])),
    )


def solved_tasks(results: Results) -> Iterator[str]:
    return (task for task, solved in results.items() if solved)


def _fittest_first(table: Table) -> list[str]:
    return sorted(table, key=lambda model: (-fitness(table[model]), model))
