import os
import re
import runpy
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.ports import reserved_port

# Several threads per process are slower than one when tests run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# These start node processes, load weights, or make namespaces or containers.
SLOW_FIXTURES = {"start_node", "tiny", "sandbox", "podman", "after_the_readme"}


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_ignore_collect(collection_path, config):
    """A module that is slow throughout may take seconds just to import, as torch does."""
    if config.option.markexpr == "not slow" and collection_path.match("test_*.py"):
        source = collection_path.read_text(encoding="utf-8")
        if re.search(r"^pytestmark = .*\bpytest\.mark\.slow\b", source, re.MULTILINE):
            return True
    return None


@pytest.fixture(scope="session")
def anyio_backend():
    return "trio"


@pytest.fixture
def port():
    """A loopback port that refuses connections until the test has something listen on it."""
    with reserved_port() as number:
        yield number


@pytest.fixture
def start_node(tmp_path):
    """`start_node(name, *arguments)` runs `acdc-node join` in tmp_path/name."""
    from tests.support.nodes import nodes_in

    with nodes_in(tmp_path) as start:
        yield start


@pytest.fixture
def toy(monkeypatch):
    """Registers the toy domain, here and in every process that the test starts."""
    from node.domains.registry import DOMAINS

    site = Path(__file__).parent / "support" / "with_toy"
    paths = [site, site.parents[2], *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, paths)))
    monkeypatch.setitem(DOMAINS, "toy", None)  # so that it is taken out afterwards
    runpy.run_path(site / "sitecustomize.py")
