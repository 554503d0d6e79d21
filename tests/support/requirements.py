"""Things that a test needs from outside: absent, they skip it for a user and fail it in CI."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def require(present, reason):
    if present:
        return
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def require_program(name):
    path = shutil.which(name)
    require(path, f"{name} is not on PATH")
    return path


def require_module(name):
    require(importlib.util.find_spec(name), f"the Python package {name} is not installed")


def corewar_corpus():
    """Other people's warriors and pMARS's results for them, which we may not distribute."""
    folder = Path(os.environ.get("COREWAR_CORPUS", ROOT.parent / "shared" / "corewar"))
    require(folder.is_dir(), "no Core War corpus; set COREWAR_CORPUS to its folder")
    return folder
