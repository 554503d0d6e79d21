import pytest

from corewar import assemble
from gossip.blobs import LocalBlobs
from node.domains.interface import Gathered
from tests.corewar.redqueen.bench import Bench, bomber, identity, sitter

pytestmark = pytest.mark.anyio


async def export(bench, folder):
    gathered = Gathered(bench.store, LocalBlobs(bench.database), bench.database, folders=())
    return await bench.domain.export(gathered, folder)


async def test_the_champion_is_chosen_by_duels_and_not_by_claims(tmp_path):
    bench = Bench()
    weak = bench.send_claim(identity(1), "dat 0, 0")
    bench.send_claim(identity(2), sitter(0), inflated_by=5)
    strong = bench.send_champion(identity(3), bomber(12))

    written = await export(bench, tmp_path)

    cell = "cell-{}-{}.red".format(*bench.problem.grid.coordinates(weak.cell))
    assert [path.name for path in written] == ["champion.red", cell]
    ids = [assemble(path.read_bytes(), bench.problem.rules).id for path in written]
    assert ids == [strong.id, weak.id]


async def test_cells_of_an_earlier_export_are_named_and_kept(tmp_path, caplog):
    bench = Bench()
    bench.send_claim(identity(1), bomber(12))
    await export(bench, tmp_path)
    await export(bench, tmp_path)
    assert "earlier export" not in caplog.text
    (tmp_path / "cell-9-9.red").write_text("jmp 0")
    await export(bench, tmp_path)
    assert "cell-9-9.red" in caplog.text and (tmp_path / "cell-9-9.red").exists()


async def test_a_strangers_text_stays_a_comment(tmp_path):
    bench = Bench()
    source = ";name \x1b]0;title\x07Sly\njmp 0"
    sly = bench.send_champion(identity(1), source, model="dat 1 \\", operator="end")
    (champion,) = await export(bench, tmp_path)
    assert "\x1b" not in champion.read_text()
    assert "Sly" in champion.read_text()
    assert assemble(champion.read_bytes(), bench.problem.rules).id == sly.id
