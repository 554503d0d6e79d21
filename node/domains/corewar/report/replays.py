"""Recorded battles in the form that `film.js` reads, and a cache of them."""

import base64
import json
import sqlite3
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from common.cache import Cache
from corewar import Warrior
from corewar.recording import Recording, record_evaluation, record_rounds
from corewar.redqueen.fixed import KingOfTheHill
from corewar.redqueen.problem import RedQueen

FRAMES = 240
MAX_BYTES = 48_000  # of one replay in a report, compressed
_TABLE = "corewar_films_1"  # the number changes with the form


def packed(recording: Recording, max_bytes: int) -> dict[str, Any]:
    """Every other frame is dropped until the film fits, or only its first and last are left.

    The film is deflated, in base64: a table of little-endian int32 (the frames' cycles; each seat's
    processes by frame; each seat's next address by frame), then a byte for each frame and cell,
    which is the picture's where that changed and otherwise 0.
    """
    frames = list(range(len(recording.cycles)))
    while len(film := _film(recording, frames)) > max_bytes and len(frames) > 2:
        frames = [*frames[:-1:2], frames[-1]]
    return {
        "lineup": recording.lineup,
        "positions": recording.positions,
        "lifetimes": recording.lifetimes,
        "frames": len(frames),
        "film": base64.b64encode(film).decode(),
    }


def _film(recording: Recording, frames: list[int]) -> bytes:
    table = np.column_stack([recording.cycles, recording.processes, recording.next_addresses])
    changes = recording.pictures[frames]
    changes[1:] *= changes[1:] != changes[:-1]
    # Looking only for runs is as small here as looking for any repeat, and quicker.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    content = table[frames].T.astype("<i4").tobytes() + changes.tobytes()
    return packer.compress(content) + packer.flush()


def against_panel(
    warriors: Mapping[str, Warrior], problem: RedQueen, cache: sqlite3.Connection
) -> dict[str, dict[str, Any]]:
    """By warrior id. The cache keeps these and no others, so it stays small in a long watch."""
    films, replays = Cache(cache, _TABLE, ["id"], ["replay"]), {}
    films.keep_only({(name,) for name in warriors})
    for name, warrior in warriors.items():
        if not (row := films.get(name)):
            films.put(name, *(row := (json.dumps(_replay(warrior, problem)),)))
        replays[name] = json.loads(row[0])
    return replays


def _replay(warrior: Warrior, problem: RedQueen) -> dict[str, Any]:
    if isinstance(problem, KingOfTheHill):
        return _duel(warrior, problem)
    settings = problem.table
    typical = record_evaluation(
        warrior,
        problem.panel,
        problem.rules,
        battles=settings.battles,
        seed=settings.seed,
        pairwise=settings.battle == "pairwise",
        frames=FRAMES,
    )
    return {
        **packed(typical.recording, MAX_BYTES),
        "number": typical.number,
        "battles": len(typical.fitnesses),
        "fitness": typical.fitnesses[typical.number],
        "mean": sum(typical.fitnesses) / len(typical.fitnesses),
    }


def _duel(warrior: Warrior, problem: KingOfTheHill) -> dict[str, Any]:
    """Against the opponent whose result is the most typical."""
    scores, mean = problem.hill.scores_by_opponent(warrior), problem.hill.score(warrior)
    chosen = min(range(len(scores)), key=lambda each: abs(scores[each] - mean))
    (recording,) = record_rounds(
        [warrior, problem.panel[chosen]], problem.rules, rounds=1, position=None, frames=FRAMES
    )
    return {**packed(recording, MAX_BYTES), "lineup": [0, 1 + chosen], "score": scores[chosen]}
