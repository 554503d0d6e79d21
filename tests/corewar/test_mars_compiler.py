"""The cache of compiled code, seen from new processes."""

import os
import shutil
import subprocess
import sys

import pytest

from corewar.mars import warm_up
from tests.support.requirements import ROOT

pytestmark = pytest.mark.slow

# The real kernel takes long to compile, so the copies get a small one with the same decorator.
SMALL_KERNEL = """
from corewar.mars.compiler import entry_point
from corewar.mars.seat import SLOT_BYTES

@entry_point("i8()")
def play():
    return SLOT_BYTES
"""
# Even the first use is a cache hit, since another process does the compiling.
REPORT = (
    "import logging; logging.basicConfig(level=logging.INFO);"
    "from corewar.mars.kernel import play; print(play(), len(play.stats.cache_hits))"
)


def python(code, folder, **variables):
    environment = {**os.environ, **variables}
    if variables:
        environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def copy(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "corewar", tmp_path / "corewar", ignore=ignore)
    (tmp_path / "corewar/mars/kernel.py").write_text(SMALL_KERNEL)
    # Root may write anywhere, but nobody can make a folder where a file is in the way.
    (tmp_path / "corewar/mars/__pycache__").touch()
    return tmp_path


def test_importing_the_package_loads_no_compiler():
    code = "import sys, corewar.mars; print({'numba', 'llvmlite'} & set(sys.modules))"
    assert python(code, ROOT).stdout == "set()\n"


def test_a_second_process_loads_the_kernel_from_the_cache():
    warm_up()
    code = "from corewar.mars.kernel import play; print(len(play.stats.cache_hits))"
    assert python(code, ROOT).stdout == "1\n"


def test_a_read_only_install_caches_at_home_until_any_source_changes(copy):
    home = {"HOME": str(copy / "home"), "XDG_CACHE_HOME": str(copy / "home/.cache")}
    for expected, compiles in (("2 1\n", True), ("2 1\n", False)):
        done = python(REPORT, copy, **home)
        assert (done.stdout, "Compiling" in done.stderr) == (expected, compiles)
    with (copy / "corewar/mars/seat.py").open("a") as source:
        source.write("SLOT_BYTES = 4\n")
    assert python(REPORT, copy, **home).stdout == "4 1\n"


def test_with_nowhere_to_cache_it_runs_and_says_so(copy):
    nowhere = str(copy / "corewar/rules.py")
    done = python(REPORT, copy, HOME=nowhere, XDG_CACHE_HOME=nowhere)
    assert done.stdout == "2 0\n"
    assert "NUMBA_CACHE_DIR" in done.stderr
