"""A benchmark's table for the page. By subject and by generation it needs far less than all."""

from typing import Any

from acdc.benchmarks.statistics import Share
from acdc.evaluation.carry_over import kept_note
from acdc.evaluation.summary import BenchmarkResult, TeamResult
from acdc.evaluation.teams import MAX_SUBJECTS

_ALONE = ("task_force", "seed", "baseline")  # the others have only the seeds again, or samples


def table_data(benchmark: BenchmarkResult) -> dict[str, Any]:
    generations = [
        {
            **each.model_dump(exclude={"team"}),
            "size": each.team.size,
            "coverage": vars(each.team.scores["coverage"]),
        }
        for each in benchmark.generations
        if "coverage" in each.team.scores
    ]
    return {
        **benchmark.model_dump(mode="json", include={"name", "questions", "available", "teams"}),
        "note": kept_note(benchmark),
        "subjects": _subjects(benchmark) if benchmark.subjects else None,
        "generations": generations,
    }


def _subjects(benchmark: BenchmarkResult) -> dict[str, Any]:
    subjects = benchmark.subjects[: MAX_SUBJECTS + 1]
    teams = []
    alone: dict[str, dict[str, Any]] = {}
    for team in benchmark.teams:
        rows = [_same(team, subject.teams) for subject in subjects]
        ours = team.kind == "task_force"
        if team.kind != "seed":
            scores = {
                m: [_counts(row.scores.get(m) if row else None) for row in rows]
                for m in team.scores
            }
            teams.append({"name": team.name, "ours": ours, "scores": scores})
        for member in team.members if team.kind in _ALONE else ():
            counts = [_counts(_accuracy(row, member.respondent)) for row in rows]
            alone.setdefault(
                member.respondent, {"name": member.name, "ours": ours, "scores": counts}
            )
    return {
        "names": [subject.name for subject in subjects],
        "questions": [subject.questions for subject in subjects],
        "teams": teams,
        "alone": list(alone.values()),
    }


def _same(team: TeamResult, among: list[TeamResult]) -> TeamResult | None:
    return next((each for each in among if (each.kind, each.name) == (team.kind, team.name)), None)


def _accuracy(team: TeamResult | None, respondent: str) -> Share | None:
    members = team.members if team else ()
    return next((each.accuracy for each in members if each.respondent == respondent), None)


def _counts(share: Share | None) -> list[int]:
    return [share.count, share.total] if share else [0, 0]
