import hashlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.errors import UserError
from gossip import pack
from node.storage.experiment import Experiment
from node.storage.experiment_file import write_experiment


@pytest.fixture(scope="module")
def dei():
    return Experiment.of_preset("dei")


@pytest.fixture
def file(dei, tmp_path):
    write_experiment(dei, tmp_path / "dei.toml")
    return tmp_path / "dei.toml"


@pytest.mark.parametrize("preset", ["dei", "drq", "acdc-small"])
def test_a_preset_keeps_its_id_on_the_wire_and_in_a_file(preset, tmp_path):
    experiment = Experiment.of_preset(preset)
    write_experiment(Experiment.from_peer(experiment.packed), tmp_path / "e.toml")
    assert Experiment.read(tmp_path / "e.toml").id == experiment.id
    assert Experiment.of_preset(preset).id != experiment.id


def test_the_id_is_the_hash_of_the_explicit_values(tmp_path):
    (tmp_path / "e.toml").write_text('name="x"\nformat=1\ndomain="corewar"\n[corewar]\nengine=1\n')
    packed = b"\x84\xa7corewar\x81\xa6engine\x01\xa6domain\xa7corewar\xa6format\x01\xa4name\xa1x"
    assert Experiment.read(tmp_path / "e.toml").id == hashlib.sha256(packed).hexdigest()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_how_a_file_was_saved_changes_no_id(dei, file, encoding, line_end):
    text = "# café\n" + re.sub(r"^# .*\n", "", file.read_text(), flags=re.MULTILINE)
    file.write_bytes(text.replace("\n", line_end).encode(encoding))
    assert Experiment.read(file).id == dei.id


@given(
    text=st.text(alphabet=st.sampled_from("'\"\\\n\r\t a#\x00\x1b\x7f\u00a0\u2028é"), max_size=12)
)
def test_any_text_from_a_peer_survives_the_folders_file(dei, tmp_path_factory, text):
    values = {**dei.values, "corewar": {"engine": 1, "panel": ["jmp 0"], "prompts": {"new": text}}}
    path = tmp_path_factory.getbasetemp() / "text.toml"
    write_experiment(Experiment.from_peer(pack(values)), path)
    assert Experiment.read(path).values == values


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("core_size =", "coresize =", "`corewar.rules.coresize`. Did you mean `core_size`?"),
        ("[corewar.rules]", "[corewar.rule]", "Did you mean `rules`?"),
        ("engine =", "engin =", "Did you mean `engine`?"),
        ("max_authors =", "backend = 'openai:x'\nmax_authors =", "unknown key `backend`. Remove"),
        ("battles = 20", 'battles = "20"', "`corewar.battles` is '20': input should be a valid"),
        ("battles = 20", "battles = 0", "greater than or equal to 1"),
        ("new_share = 0.1", "new_share = nan", "finite"),
        ("new_share = 0.1", "new_share = 0,1", "not valid TOML"),
        ("pool_size = 20", "pool_size = 200", "in [corewar], 202 warriors don't fit one core"),
        ("[[10000.0,", f"[[-{10**30},", "beyond 64 bits"),
        ("battles = 20", "battles =\u00a020", "non-breaking spaces"),
        ("format = 1", "format = 3", "Upgrade acdc-node"),
        ('domain = "corewar"', 'domain = "acdc"', "needs a [acdc] table"),
        ('domain = "corewar"', "", "`domain` is missing"),
    ],
)
def test_a_wrong_file_names_the_key_and_the_remedy(file, old, new, message):
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(UserError, match=re.escape(message)):
        Experiment.read(file)


@pytest.mark.parametrize(
    "packed",
    [
        b"",
        b"\x91" * 5000,
        pack([1]),
        pack(
            {"format": 1, "name": "x", "domain": "corewar", "corewar": {"engine": 1}, "acdc": None}
        ),
        pack({"format": 1, "name": b"x", "domain": "corewar", "corewar": {"engine": 1}}),
        pack({"format": 1, "name": "\x1b[2J", "domain": "corewar", "corewar": {"engine": 1}}),
        pack({"name": "x" * 2_000_000}),
    ],
    ids=range(7),
)
def test_a_peers_malformed_experiment_is_refused(packed):
    with pytest.raises(UserError, match="peer's experiment") as refusal:
        Experiment.from_peer(packed)
    assert str(refusal.value).isprintable()
