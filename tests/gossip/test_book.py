import sqlite3

from gossip.address import Address, Scope
from gossip.book import MAX_HEARD_OF, MAX_LEADS, MAX_MET, REGULARS, AddressBook, Lead
from gossip.identity import id_of

FOREVER = 1e9


def peer(number):
    return id_of(number.to_bytes(32))


def lead(number, port=1):
    return Lead(Address("ip4", "127.0.0.1", port, peer(number)), Scope.LOOPBACK)


def new_book(*given, database=None):
    addresses = [lead(number).address for number in given]
    return AddressBook(database or sqlite3.connect(":memory:"), addresses, redial=8.0)


def test_only_peers_met_are_remembered_and_only_so_many():
    database = sqlite3.connect(":memory:")
    book = new_book(database=database)
    for number in range(300):
        book.meet(peer(number), [lead(number)])
    book.hear_of(lead(1000))
    regulars, others = new_book(database=database).due(0, ())
    assert set(regulars) == {peer(number) for number in range(300 - REGULARS, 300)}
    assert set(regulars + others) == {peer(number) for number in range(300 - MAX_MET, 300)}


def test_a_flood_of_introductions_displaces_no_real_peer_or_address():
    book = new_book(0)
    book.meet(peer(1), [lead(1)])
    for number in range(2, 1000):
        book.hear_of(lead(number))
        book.hear_of(lead(1, port=number))
    regulars, others = book.due(0, ())
    assert (regulars, len(others)) == ([peer(0), peer(1)], MAX_HEARD_OF)
    assert (book.leads(peer(1))[0], len(book.leads(peer(1)))) == (lead(1), MAX_LEADS)


def test_a_lost_peer_is_tried_often_and_for_good_but_hearsay_is_given_up():
    book = new_book(0)
    book.meet(peer(1), [lead(1)])
    book.hear_of(lead(2))
    for _ in range(100):
        for number in range(3):
            book.fail(peer(number), now=0)
    assert book.due(3.9, ()) == ([], [])
    assert book.due(8, ()) == book.due(FOREVER, ()) == ([peer(0), peer(1)], [])
