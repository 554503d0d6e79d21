import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.catch_up import MAX_ROUNDS, exchange, simulate
from gossip import pack, unpack
from gossip.catch_up import answer, reconcile
from gossip.errors import ProtocolError
from gossip.wire import MAX_MESSAGE, decode
from tests.gossip.support import new_store, numbered_identity
from tests.gossip.test_store import AUTHORS, RECORDS, record


def filled(records, cap=1000):
    store = new_store(max_authors=cap)
    store.add(records)
    return store


def crowd(size):
    store = new_store()
    for number in range(size):
        store.write(numbered_identity(number), {"slot/0": pack(number)})
    return store


@given(RECORDS, RECORDS, RECORDS, st.sampled_from([2, 18, 100]), st.floats(0, 1))
def test_one_catch_up_leaves_both_with_the_merge(both, ours, theirs, cap, rotation):
    asker, answerer = filled(both + ours, cap), filled(both + theirs, cap)
    exchange(asker, answerer, rotation)
    assert asker.digest() == answerer.digest() == filled(both + ours + theirs, cap).digest()


def test_the_cost_follows_the_difference_and_not_the_store():
    first = crowd(1000)
    second = new_store()
    whole = exchange(second, first)
    assert exchange(first, second) < 50
    first.write(numbered_identity(7), {"slot/1": pack("new")})
    assert exchange(second, first) < whole / 100
    assert first.digest() == second.digest()


def test_no_message_outgrows_the_limit():
    large = [record(0, slot, 1, bytes(1_048_000 // (slot + 1))) for slot in range(8)]
    for asker, answerer in [(filled(large), new_store()), (new_store(), filled(large))]:
        requests = reconcile(asker)
        request = next(requests)
        with suppress(StopIteration):
            while True:
                reply = pack(answer(answerer, *unpack(pack(request))))
                assert max(len(pack(request)), len(reply)) <= MAX_MESSAGE
                request = requests.send(unpack(reply))
        assert asker.digest() == answerer.digest()


def test_own_records_past_the_cap_are_neither_offered_nor_in_the_way():
    outsider, other = filled([record(0), record(1)], cap=2), new_store(max_authors=2)
    outsider.write(AUTHORS[9], {"slot/0": pack("mine")})
    exchange(other, outsider)
    assert other.authors() == [AUTHORS[0].id, AUTHORS[1].id]
    assert exchange(outsider, other) < 50


def test_a_peer_that_invents_an_endless_tree_is_given_up():
    requests = reconcile(new_store())
    _, branches = next(requests)
    with pytest.raises(ProtocolError, match="more authors"):
        for _ in range(100):
            invented = [[[f"{p}{n:x}", bytes(16)] for n in range(16)] for p, _ in branches]
            _, branches = requests.send(invented)


def test_a_hundred_nodes_converge_under_churn():
    outcome = simulate(100)
    assert outcome.rounds < MAX_ROUNDS
    assert outcome.missing == 0


def damaged(value, chance):
    """The message with a few bytes changed, or with one of its parts replaced."""
    if chance.random() < 0.3:
        data = bytearray(pack(value))
        at = chance.randrange(len(data))
        data[at : at + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        return bytes(data)
    return pack(with_a_part_replaced(unpack(pack(value)), chance))


def with_a_part_replaced(value, chance):
    if value and isinstance(value, list | dict) and chance.random() < 0.85:
        at = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[at] = with_a_part_replaced(value[at], chance)
        return value
    odd = [
        None,
        True,
        -1,
        2**64 - 1,
        0.5,
        "",
        "f" * 64,
        "0\n",
        b"",
        bytes(32),
        [],
        {},
        [value] * 200,
    ]
    return chance.choice(odd)


def test_damaged_messages_raise_only_protocol_errors_and_plant_nothing():
    chance, refused = random.Random(0), 0
    records = [record(author, slot) for author in range(20) for slot in range(2)]
    for _ in range(400):
        asker, answerer = filled(chance.sample(records, 4)), filled(chance.sample(records, 28))
        requests, victim = reconcile(asker), chance.randrange(10)
        try:
            request = next(requests)
            for turn in range(0, 100, 2):
                argument = damaged(request[1], chance) if turn == victim else pack(request[1])
                reply = answer(answerer, request[0], decode(argument))
                reply = damaged(reply, chance) if turn + 1 == victim else pack(reply)
                request = requests.send(decode(reply))
            pytest.fail("the catch-up did not end")
        except ProtocolError:
            refused += 1
        except StopIteration:
            pass
        assert {*asker.records(), *answerer.records()} <= set(records)
    assert refused > 150
