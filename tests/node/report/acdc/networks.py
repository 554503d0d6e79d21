"""Folders of signed records that were written by hand. No model was run for any of them."""

import random
from contextlib import contextmanager

from acdc import skills
from acdc.benchmarks import statistics
from acdc.evaluation.database import open_database
from acdc.evaluation.saved import ARCHIVE, Item, Transcript, save
from acdc.evaluation.summary import Summary
from acdc.records import Arrivals, Entry, Journal, Pedigree, Reply, Sample, Sheet
from acdc.scientist.templates import TEMPLATES
from acdc.tasks import Provenance, Task
from gossip.blobs import LocalBlobs
from node.progress import Progress
from node.storage.experiment import Experiment
from node.storage.folder import open_folder
from tests.acdc.simulation import SEEDS, child_of, identity, small_settings

SETTINGS = small_settings()


@contextmanager
def written_store(path):
    experiment = Experiment.new("written", SETTINGS)
    with open_folder(path) as folder:
        folder.adopt(experiment)
        LocalBlobs(folder.database)
        yield experiment.open_store(folder.database)


def publish(store, author, backend="genetic", **rings):
    """A list fills a ring's slots, and anything else the slot of its name."""
    payloads = {"progress": Progress(backend=backend, state="finished")}
    for name, value in rings.items():
        is_ring = isinstance(value, list)
        payloads |= {f"{name}/{n}": v for n, v in enumerate(value)} if is_ring else {name: value}
    store.write(author, {slot: payload.encode() for slot, payload in payloads.items()})


def pedigree(model, author, generation, ancestors=()):
    return Pedigree(model=model, author=author.id, generation=generation, ancestors=[*ancestors])


def sheet(generation, tasks, rows):
    ids = [task.id for task in tasks]
    return Sheet(generation=generation, tasks=ids, population=list(rows), rows=rows)


def entry(generation, coverage=0.5):
    shares = dict.fromkeys(("best_fitness", "mean_fitness", "top_five_coverage"), coverage / 2)
    sizes = {"tasks": 16, "archive": 16 + generation % 99, "newcomers": generation % 3}
    varied = {"diversity": 2.0, "archive_diversity": 3.0}
    return Entry(generation=generation, coverage=coverage, **shares, **sizes, **varied)


def write_crowd(path, nodes):
    """Each node writes four tasks, and breeds three models from its neighbours'."""
    draw = random.Random(0)
    authors, tasks, models = [identity(n) for n in range(nodes)], [], list(SEEDS)
    with written_store(path) as store:
        for number, author in enumerate(authors):
            generation = 1 + number // 20
            for _ in range(4):
                tasks.append(_variant(draw, tasks[-40:], generation, len(tasks)))
            bred = [child_of(*draw.sample(models[-12:], 2), 3 * number + n) for n in range(3)]
            models += [model.id for model in bred]
            pool = tasks[-16:]
            rows = {model: "".join(draw.choices("01", k=len(pool))) for model in models[-4:]}
            replies = [
                Reply(task=pool[0].id, model=model, text="Answer: 7", solved=row[0] == "1")
                for model, row in rows.items()
            ]
            journal = Journal(
                entries=[entry(n, draw.uniform(0.5, 0.9)) for n in range(generation + 1)],
                arrivals={authors[number - 1].id: Arrivals(received=3, novel=number % 4)},
            )
            publish(
                store,
                author,
                task=tasks[-4:],
                model=[pedigree(model, author, generation) for model in bred],
                scores=[sheet(generation, pool, rows)],
                replies=[Sample(generation=generation, replies=replies)],
                journal=journal,
            )
    return path


def _variant(draw, parents, generation, number):
    template = draw.choice(list(TEMPLATES.values()))
    instruction, answer = template.make(draw, draw.randrange(4))
    provenance = Provenance(
        adaptation=draw.choice(["harder", "novel"]),
        parent=draw.choice(parents).id if parents else None,
        generation=generation,
    )
    return Task(
        name=template.name,
        capability=template.capability,
        instruction=f"{number}. {instruction}",
        reference=str(answer),
        provenance=provenance,
    )


def write_evaluation(path, experiment, tasks, rows, quiz, text, max_tokens=512):
    """`rows` and `quiz` give each model's marks; the first two are the task force."""
    table = {
        m: {t.id: c == "1" for t, c in zip(tasks, row, strict=True)} for m, row in rows.items()
    }
    marks = {model: [mark == "1" for mark in row] for model, row in quiz.items()}
    force = list(rows)[:2]
    score, coverage = skills.standing(table, len(tasks))

    def team(kind, name, members):
        covered, best = (statistics.covered([marks[m] for m in each]) for each in (members, force))
        gains = {} if members == force else {"coverage": statistics.difference(best, covered)}
        alone = {"name": text, "contribution": 0, "uniquely_solved": 0}
        return {"kind": kind, "name": name, "size": len(members), "unknown": 0, "gains": gains} | {
            "scores": {"coverage": statistics.share(covered)},
            "members": [
                {"respondent": m, "accuracy": statistics.share(marks[m]), **alone} for m in members
            ],
        }

    absent = dict.fromkeys(("author", "generation", "reported_fitness", "fitness", "unscored"))
    untold = dict.fromkeys(("pass_rate", "holder", "unscored"))
    method = {
        "evaluator": "transformers",
        "judge": None,
        "reward_model": None,
        "size": 2,
        "seed": 0,
    }
    method |= {"select": "coverage", "preselect": "none", "full_replies": False}
    teams = [team("task_force", "task force", force), team("seed", text, [SEEDS[0]])]
    sizes = {"questions": 4, "available": 9, "max_tokens": 9}
    summary = Summary(
        experiment=experiment,
        records_digest="",
        method=method | {"max_tokens": max_tokens},
        reported={"qd_score": 0, "coverage": 0},
        verified={"qd_score": score, "coverage": coverage},
        models=[{"id": m, "name": m, "tasks_scored": 0, "cells": 0, **absent} for m in rows],
        tasks=[{"id": task.id, "name": task.name, **untold} for task in tasks],
        task_force={"members": [{"id": m, "name": m, "adds": 1} for m in force], "coverage": 0.5},
        benchmarks=[{"name": text, "best_of": "judge", "teams": teams, **sizes}],
        warnings=[text],
        cost=0,
    )
    transcripts = [
        Transcript(
            ARCHIVE,
            [Item(task.id, task.instruction, task.reference) for task in tasks],
            [(task, m, "key", solved) for m, row in table.items() for task, solved in row.items()],
        ),
        Transcript(
            text,
            [Item(str(n), text, text) for n in range(4)],
            [(str(n), m, "key", mark) for m, row in marks.items() for n, mark in enumerate(row)],
        ),
    ]
    with open_database(path) as database:
        database.execute("INSERT OR REPLACE INTO results VALUES ('key', ?)", (text,))
        save(database, summary, [], transcripts)
