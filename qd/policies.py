"""A node's decisions. They are pure functions, so a whole network can be simulated with them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from random import Random

from qd.archive import Archive, Elite, Solution


def choose_parent(
    archive: Archive[Solution], new_share: float, random: Random
) -> Elite[Solution] | None:
    """Any elite, with equal chance. None asks for a candidate from scratch."""
    return None if not archive or random.random() < new_share else archive.sample(random)


def take_turns(
    versions: Iterable[tuple[str, str, int]], own_id: str, round_number: int
) -> Iterator[tuple[str, str]]:
    """Every author's newest slot, then every author's next, so that no fast peer fills a pool."""
    by_author = defaultdict(list)
    for author, slot, _ in sorted(versions, key=lambda row: -row[2]):
        by_author[author].append((author, slot))

    def turn(author: str) -> tuple[bool, bytes]:
        return author != own_id, hashlib.sha256(f"{round_number}/{author}".encode()).digest()

    for layer in zip_longest(*(by_author[author] for author in sorted(by_author, key=turn))):
        yield from filter(None, layer)


def into_empty_cells(
    archive: Archive[Solution], arrivals: Iterable[Elite[Solution]]
) -> list[Elite[Solution]]:
    """DEI's migration: a peer's champion is taken in only where the archive has no elite."""
    return [arrival for arrival in arrivals if arrival.cell not in archive]
