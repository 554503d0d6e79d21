"""The grid section, in a real browser, on a problem that has no JavaScript of its own."""

import re

import pytest

from node.report.document import render_report
from tests.node.report.conftest import look_at
from tests.support.browser import is_too_wide, open_page, settle
from tests.support.nodes import acdc_node

RANGES = ["under -20", "-20 to 20", "20 or more"]
OUT_OF_PLACE = r"\b(warrior|battle|instruction|panel|opponent|assemble|undefined|NaN|null|Infinity)"
TOOLTIPS = "() => [...document.querySelectorAll('main [title]')].map((each) => each.title)"


def evolved(folder, measures):
    experiment = folder / "toy.toml"
    acdc_node("init", "--preset", "toy", experiment)
    experiment.write_text(experiment.read_text().replace("measures = 3", f"measures = {measures}"))
    node = folder / "node"
    acdc_node("join", "--dir", node, "--experiment", experiment, "--listen", "none", "--rounds", 5)
    return look_at(node)


@pytest.mark.slow
@pytest.mark.usefixtures("toy")
@pytest.mark.parametrize(("measures", "width"), [(1, 1400), (2, 360), (3, 1400)])
def test_any_number_of_measures_and_negative_fitness_are_drawn(tmp_path, measures, width):
    look, file = evolved(tmp_path, measures), tmp_path / "report.html"
    file.write_text(render_report(look), encoding="utf-8")
    verified, data = look.summary.to_json()["verified"], look.section.data
    elites = {cell: each for cell, each in enumerate(data["merged"]["verified"]) if each}
    best = max(elites, key=lambda cell: elites[cell]["fitness"])
    worst = min(elites, key=lambda cell: elites[cell]["fitness"])
    assert elites[worst]["fitness"] < elites[best]["fitness"] < 0

    with open_page(file, width=width) as page:
        assert page.locator("#nav a").first.inner_text() == "Chains"
        assert page.locator(".archive .cells > *").count() == 3**measures
        assert page.locator(".archive button").count() == len(verified["cells"])
        assert page.get_attribute(".archive [aria-pressed=true]", "data-key") == str(best)
        assert "--verified-high) 100.0%" in page.get_attribute(f"[data-key='{best}']", "style")
        assert "--verified-low) 100.0%" in page.get_attribute(f"[data-key='{worst}']", "style")

        grid = page.locator(".archive .cells")
        for cell, elite in elites.items():
            button = grid.locator(f"[data-key='{cell}']")
            button.dispatch_event("click")
            whole, box = grid.bounding_box(), button.bounding_box()
            column = (box["x"] + box["width"] / 2 - whole["x"]) / whole["width"] * 3
            height = 1 - (box["y"] + box["height"] / 2 - whole["y"]) / whole["height"]
            assert (int(height * 3 ** (measures - 1)), int(column)) == divmod(cell, 3)
            assert re.fullmatch(r"-([\d.]+K|\d{3}\.\d\d)", button.inner_text())

            name, facts = page.locator("#grid-facts :is(h3, dd)").all_inner_texts()[:2]
            where = [f"number {n} {RANGES[at]}" for n, at in enumerate(elite["cell"], 1)]
            assert (name, facts) == (f"Chain {elite['id'][:8]}", ", ".join(where))
            assert page.inner_text(".fitness strong") == f"{elite['fitness']:,.3f}"
            assert page.inner_text(".source").strip() == data["candidates"][elite["id"]]["source"]

        cell, child = next(
            (cell, data["candidates"][each["id"]])
            for cell, each in elites.items()
            if data["candidates"][each["id"]]["parents"]
        )
        grid.locator(f"[data-key='{cell}']").dispatch_event("click")
        page.get_by_role("button", name="Changes").click()
        parent = data["candidates"][child["parents"][0]]
        changes = page.locator(".source :is(del, ins)").all_inner_texts()
        assert [each.strip() for each in changes] == [parent["source"], child["source"]]
        assert page.locator(".lineage button").nth(1).inner_text().endswith(child["parents"][0][:8])

        merged = page.evaluate("() => document.querySelector('#grid-qd-score .chart').data[0].y")
        assert merged[-1] == pytest.approx(verified["qd_score"])

        # A replay never finds quite the fitness that was claimed.
        page.locator("#grid-nodes button").last.dispatch_event("click")
        assert page.locator(".of-node button.verified").count() == len(elites)

        for choice in ("#grid-kind button", "#grid-curve-kind button", None):
            shown = " ".join([page.inner_text("main"), *page.evaluate(TOOLTIPS)])
            assert not re.findall(OUT_OF_PLACE, shown, re.IGNORECASE)
            if choice:
                page.locator(choice).last.dispatch_event("click")
                settle(page)
        assert not is_too_wide(page)
