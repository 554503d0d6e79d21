import shutil

import pytest

from acdc.records import Arrivals, Journal, Refutation, Refutations, Reply, Sample
from acdc.tasks import Provenance
from node.storage.experiment import Experiment
from tests.acdc.simulation import SEEDS, child_of, digest, identity, sum_task
from tests.node.report.acdc.networks import (
    entry,
    pedigree,
    publish,
    sheet,
    write_evaluation,
    written_store,
)
from tests.node.report.conftest import HOSTILE

ANN, BOB, EVE = map(identity, ("ann", "bob", "eve"))
X = child_of(*SEEDS, 1)
LOST = child_of(X.id, SEEDS[0], 2)  # only Y's record tells of it
Y = child_of(LOST.id, X.id, 3)


def task(number, capability, adaptation, parent, generation, **changes):
    origin = Provenance(adaptation=adaptation, parent=parent and parent.id, generation=generation)
    return sum_task(number, capability=capability, provenance=origin, **changes)


T0 = task(0, "sums", "initial", None, 0)
T1 = task(1, "logic", "initial", T0, 0)
T2 = task(2, HOSTILE, "harder", T1, 2, name=HOSTILE, instruction=HOSTILE, reference=HOSTILE)
T3 = task(3, "sums", "novel", T0, 2)
T4 = task(4, "sums", "novel", T0, None)
T5 = task(5, "sums", "easier", sum_task(99), 3)
TASKS = [T0, T1, T2, T3, T4, T5]


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    """Two breeders. Bob says that Y solves five tasks, and Ann disputes it."""
    path = tmp_path_factory.mktemp("breeders")
    replies = [
        Reply(task=T2.id, model=X.id, text=HOSTILE, solved=False),
        Reply(task=T2.id, model=SEEDS[0], text="", solved=True),
    ]
    dispute = Refutation(author=BOB.id, model=Y.id, tasks=5, claimed=5, found=1)
    with written_store(path) as store:
        publish(
            store,
            ANN,
            task=TASKS[:4],
            model=[pedigree(X, ANN, 0)],
            scores=[sheet(2, TASKS[:4], {X.id: "1101", SEEDS[0]: "1010", SEEDS[1]: "000?"})],
            replies=[Sample(generation=2, replies=replies)],
            journal=Journal(entries=[entry(0, 0.25), entry(1, 0.5), entry(2, 1.0)]),
            refuted=Refutations(claims=[dispute]),
        )
        publish(
            store,
            BOB,
            backend=HOSTILE,
            task=TASKS[4:],
            model=[pedigree(Y, BOB, 3, [LOST, X])],
            scores=[sheet(3, TASKS[1:], {Y.id: "11111"})],
            journal=Journal(arrivals={ANN.id: Arrivals(received=4, novel=1)}),
        )
    return path


def evaluate(folder, to, **changes):
    shutil.copytree(folder, to, dirs_exist_ok=True)
    rows = {X.id: "110100", Y.id: "010000", SEEDS[0]: "101000", SEEDS[1]: "000000"}
    quiz = {X.id: "1100", Y.id: "0110", SEEDS[0]: "1000"}
    experiment = Experiment.read(to / "experiment.toml").id
    write_evaluation(to, experiment, TASKS, rows, quiz, HOSTILE, **changes)
    return to


@pytest.fixture(scope="package")
def evaluated(folder, tmp_path_factory):
    return evaluate(folder, tmp_path_factory.mktemp("evaluated"))


def with_id(model, model_id):
    return model.model_copy(update={"id": model_id})


def add_forgeries(store):
    """Every link that Eve claims is impossible, and every count as large as it may be."""
    a, b, c = (digest(name) for name in "abc")
    ring = [with_id(child_of(b, a), a), with_id(child_of(a, digest("nobody")), b)]
    twins = with_id(child_of(a, a), c)
    parent_of_a_seed = with_id(child_of(c, c), SEEDS[0])
    first, second = sum_task(11), sum_task(12)
    tasks = [task(11, "", "harder", second, 2**53), task(12, "", "harder", first, 0)]
    tasks.append(task(13, "__proto__", "easier", sum_task(13), 7, name="constructor"))
    most = 2**53 - 1
    strays = [Reply(task=t.id, model=digest("stray"), text="?", solved=True) for t in (T2, first)]
    publish(
        store,
        EVE,
        task=tasks,
        model=[
            *(pedigree(model, EVE, most, ring) for model in ring),
            pedigree(twins, identity("nobody"), 0, [parent_of_a_seed, with_id(twins, X.id)]),
        ],
        scores=[sheet(most, [*tasks, sum_task(14)], {a: "1?01", b: "????", digest("d"): "1111"})],
        replies=[Sample(generation=most, replies=strays)],
        journal=Journal(
            entries=[entry(most), entry(0), entry(0)],
            arrivals={EVE.id: Arrivals(received=1, novel=most), "1": Arrivals(received=0, novel=0)},
        ),
    )
