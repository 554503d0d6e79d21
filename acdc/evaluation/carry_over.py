"""What a new evaluation takes over from the saved one.

Benchmarks take hours, so a user may measure them one run at a time. A table stays for as long as
it describes the same task force, chosen and run in the same way.
"""

from collections.abc import Collection

from acdc.evaluation.summary import BenchmarkResult, Summary

# They choose a table's rows, questions and replies. A table names its own judge and limits.
_DECISIVE = ("evaluator", "select", "preselect", "seed")


def carry_over(summary: Summary, earlier: Summary | None) -> Summary:
    """Add the tables that still hold and were not measured again, or a warning of their loss."""
    if earlier is None:
        return summary
    measured = {each.name for each in summary.benchmarks}
    tables = [each for each in earlier.benchmarks if each.name not in measured]
    if loss := why_dropped(summary, earlier, measured):
        kept, warnings = [], [loss]
    else:
        kept = [
            each.model_copy(update={"kept": True, "method": each.method or earlier.method})
            for each in tables
        ]
        # Each warning about a benchmark begins with its name.
        openings = tuple(f"{each.name}{mark} " for each in tables for mark in ":,")
        warnings = [each for each in earlier.warnings if each.startswith(openings)]
    return summary.model_copy(
        update={
            "benchmarks": [*summary.benchmarks, *kept],
            "diversity": summary.diversity or earlier.diversity,
            "warnings": [*summary.warnings, *warnings],
        }
    )


def why_dropped(summary: Summary, earlier: Summary, measured: Collection[str]) -> str | None:
    """None if the earlier tables still hold, or are all among those being `measured`."""
    names = [each.name for each in earlier.benchmarks if each.name not in measured]
    now, then = dict(summary.method), dict(earlier.method)
    changes = [f"--{key} was {then[key]}" for key in _DECISIVE if now[key] != then[key]]
    if _members(summary) != _members(earlier):
        changes.append("the task force has changed")
    if not (changes and names):
        return None
    return (
        f"The earlier results on {', '.join(names)} are dropped, as {' and '.join(changes)}. "
        "Name each with --benchmark to measure it again; stored replies are used again."
    )


def kept_note(table: BenchmarkResult) -> str | None:
    """For readers, who would otherwise take the latest run's judge for the table's."""
    if not (table.kept and table.method):
        return None
    helpers = {"judge": table.method.judge, "reward model": table.method.reward_model}
    used = " and ".join(f"the {role} {name}" for role, name in helpers.items() if name)
    return f"Kept from an earlier run of the same task force{used and f', with {used}'}."


def _members(summary: Summary) -> set[str]:
    return {member.id for member in summary.task_force.members}
