"""Seeded runs, seen only through commands and databases, so that any release can be held to them.

    python -m tests.released.runs SOURCE FOLDER [RUN ...]

records what the source tree SOURCE does into FOLDER, which holds the experiments.
"""

import base64
import hashlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import tomllib
import zlib
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random

from gossip import Identity, RecordStore, Slot, pack, unpack
from tests.released.recording import as_text, brief, digest, tables, without
from tests.support.nodes import acdc_node
from tests.support.scripted import Say, scripted_server
from tests.support.waiting import wait_until

# A record's version counts the times that its author published, which a clock decides.
BY_THE_CLOCK = {"sent_at", "worked_at", "ended_at", "time", "heard_at", "records_digest"}
LLM_CALLS = 8  # in a round, as the experiments say
PEERS = {"replicator": 4, "bomber": 1, "scanner": 2, "balanced": 2}  # each one's style and rounds

_WARRIORS = (
    "mov 0, 1\n dat {a}, {b}",
    "add #{a}, 3\n mov 2, @2\n jmp -2\n dat #0, #{b}",
    "spl 0\n mov 2, <-{a}\n jmp -1\n dat 0, {b}",
    "spl 1\n spl 1\n mov <0, <1\n spl @0, {a}\n mov 2, >{b}\n jmz -3, -3",
    "add #{a}, 1\n jmz -1, {b}\n mov 2, @-1\n jmp -3",
    "jmp 0, <-{a}" + "\n dat 0, {b}" * 9,
    "spl 2\n jmp 0, >{a}\n mov 0, 1",
)


def scripted_reply(request):
    """A function of the prompt and its seed: most often a warrior, and every way to fail."""
    random = Random(json.dumps([request.messages, request.body["seed"]]))
    warrior = random.choice(_WARRIORS).format(a=random.randrange(9, 99), b=random.randrange(9, 99))
    parent = re.search(r"```redcode\n.*```", request.text, re.DOTALL)
    replies = (
        (f"Try this.\n```redcode\n;name Number {random.randrange(99)}\n {warrior}\n```", 11),
        (f"```redcode\n {warrior}\n jmp nowhere\n```", 3),
        (parent[0] if parent else "```\nmov 0, 1\n```", 2),
        ("", 2),
        ("I can't help with that.", 1),
        (Say("```redcode\n mov 0,", finish="length"), 1),
    )
    return random.choices(*zip(*replies, strict=True))[0]


def environment_of(source):
    """One in which `source` is what runs, and prints as it would anywhere."""
    unset = ("FORCE_COLOR", "TTY_COMPATIBLE")
    kept = {name: value for name, value in os.environ.items() if name not in unset}
    return kept | {"PYTHONPATH": str(source), "COLUMNS": "100", "PYTHONUTF8": "1"}


def _key_of(name):
    return hashlib.sha256(name.encode()).digest()


class LoneNode:
    """A folder with no connection to any other, whose key follows from its name."""

    def __init__(self, source, folder, experiment, peers=None):
        self.folder = folder
        self.command = partial(acdc_node, env=environment_of(source), encoding="utf-8")
        self.requests = []
        self._experiment = experiment
        folder.mkdir()
        (folder / "key").write_text(_key_of(folder.name).hex())
        if peers:
            shutil.copy(experiment, folder / "experiment.toml")
            with self.database() as database:
                database.executescript(peers)

    def database(self):
        return closing(sqlite3.connect(self.folder / "node.sqlite"))

    def join(self, backend, rounds):
        self.command(
            *("join", "--dir", self.folder, "--experiment", self._experiment, "--listen", "none"),
            *("--backend", backend, "--rounds", rounds, "--seed", 7, "--workers", 1),
        )

    def join_with_scripted_llm(self, rounds):
        """Each reply is held until the one before it is settled, and its own round is open.

        A node draws its next parent as a reply comes in, so it then draws from a known archive.
        """

        def script(request):
            wanted = {"calls": request.number, "finished": request.number // LLM_CALLS}
            wait_until(
                lambda: self._round().items() >= (wanted | {"open": True}).items(), pause=0.01
            )
            return scripted_reply(request)

        with scripted_server(script) as server:
            self.join(server.spec(concurrency=1), rounds)
        self.requests += [
            [each.body["seed"], digest(json.dumps(each.messages)), each.text[:20]]
            for each in server.requests
        ]

    def _round(self):
        with self.database() as database:
            row = database.execute("SELECT state FROM corewar_round").fetchone()
        return json.loads(row[0]) if row else {}

    def observed(self, prefix="corewar_", *flags):
        summary = json.loads(self.command("aggregate", self.folder, "--json", *flags).stdout)
        with self.database() as database:
            published = database.execute(
                "SELECT slot, payload FROM records JOIN own_authors USING (author) "
                "WHERE slot != 'progress' ORDER BY slot"
            )
            return {
                "requests": self.requests,
                "published": published.fetchall(),
                **tables(database, prefix),
                **tables(database, "ledger"),
                "aggregate": without(BY_THE_CLOCK, summary),
            }


def genetic(experiment, styles, source, given, scratch):
    """The second style resumes the first one's folder."""
    node = LoneNode(source, scratch / "ann", given / experiment)
    node.join(f"genetic:{styles[0]}", 3)
    node.join(f"genetic:{styles[1]}", 5)
    return node.observed()


def scripted(experiment, source, given, scratch):
    node = LoneNode(source, scratch / "ann", given / experiment)
    node.join_with_scripted_llm(5)
    return node.observed()


def among_peers(source, given, scratch):
    peers = (given / "peers.sql").read_text(encoding="utf-8")
    node = LoneNode(source, scratch / "ann", given / "dei.toml", peers)
    node.join_with_scripted_llm(4)
    node.join("genetic", 6)

    page, warriors = scratch / "report.html", scratch / "warriors"
    found = node.observed("corewar_", "--html", page)
    printed = node.command("aggregate", node.folder).stdout
    node.command("export", node.folder, "--to", warriors)
    return found | {
        "printed": re.sub(r"records \w+", "records", printed).splitlines(),
        "exported": [
            [file.name, digest(file.read_text(encoding="utf-8"))]
            for file in sorted(warriors.iterdir())
        ],
        "report": _data_of(page),
    }


def in_a_crowd(source, given, scratch):
    """The same peers' champions, signed for an experiment whose pool is too small for them all."""
    values = tomllib.loads((given / "drq.toml").read_text(encoding="utf-8"))
    experiment = hashlib.sha256(pack(values)).hexdigest()
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript((given / "peers.sql").read_text(encoding="utf-8"))
        query = "SELECT author, slot, payload FROM records WHERE slot GLOB 'champion/*'"
        champions = database.execute(f"{query} ORDER BY version").fetchall()
        database.execute("DROP TABLE records")
        database.execute("REPLACE INTO node VALUES ('experiment', ?)", (json.dumps(experiment),))
        slots = {slot: Slot(1 << 16, unpack) for _, slot, _ in champions}
        store = RecordStore(database, experiment, slots, len(PEERS))
        identities = {each.id: each for each in map(Identity, map(_key_of, PEERS))}
        for author, slot, payload in champions:
            store.write(identities[author], {slot: payload})
        peers = _records_as_sql(database)
    node = LoneNode(source, scratch / "ann", given / "drq.toml", peers)
    node.join_with_scripted_llm(5)
    return node.observed()


def meeting_late(source, given, scratch):
    """The peers' champions arrive once the archive has elites, so some find their cell taken."""
    node = LoneNode(source, scratch / "ann", given / "dei.toml")
    node.join_with_scripted_llm(3)
    peers = (given / "peers.sql").read_text(encoding="utf-8").splitlines()
    with node.database() as database:
        database.executescript("".join(each for each in peers if 'INTO "records"' in each))
    node.join("genetic", 4)
    return node.observed()


def _data_of(page):
    element = re.search(r'<script id="data"[^>]*>(.*?)</script>', page.read_text(encoding="utf-8"))
    data = json.loads(element[1], parse_float=_rounded)
    for replay in data["section"]["replays"].values():  # builds of zlib compress differently
        replay["film"] = zlib.decompress(base64.b64decode(replay["film"]))
    return without(BY_THE_CLOCK, data)


def generations(source, given, scratch):
    command = [sys.executable, "-P", Path(__file__).with_name("generations.py")]
    printed = subprocess.check_output(command, env=environment_of(source))
    return json.loads(printed, parse_float=_rounded)


def _rounded(number):
    """Python 3.12 sums floats more exactly than 3.11, which moves a mean's last digits."""
    return round(float(number), 9)


RUNS = {
    "dei-genetic": partial(genetic, "dei.toml", ("balanced", "scanner")),
    "drq-genetic": partial(genetic, "drq.toml", ("replicator", "bomber")),
    "dei-scripted": partial(scripted, "dei.toml"),
    "drq-scripted": partial(scripted, "drq.toml"),
    "among-peers": among_peers,
    "in-a-crowd": in_a_crowd,
    "meeting-late": meeting_late,
    "acdc-generations": generations,
}


def run(name, source, given, scratch):
    return brief(RUNS[name](source, given, scratch))


def make_peers(source, given, scratch):
    """The SQL of a folder with four peers' records. Each knew those before; the last lies."""
    peers = None
    for style, rounds in PEERS.items():
        node = LoneNode(source, scratch / style, given / "dei.toml", peers)
        node.join(f"genetic:{style}", rounds)
        with node.database() as database:
            peers = _records_as_sql(database)
    with node.database() as database, database:
        query = "SELECT slot, payload FROM corewar_shared WHERE slot GLOB 'panel/*' ORDER BY slot"
        slot, payload = database.execute(query).fetchone()
        inflated = pack(unpack(payload) | {"fitness": 8.5})
        # One claim overstates a fitness, and the other names a cell that is not the warrior's.
        false_claims = {slot: inflated, "panel/5": payload}
        database.executemany("REPLACE INTO corewar_shared VALUES (?, ?)", false_claims.items())
    node.join(f"genetic:{style}", rounds)
    with node.database() as database:
        return _records_as_sql(database)


def _records_as_sql(database):
    wanted = re.compile(r'(CREATE TABLE|INSERT INTO) "?(node|records)\b')
    lines = [line for line in database.iterdump() if wanted.match(line)]
    (version,) = database.execute("PRAGMA user_version").fetchone()
    return "\n".join(["BEGIN;", *lines, "COMMIT;", f"PRAGMA user_version = {version};", ""])


def record(source, given, names):
    if not (given / "peers.sql").exists():
        with tempfile.TemporaryDirectory() as scratch:
            peers = make_peers(source, given, Path(scratch))
        (given / "peers.sql").write_text(peers, encoding="utf-8")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            found = run(name, source, given, Path(scratch))
        (given / f"{name}.json").write_text(as_text(found) + "\n", encoding="utf-8")


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), sys.argv[3:] or RUNS)
