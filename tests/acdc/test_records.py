import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acdc.models.values import Blob
from acdc.records import Pedigree, Refutation, Refutations, Sheet
from gossip import pack, unpack
from node.domains.acdc.domain import Acdc
from tests.acdc.simulation import SEEDS, child_of, digest, identity, small_settings, sum_task

AUTHOR = identity("a").id
SLOTS = Acdc(small_settings()).slots()
TASKS = [sum_task(n).id for n in range(17)]
SHEET = Sheet.of(3, TASKS[:3], [SEEDS[0]], {SEEDS[0]: {TASKS[0]: True, TASKS[2]: False}})


def line(generations, limit, files=1):
    pedigrees = []
    for generation in range(generations):
        model = child_of(pedigrees[-1].model.id if pedigrees else SEEDS[0], SEEDS[1])
        model = model.model_copy(update={"files": (Blob(id=model.id, size=2**39),) * files})
        pedigrees.append(Pedigree.of_child(model, AUTHOR, generation, pedigrees[-1:], limit))
    return pedigrees


def test_a_sheet_keeps_unknowns_apart_from_failures():
    assert SHEET.rows == {SEEDS[0]: "1?0"}
    assert Sheet.decode(SHEET.encode()).results(SEEDS[0]) == {TASKS[0]: True, TASKS[2]: False}


def test_the_largest_payloads_fit_their_slots():
    models = [digest(n) for n in range(5)]
    sheet = Sheet.of(2**53 - 1, TASKS[:16], models[:4], {model: {} for model in models})
    claim = Refutation(author=AUTHOR, model=models[0], tasks=2000, claimed=2000, found=1000)
    payloads = {
        "scores/2": sheet,
        "model/11": line(20, limit=64, files=64)[-1],
        "refuted": Refutations(claims=[claim] * 20),
    }
    for name, payload in payloads.items():
        assert len(payload.encode()) <= SLOTS[name].max_bytes
        SLOTS[name].check(payload.encode())


def test_a_model_carries_its_nearest_ancestors():
    pedigrees = line(10, limit=3)
    assert pedigrees[-1].ancestors == [each.model for each in pedigrees[-2:-5:-1]]
    assert Pedigree.decode(pedigrees[-1].encode()) == pedigrees[-1]


def test_a_peers_pedigree_is_cut_to_what_this_node_can_publish():
    pedigrees = line(20, limit=0, files=64)
    long = pedigrees[-1].model_copy(update={"ancestors": [each.model for each in pedigrees]})
    assert len(long.trimmed(64).encode()) <= SLOTS["model/0"].max_bytes < len(long.encode())
    assert long.trimmed(2).ancestors == long.ancestors[:2]


@pytest.mark.parametrize(
    "changes",
    [
        {"rows": {SEEDS[0]: "10"}},
        {"rows": {SEEDS[0]: "1x0"}},
        {"rows": {}},
        {"rows": {SEEDS[0]: "000", "../../etc": "000"}},
        {"rows": {SEEDS[0]: "000"} | {digest(n): "000" for n in range(5)}},
        {"tasks": [TASKS[0]] * 3},
        {"tasks": TASKS, "rows": {SEEDS[0]: "1" * 17}},
        {"population": [SEEDS[0]] * 2},
        {"generation": -1},
        {"generation": "3"},
    ],
)
def test_refuses_a_sheet(changes):
    with pytest.raises(ValueError):
        SLOTS["scores/0"].check(pack(SHEET.model_dump() | changes))


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-9, 2**63)
    | st.text(max_size=5)
    | st.binary(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=4,
)
SAMPLES = {"scores/0": SHEET, "model/0": line(2, 4)[-1], "task/0": sum_task(1)}


@given(st.sampled_from(sorted(SAMPLES)), st.data())
def test_a_damaged_payload_raises_nothing_but_value_error(slot, data):
    root = holder = unpack(SAMPLES[slot].encode())
    while True:
        keys = sorted(holder) if isinstance(holder, dict) else range(len(holder))
        key = data.draw(st.sampled_from(keys))
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = data.draw(values)
    with contextlib.suppress(ValueError):
        SLOTS[slot].check(pack(root))
        accepted = type(SAMPLES[slot]).decode(pack(root))
        assert type(accepted).decode(accepted.encode()) == accepted
