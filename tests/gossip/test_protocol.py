"""docs/protocol.md against the code, and against another implementation."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from gossip import Identity, Slot, pack, read_records
from gossip.blobs import blob_ref
from node.storage.folder import DATABASE
from qd.search.payloads import Champion
from tests.gossip.support import new_store
from tests.support.nodes import aggregate, small_experiment
from tests.support.processes import running
from tests.support.requirements import ROOT, require, require_program
from tests.support.waiting import wait_until

JAVASCRIPT = Path(__file__).parent / "javascript"


def test_the_examples_in_the_manual_are_what_the_code_gives(tmp_path):
    manual = "".join((ROOT / "docs" / "protocol.md").read_text().split())
    identity, store = Identity(bytes(32)), new_store(b"example", slots={"note": Slot(9, len)})
    (record,) = store.write(identity, {"note": pack("hi")})
    (tmp_path / "blob").write_bytes(b"abc")
    values = [identity.id, record.hash.hex(), record.signature.hex(), store.digest()]
    assert [
        value for value in [*values, blob_ref(tmp_path / "blob").id] if value not in manual
    ] == []


def test_js_libp2p_swaps_champions_with_a_real_node(tmp_path, start_node):
    javascript = require_program("node")
    require((JAVASCRIPT / "node_modules").is_dir(), f"run `npm ci` in {JAVASCRIPT}")
    experiment = small_experiment(tmp_path / "small.toml")
    founder = start_node("founder", "--experiment", experiment, "--rounds", 1, "--stay")
    founder.wait_for_state("finished")
    before = aggregate(founder.folder)
    output = tmp_path / "listener.jsonl"

    def lines(**wanted):
        assert listener.poll() is None
        whole = output.read_text().rpartition("\n")[0].splitlines()
        return [line for line in map(json.loads, whole) if wanted.items() <= line.items()]

    def champions(by):
        return {line["hash"]: line["warrior"] for line in lines(by=by) if line["warrior"]}

    def held():
        with closing(sqlite3.connect(f"file:{founder.folder / DATABASE}?mode=ro", uri=True)) as db:
            return {
                record.hash.hex(): Champion.decode(record.payload).candidate.id
                for record in read_records(db)
                if record.slot.startswith("champion/")
            }

    command = [javascript, JAVASCRIPT / "listener.js", founder.address]
    with output.open("w") as file, running(command, stdout=file) as listener:
        wait_until(lambda: any("digest" in line for line in lines()))
        assert lines(experiment=before["experiment"], domain="corewar")
        assert lines(digest=before["records_digest"])
        assert champions("catch-up") == held() != {}

        # The listener knows only the founder, so this node's hints take two hops.
        start_node("other", "--peer", founder.address, "--rounds", 20, "--stay")
        wait_until(lambda: champions("hint").items() & held().items())
        wait_until(lambda: champions("us").items() & held().items())
