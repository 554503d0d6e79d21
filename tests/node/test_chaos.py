"""benchmarks/chaos.py in small: loss, a partition, kill -9 and the founder's end, all together."""

from tests.support.chaos import missing, newest, storm
from tests.support.nodes import aggregate, wait_until


def test_nodes_agree_after_every_fault_and_lose_no_record(tmp_path):
    with storm(tmp_path, size=5, call_seconds=1) as network:
        network.gather()
        founder = network.founder.node.id
        network.split(seconds=0)
        network.strike(seconds=0)
        before = network.relent()
        agreed = wait_until(network.agreement)

    assert all(missing(newest(*before), held) for held in before), "a node was never cut off"
    assert not network.lost(agreed)
    assert {author for author, _ in network.stranded} <= {founder}
    summary = aggregate(network.victims[0].node.folder)
    assert len(summary["nodes"]) == 5
    assert all(node["rounds"] >= 2 for node in summary["nodes"])
    assert summary["refuted"] == []
    for member in network.members:
        assert "Traceback" not in member.node.log.read_text()
