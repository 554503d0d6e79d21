"""One entry in the registry gives a new problem every command."""

import json

import pytest

from tests.support.nodes import acdc_node, aggregate

pytestmark = pytest.mark.usefixtures("toy")


def test_two_nodes_evolve_it_and_it_is_aggregated_reported_and_exported(tmp_path, start_node):
    experiment, page = tmp_path / "toy.toml", tmp_path / "report.html"
    acdc_node("init", "--preset", "toy", experiment)
    first = start_node("first", "--experiment", experiment, "--rounds", 3, "--stay")
    first.wait_for_state("finished")
    second = start_node("second", "--peer", first.address, "--rounds", 3, "--backend=genetic:far")
    second.finish()

    summary = aggregate(second.folder, "--html", page)
    verified = summary["verified"]
    assert {each["backend"] for each in summary["nodes"]} == {"genetic:near", "genetic:far"}
    assert second.progress()["counts"]["received"] > 0
    assert len({cell["author"] for cell in verified["cells"]}) == 2
    assert {len(cell["cell"]) for cell in verified["cells"]} == {3}
    assert (summary["refuted"], verified["qd_score"] < -1000) == ([], True)
    assert verified["cells"][0]["id"] in page.read_text(encoding="utf-8")
    assert (
        "Rows: number 1, number 2. Columns: number 3."
        in acdc_node("aggregate", second.folder).stdout
    )

    best, *cells = acdc_node("export", second.folder, "--to", tmp_path / "out").stdout.split()
    assert len(cells) == len(verified["cells"])
    assert len((tmp_path / best).read_text().split()) == 5


@pytest.mark.slow
def test_compare_takes_it(tmp_path):
    experiment = tmp_path / "toy.toml"
    acdc_node("init", "--preset", "toy", experiment)
    printed = acdc_node(
        *("compare", "--backend", "genetic", "--backend", "genetic:far", "--seeds", 1),
        *("--experiment", experiment, "--conditions", "diverse,isolated", "--rounds", 2),
        *("--dir", tmp_path / "compared", "--json"),
    )
    results = json.loads(printed.stdout)
    assert [(run["kind"], run["calls"]) for run in results["runs"]] == [
        ("diverse", 48),
        ("isolated", 48),
    ]
    assert all(run["verified"]["qd_score"] < 0 == run["refuted"] for run in results["runs"])
    assert (tmp_path / "compared" / "results" / "conditions.png").exists()
