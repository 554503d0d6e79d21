import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossip import Identity, NetworkError
from gossip.adapter.library import ID, ed25519_key_pair
from gossip.identity import id_of, key_of
from tests.support.requirements import ROOT

KEYS = st.binary(min_size=32, max_size=32)


@given(KEYS)
def test_the_id_is_the_one_that_libp2p_derives(seed):
    assert Identity(seed).id == ID.from_pubkey(ed25519_key_pair(seed).public_key).to_base58()


@given(KEYS, KEYS)
def test_ids_sort_as_their_keys(first, second):
    assert (id_of(first) < id_of(second)) == (first < second)
    assert key_of(id_of(first)) == first


def test_a_key_file_is_private_and_read_again(tmp_path):
    created = Identity.load_or_create(tmp_path / "key")
    assert Identity.load_or_create(tmp_path / "key").id == created.id
    assert [(p.name, p.stat().st_mode & 0o777) for p in tmp_path.iterdir()] == [("key", 0o600)]


@pytest.mark.parametrize("content", [b"", b"abcd", b"\xff" * 64])
def test_a_damaged_key_file_is_explained_and_left_alone(tmp_path, content):
    (tmp_path / "key").write_bytes(content)
    with pytest.raises(NetworkError, match="damaged"):
        Identity.load_or_create(tmp_path / "key")
    assert (tmp_path / "key").read_bytes() == content


def test_libp2p_loads_only_with_the_adapter_quietly_and_without_fastecdsa():
    script = """if True:
        import logging, sys
        logging.basicConfig(level="INFO")
        import gossip
        assert "libp2p" not in sys.modules
        sys.modules["fastecdsa"] = None  # as if it were not installed
        import gossip.adapter
        assert not sys.modules.get("fastecdsa")
        logging.getLogger("libp2p.stream_muxer.yamux").error("noise")
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
