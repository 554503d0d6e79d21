"""Subjects, generations and embeddings for an evaluation that was written by hand."""

import numpy as np

from acdc.evaluation.database import open_database
from acdc.evaluation.embedding import diversity_of
from acdc.evaluation.saved import ARCHIVE, Item, Transcript, read_evaluation, save
from acdc.evaluation.summary import GenerationResult
from acdc.evaluation.teams import (
    Performance,
    Respondent,
    Team,
    by_subject,
    measure_teams,
    team_outcomes,
)
from acdc.reported import Reported
from node.storage.folder import open_folder
from tests.acdc.simulation import SEEDS
from tests.node.report.acdc.conftest import LOST, X, Y
from tests.node.report.conftest import HOSTILE

MARKS = {X.id: "1100", Y.id: "0110", SEEDS[0]: "1000", LOST.id: "0001"}  # over and over
TEAMS = [("task_force", "task force", [X.id, Y.id]), ("seed", "general", [SEEDS[0]])]
TEAMS += [("experts", "all seeds", [SEEDS[0]])]
STAGES = {0: [LOST.id], 2: [X.id, LOST.id], 3: [X.id, Y.id]}


def add_extras(folder, subjects, embedded=()):
    """Replace the benchmark by one with a question for each of `subjects`."""
    with open_folder(folder) as opened:
        experiment = opened.experiment()
        store = experiment.open_store(opened.database)
        reported = Reported.of(store, experiment.schema.acdc)
    with read_evaluation(folder, experiment.id) as saved:
        summary, items, table = saved.summary, saved.items(), saved.table()
    marks = {m: [row[n % 4] == "1" for n in range(len(subjects))] for m, row in MARKS.items()}

    def perform(kind, name, models):
        rows = [marks[model] for model in models]
        members = tuple(Respondent(model, model[:8]) for model in models)
        return Performance(Team(kind, name, members), rows, team_outcomes(rows))

    performances = [perform(*team) for team in TEAMS]
    earlier = measure_teams([perform("task_force", "", models) for models in STAGES.values()])
    results = {
        "questions": len(subjects),
        "available": len(subjects),
        "teams": measure_teams(performances),
        "subjects": by_subject(subjects, performances),
        "generations": [
            GenerationResult(generation=generation, models=2, tasks=3, team=team)
            for generation, team in zip(STAGES, earlier, strict=True)
        ],
    }
    benchmark = summary.benchmarks[0].model_copy(update=results)
    vectors = {task.id: np.eye(8, dtype=np.float32)[n] for n, task in enumerate(embedded)}
    diversity = diversity_of(HOSTILE, vectors, reported) if vectors else None
    summary = summary.model_copy(update={"benchmarks": [benchmark], "diversity": diversity})
    transcripts = [
        Transcript(ARCHIVE, items, [(t, m, "key", table[m][t]) for m in table for t in table[m]]),
        Transcript(
            benchmark.name,
            [Item(str(n), f"Question {n}", "7") for n in range(len(subjects))],
            [(str(n), m, "key", mark) for m, row in marks.items() for n, mark in enumerate(row)],
        ),
    ]
    with open_database(folder) as database:
        rows = [(task, vector.tobytes()) for task, vector in vectors.items()]
        database.executemany("REPLACE INTO results VALUES (?, ?)", rows)
        save(database, summary, [], transcripts, {task: task for task in vectors})
    return folder
