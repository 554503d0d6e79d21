"""Which champions a node fights in a round."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import zip_longest

from corewar.redqueen.payloads import CHAMPION, Candidate, Champion
from gossip import RecordStore


def choose_champions(
    store: RecordStore,
    *,
    own_id: str,
    round_number: int,
    places: int,
    barred: Collection[str],
) -> dict[str, Candidate]:
    """Up to `places` distinct champions by warrior id, none of them `barred`."""
    chosen: dict[str, Candidate] = {}
    for author, slot in _turns(store, own_id, round_number):
        if len(chosen) == places:
            break
        record = store.get(author, slot)
        assert record is not None
        candidate = Champion.decode(record.payload).candidate
        if candidate.id not in barred:
            chosen.setdefault(candidate.id, candidate)
    return chosen


def _turns(store: RecordStore, own_id: str, round_number: int) -> Iterator[tuple[str, str]]:
    """Every author's newest champion, then every author's next, so no fast peer fills a pool."""
    by_author = defaultdict(list)
    for author, slot, _ in sorted(store.versions(CHAMPION), key=lambda row: -row[2]):
        by_author[author].append((author, slot))

    def turn(author: str) -> tuple[bool, bytes]:
        return author != own_id, hashlib.sha256(f"{round_number}/{author}".encode()).digest()

    for layer in zip_longest(*(by_author[author] for author in sorted(by_author, key=turn))):
        yield from filter(None, layer)
