"""The assembler beside the real pMARS, and beside what pMARS gave for other people's warriors."""

import json
import os
import re
import shutil
import subprocess

import pytest

from corewar import RedcodeError, Rules, assemble
from corewar.assembler import Entry
from tests.corewar import redcode_sources
from tests.support.requirements import corewar_corpus, require

pytestmark = pytest.mark.slow

RULES = {
    "standard": Rules(),
    "tiny": Rules(core_size=800, cycles=8000, processes=800, length=20, distance=20),
    "nano": Rules(core_size=80, cycles=800, processes=80, length=5, distance=5),
}
SEEDS = int(os.environ.get("REDCODE_SEEDS", "150"))
LISTED = re.compile(r"^(START)? +([A-Z]{3}\.[A-Z]+) *(.) *(-?\d+), (.) *(-?\d+)", re.MULTILINE)
# pMARS's own capacities, which docs/redcode.md says that we do not share.
BEYOND_PMARS = ("Buffer overflow", "Too many errors or warnings")


@pytest.fixture(scope="module")
def pmars():
    path = shutil.which("pmars") or shutil.which("pmars", path="/usr/games")
    require(path, "pmars is not installed")
    return path


def ours(source, rules):
    try:
        warrior = assemble(source, rules, entry=Entry(rounds=0))
    except RedcodeError:
        return None
    return warrior.start, warrior.listing()


def has_half_an_operator(source):
    """For a lone `=` or `!` between numbers, pMARS computes with whatever its stack held."""
    try:
        assemble(source, Rules())
    except RedcodeError as error:
        return error.cause.endswith(("before '='", "before '!'"))
    return False


def theirs(run):
    """None also where pMARS only warns that nothing stands at the start."""
    rows = LISTED.findall(run.stdout)
    starts = [address for address, row in enumerate(rows) if row[0]]
    if run.returncode or not starts:
        return None
    return starts[0], [
        f"{operation} {a_mode}{int(a) % 8000}, {b_mode}{int(b) % 8000}"
        for _, operation, a_mode, a, b_mode, b in rows
    ]


def run_pmars(pmars, source, folder):
    path = folder / "warrior.red"
    path.write_text(source)
    return subprocess.run(
        [pmars, "-r", "0", path], capture_output=True, text=True, errors="replace", timeout=60
    )


@pytest.mark.parametrize("kind", ["arithmetic", "program", "damaged"])
def test_generated_sources_assemble_as_in_pmars(pmars, kind, tmp_path):
    accepted = 0
    for seed in range(SEEDS):
        source = getattr(redcode_sources, kind)(seed)
        run = run_pmars(pmars, source, tmp_path)
        if run.returncode < 0 or any(message in run.stderr for message in BEYOND_PMARS):
            continue
        if has_half_an_operator(source):
            continue
        expected = theirs(run)
        assert ours(source, Rules()) == expected, f"seed {seed}:\n{source}\n{run.stderr}"
        accepted += expected is not None
    assert SEEDS / 10 < accepted < SEEDS


@pytest.mark.parametrize(
    "source",
    [
        "dat 1 000, 2 < = 3",
        "dat #, 1",
        "dat 1,",
        "dat , 1",
        "mov 0, #",
        "dat WARRIORS, ROUNDS\ndat MAXCYCLES, MAXPROCESSES",
        "dat READLIMIT",
        "dat s, W\ndat q, r",
        "CORESIZE equ 8000\ndat 1",
        "dat 4294967296*4294967296+5, 9223372036854775807%1000",
        "dat -7/2, -7%2\ndat 7/-2, 7%-2",
        "dat a=b=3, a+B",
        "dat 1+2*3==7",
        ";assert 1+2*3==8\ndat 1",
        ";assert later\nlater dat 1",
        "x equ 1\n;assert 0\ndat 1",
        "dat 1 ;assert 0",
        "dat 1 ; runs on \\\ndat 2\ndat 3",
        "a1 a2 a3 a4 a5 a6 a7 dat a1",
        "a1 a2 a3 a4 a5 a6 a7 a8 dat a1",
        "top : dat 1",
        "one\ntwo equ 3\ndat one, two",
        "dat last\nlast end",
        "dat last\nlast",
        "equ 5\ndat 1",
        "top dat 1\naim equ top+5\naim dat aim",
        "dat 1\nop equ mov\ntop dat 2\nself op top, self",
        "both equ #1, <2\nmov both",
        "mov both\nboth equ .x #1, <2",
        "here equ CURLINE\ndat 0\ndat here",
        "dat here\nhere equ CURLINE",
        "i for 2\nmov.i#i, i\nrof",
        "i for 3\nv&i equ 7\ndat v&i\nrof\ndat v02",
        "i for 2\ndat i&i\nrof",
        "i for 2\nsame dat i\nrof",
        "for 3\ndat 1",
        "for 3\ndat 1\nend\nrof",
        "for 0\nx: for 2\nrof\ndat 1\nrof\ndat 2",
        "for 0\nwords for ever\nrof\ndat 1\nrof\ndat 2",
        "for n\ndat 1\nrof\nn equ 2\ndat 2",
        "for many\ndat 1\nrof\nmany equ 2",
        "dat 1\nrof",
        "skip equ for 0\nskip\ndat 1\nrof\ndat 2",
        "stop equ rof\nfor 2\ndat 1\nstop\ndat 2",
        "define equ step equ 4\ndefine\ndat step",
        "nothing equ\nnothing dat 1 nothing",
        "org 1\norg 2\ndat 0\ndat 1\ndat 2\nend 1",
        "org 0\ndat 0\ndat 1\nend 1",
        "org\ndat 0",
        "org #0\ndat 0",
        "dat 1\nend.",
        "; redcode\ndat 1\n;redcode94\ndat 2",
        "dat 1\n  ;REDCODE-x\ndat 2\n;redcode\ndat 3",
        "for MAXLENGTH\ndat 1\nrof",
        "for MAXLENGTH+1\ndat 1\nrof",
    ],
)
def test_corners_of_the_language_are_as_in_pmars(pmars, source, tmp_path):
    assert ours(source, Rules()) == theirs(run_pmars(pmars, source + "\n", tmp_path))


def test_the_corpus_assembles_as_recorded():
    corpus = corewar_corpus()
    lines = (corpus / "expected" / "assembly.jsonl").read_text().splitlines()
    assert lines
    for case in map(json.loads, lines):
        expected = None if case.get("rejected") else (case["start"], case["code"])
        source = (corpus / case["file"]).read_bytes()
        assert ours(source, RULES[case["rules"]]) == expected, case["file"]
