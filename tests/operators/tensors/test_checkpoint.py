import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from operators.tensors.checkpoint import Checkpoint
from operators.tensors.errors import CheckpointError
from operators.tensors.files import TensorSpec, encode_header, read_tensors
from tests.support.checkpoints import make_checkpoint

FILE = encode_header([TensorSpec("a", "BF16", (2, 3)), TensorSpec("b", "F32", (2,))]) + bytes(20)


@pytest.mark.slow
def test_an_id_follows_the_tensors_and_not_the_files(tmp_path):
    def model_id(name, seed, **options):
        return Checkpoint(make_checkpoint(tmp_path / name, seed, **options)).hash()

    assert model_id("whole", 1) == model_id("sharded", 1, shards=4) != model_id("other", 2)


@given(st.integers(0, len(FILE) - 1), st.binary(max_size=3), st.integers(0, 3))
def test_a_damaged_file_is_refused_or_read_within_its_bounds(tmp_path_factory, at, new, cut):
    path = tmp_path_factory.getbasetemp() / "damaged.safetensors"
    path.write_bytes(FILE[:at] + new + FILE[at + cut :])
    try:
        tensors = read_tensors(path)
    except CheckpointError as error:
        assert str(path) in str(error)
    else:
        assert sum(len(chunk) for tensor in tensors.values() for chunk in tensor.chunks()) == 20


@pytest.mark.slow
def test_pickled_weights_are_refused(tmp_path):
    folder = make_checkpoint(tmp_path / "model")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(CheckpointError, match="save the model as safetensors"):
        Checkpoint(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("../outside.safetensors", "in its own folder"),
        ("pytorch_model.bin", "must name safetensors files"),
        ("absent.safetensors", "lacks 'absent.safetensors'"),
    ],
)
def test_an_index_may_name_only_safetensors_beside_it(tmp_path, name, reason):
    folder = make_checkpoint(tmp_path / "model", shards=2)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"w": name}}))
    with pytest.raises(CheckpointError, match=reason):
        Checkpoint(folder)
