"""Several models' replies to one question: from nodes' samples, and from an evaluation."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from acdc import skills
from acdc.evaluation.saved import ARCHIVE, Saved
from acdc.evaluation.summary import BenchmarkResult
from acdc.evaluation.teams import spread
from acdc.records import REPLIES, Reply, Sample, abridged
from node.domains.acdc.report.evidence import MAX_BENCHMARKS, REPORTED, VERIFIED, Evidence

_MAX_QUESTIONS = 24
_MAX_BENCHMARK_QUESTIONS = 8
_MAX_REPLIES = 8
_TEXT_BYTES = 1_200


def question_sets(evidence: Evidence) -> list[dict[str, Any]]:
    sets = []
    if saved := evidence.saved:
        cells = evidence.cells[VERIFIED]
        models = [*evidence.task_force, *evidence.settings.family.ids]
        models += sorted(evidence.tables[VERIFIED], key=lambda model: (-cells[model], model))
        own_names = {model: evidence.origin(model).name for model in models}
        sets.append(_verified(evidence, saved, ARCHIVE, own_names))
        for benchmark in saved.summary.benchmarks[:MAX_BENCHMARKS]:
            # Each team's first member, then each one's second, so that every team has a voice.
            members = [each for team in benchmark.teams for each in enumerate(team.members)]
            names = {m.respondent: m.name for _, m in sorted(members, key=lambda each: each[0])}
            names |= {model: name for model, name in own_names.items() if model in names}
            sets.append(_verified(evidence, saved, benchmark.name, names))
            if benchmark.generations:
                sets.append(_by_generation(evidence, saved, benchmark))
    sets.append({"kind": REPORTED, "benchmark": ARCHIVE, "questions": _sampled(evidence)})
    return [each for each in sets if each["questions"]]


def _by_generation(evidence: Evidence, saved: Saved, benchmark: BenchmarkResult) -> dict[str, Any]:
    """The general seed, and members from the first task force to the last."""
    served = defaultdict(list)
    for each in benchmark.generations:
        for member in each.team.members:
            served[member.respondent].append(each.generation)
    models = [evidence.settings.family.ids[0], *spread(list(served), _MAX_REPLIES - 1)]
    found = _verified(evidence, saved, benchmark.name, {m: evidence.origin(m).name for m in models})
    return found | {"served": {model: served[model] for model in models}}


def _sampled(evidence: Evidence) -> list[dict[str, Any]]:
    tasks = evidence.reported.tasks
    replies: dict[str, dict[str, tuple[str, Reply]]] = defaultdict(dict)
    for node in evidence.breeders:
        for slot in evidence.store.inventory(node):
            if slot.startswith(REPLIES) and (record := evidence.store.get(node, slot)):
                for reply in Sample.decode(record.payload).replies:
                    is_own = evidence.origin(reply.model).author == node
                    if reply.task in tasks and (is_own or reply.model not in replies[reply.task]):
                        replies[reply.task][reply.model] = node, reply

    def question(key: str) -> dict[str, Any]:
        shown = [
            _reply(evidence, model, reply.text, solved=reply.solved) | {"by": node}
            for model, (node, reply) in replies[key].items()
        ]
        return _question(key, tasks[key].name, tasks[key].instruction, tasks[key].reference, shown)

    rows = ({key: reply.solved} for key in replies for _, reply in replies[key].values())
    rates = skills.pass_rates(rows)
    ages = {key: {evidence.origin(model).generation for model in replies[key]} for key in replies}
    chosen = sorted(replies, key=lambda key: (rates[key] in (0, 1), -len(ages[key]), key))
    return [question(key) for key in chosen[:_MAX_QUESTIONS]]


def _verified(
    evidence: Evidence, saved: Saved, benchmark: str, names: Mapping[str, str]
) -> dict[str, Any]:
    table = saved.table(benchmark) if benchmark else evidence.tables[VERIFIED]
    respondents = [each for each in names if each in table][:_MAX_REPLIES]
    rates = skills.pass_rates(table[each] for each in respondents)
    items = [item for item in saved.items(benchmark) if item.id in rates]
    items.sort(key=lambda item: (rates[item.id] in (0, 1), item.id))
    titles = {task.id: task.name for task in saved.summary.tasks}
    questions = []
    for item in items[: _MAX_BENCHMARK_QUESTIONS if benchmark else _MAX_QUESTIONS]:
        answers = saved.answers(item.id, benchmark)
        shown = [
            _reply(evidence, each, answers[each].reply, solved=answers[each].correct)
            | {"name": names[each]}
            for each in respondents
            if each in answers
        ]
        title = titles.get(item.id, item.text[:100])
        questions.append(_question(item.id, title, item.text, item.reference, shown))
    return {"kind": VERIFIED, "benchmark": benchmark, "questions": questions}


def _reply(evidence: Evidence, model: str, text: str, *, solved: bool | None) -> dict[str, Any]:
    origin = vars(evidence.origin(model))
    return {"model": model, **origin, "text": abridged(text, _TEXT_BYTES), "solved": solved}


def _question(
    key: str, name: str, text: str, reference: str, replies: Iterable[dict[str, Any]]
) -> dict[str, Any]:
    """Of too many replies, some are taken evenly from the oldest model to the newest."""
    by_age = sorted(replies, key=lambda r: (r["generation"] is None, r["generation"], r["model"]))
    return {
        "id": key,
        "name": name,
        "text": abridged(text, _TEXT_BYTES),
        "reference": abridged(reference),
        "replies": spread(by_age, _MAX_REPLIES),
    }
