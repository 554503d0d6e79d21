"""The report's sections on an AC/DC network: its models, tasks, answers and evaluation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from acdc.errors import AcdcError
from acdc.evaluation.database import FILE, FOLDER
from acdc.evaluation.saved import read_evaluation
from acdc.reported import Reported
from node.aggregate.view import View
from node.domains.acdc.report import answers, curves, evaluation, network, results
from node.domains.acdc.report.catalogue import Catalogue
from node.domains.acdc.report.evidence import Evidence
from node.report.section import Section

_PARTS = (
    "page",
    "matrix",
    "trees",
    "curves",
    "skills",
    "tasks",
    "answers",
    "subjects",
    "evaluation",
)
SCRIPTS = tuple(f"domains/acdc/report/{part}.js" for part in _PARTS)
STYLES = ("domains/acdc/report/section.css",)


def section(view: View, summary: dict[str, Any], folders: Sequence[Path]) -> Section:
    """With the evaluation of the first folder that has a sound one."""
    settings = view.experiment.schema.acdc
    assert settings
    records = Evidence(settings, view.store, Reported.of(view.store, settings))
    problem = None
    for folder in folders:
        try:
            with read_evaluation(folder, view.experiment.id) as saved:
                if saved:
                    return _section(replace(records, saved=saved), summary)
        except AcdcError as error:
            # The page may be passed on, so it names no path.
            problem = str(error).replace(str(folder / FOLDER / FILE), f"DIR/{FOLDER}/{FILE}")
    return _section(replace(records, problem=problem), summary)


def _section(evidence: Evidence, summary: dict[str, Any]) -> Section:
    catalogue = Catalogue.of(evidence)
    data = {
        "models": catalogue.model_data(),
        "tasks": catalogue.task_data(),
        "results": results.by_kind(evidence, catalogue),
        "coverage": curves.coverage_by_size(evidence),
        "breeders": curves.journals(evidence),
        "adaptations": curves.adaptations(evidence),
        "answers": answers.question_sets(evidence),
        "evaluation": evaluation.findings(evidence),
    }
    return Section(
        data=data,
        board=network.board(evidence, summary["nodes"]),
        arrivals=network.arrivals(evidence),
        refuted=network.refuted(evidence, summary["refuted"]),
        verified=evaluation.headline(evidence),
    )
