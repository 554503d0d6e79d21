"""Prints what two AC/DC breeders and a scientist store and publish in a few generations.

Their models are simulated, since real weights answer differently from one processor to the next.
It is a script, so that it runs on the `tests.acdc.simulation` of whichever source is on the path.
"""

import json
import runpy
from pathlib import Path

import anyio

from tests.acdc.simulation import SimulatedNode, small_settings

recording = runpy.run_path(str(Path(__file__).with_name("recording.py")))


def observed(node):
    tables = recording["tables"](node.database, "acdc_")
    for name in ("acdc_results", "acdc_replies"):
        rows = sorted(tuple(row.values()) for row in tables[name])
        tables[name] = [len(rows), recording["digest"](json.dumps(rows))]
    tables["acdc_tallies"] = sorted(tuple(row.values()) for row in tables["acdc_tallies"])
    return {"bred": [child.recipe.model_dump(mode="json") for child in node.weights.bred], **tables}


async def main():
    settings = small_settings()
    ann, bob = SimulatedNode("ann", settings), SimulatedNode("bob", settings)
    sam = SimulatedNode("sam", settings, breeds=False)
    await ann.run(2, bob, sam)
    await sam.run(1, ann, bob)
    await bob.run(2, ann, sam)
    await ann.run(1, bob, sam)
    found = {"ann": observed(ann), "bob": observed(bob), "sam": observed(sam)}
    print(json.dumps(recording["brief"](found | {"aggregate": ann.summary()})))


if __name__ == "__main__":
    anyio.run(main, backend="asyncio")  # trio shuffles the tasks that are ready to run
