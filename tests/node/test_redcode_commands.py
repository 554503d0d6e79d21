"""assemble, battle and score, as real processes."""

import json
import os
from functools import partial

import pytest

from corewar import Rules, assemble, duel
from tests.support.nodes import acdc_node
from tests.support.requirements import ROOT, corewar_corpus

pytestmark = pytest.mark.slow

FILES = {
    "runner.red": ";name Runner\n;author Us\npin 7\ndat 0\ngo mov 0, 1\nend go",
    "bomber.red": "add #4, 3\nmov 2, @2\njmp -2\ndat 0",
    "sitter.red": "jmp 0",
    "corpse.red": "dat 0",
    "rules.red": "dat CORESIZE-1, MAXCYCLES\ndat MAXPROCESSES, MAXLENGTH\ndat MINDISTANCE",
    "picky.red": ";assert WARRIORS == 2 && ROUNDS == 5\njmp 0",
    "twice.red": "top jmp 0\nfor 3\ntop dat 0\nrof",
    "broken.red": "jmp 0\njmp [red]\x1b[2J",
    "set/sitter.red": "jmp 0",
    "set/CORPSE.RED": "dat 0",
    "set/broken.red": "jmp nowhere",
}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "set").mkdir()
    for name, source in FILES.items():
        (tmp_path / name).write_text(source)
    return partial(acdc_node, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(ROOT)})


def test_assemble_prints_a_source_and_warns_once(run):
    result = run("assemble", "runner.red", "twice.red")
    warrior = assemble(result.stdout, Rules())
    assert warrior == assemble(FILES["runner.red"], Rules())
    assert (warrior.name, warrior.author, warrior.pin) == ("Runner", "Us", 7)
    assert ";name twice" in result.stdout
    assert result.stderr.count("twice.red:3: 'top' is already defined") == 1


def test_assemble_json_has_a_line_for_each_file_good_or_bad(run):
    result = run("assemble", "broken.red", "./runner.red", "absent.red", "--json", status=2)
    broken, runner, absent = map(json.loads, result.stdout.splitlines())
    assert runner == {"file": "./runner.red", "start": 1, "code": ["DAT.F #0, $0", "MOV.I $0, $1"]}
    assert set(broken) == set(absent) == {"file", "error"}
    assert broken["error"].startswith("broken.red:2: ")
    assert "No such file" in absent["error"]


def test_assemble_tells_of_a_bad_file_and_goes_on(run):
    result = run("assemble", "broken.red", "sitter.red", status=2)
    assert "JMP.B $0, $0" in result.stdout
    assert result.stderr.startswith("broken.red:2: ")
    assert "\x1b" not in result.stderr


@pytest.mark.parametrize(("more", "distance"), [([], 5), (["-d", 9], 9)])
def test_the_rules_are_set_with_pmars_letters(run, more, distance):
    result = run("assemble", "-s", 80, "-c70", "-p", 60, "-l", 5, *more, "rules.red", "--json")
    code = json.loads(result.stdout)["code"]
    assert code == ["DAT.F $79, $70", "DAT.F $60, $5", f"DAT.F #0, ${distance}"]


def test_a_duel_in_pmars_words(run):
    assert run("battle", "runner.red", "corpse.red", "-r", 3).stdout.splitlines() == [
        "Runner by Us scores 9",
        "corpse by Anonymous scores 0",
        "Results: 3 0 0",
    ]


def test_a_random_duel_gives_the_position_that_repeats_it(run):
    result = json.loads(run("battle", "bomber.red", "sitter.red", "-r", 40, "--json").stdout)
    warriors = [assemble(FILES[name], Rules()) for name in ("bomber.red", "sitter.red")]
    again = duel(*warriors, Rules(), rounds=40, position=result["position"])
    assert (result["wins"], result["ties"]) == (list(again.wins), again.ties)


def test_koth_output_is_what_pmars_recorded(run):
    corpus = corewar_corpus()
    cases = map(json.loads, (corpus / "expected" / "duels.jsonl").read_text().splitlines())
    case = next(c for c in cases if c["rules"] == "tiny" and len({0, *c["wins"], c["ties"]}) == 4)
    rules = ["-s", 800, "-c", 8000, "-p", 800, "-l", 20]
    files = [corpus / name for name in case["files"]]
    result = run("battle", "-kr", case["rounds"], "-F", case["position"], *rules, *files)
    assert result.stdout == "".join(f"{wins} {case['ties']}\n" for wins in case["wins"])


def test_three_warriors_in_each_format(run):
    battle = ["battle", "sitter.red", "corpse.red", "sitter.red", "-r", 2, "-F", 4000]
    assert run(*battle, "-k").stdout == "8 0 2 0 0\n0 0 0 0 2\n8 0 2 0 0\n"
    assert run(*battle).stdout.startswith("sitter by Anonymous scores 8\n  Results: 0 2 0 0\n")
    assert json.loads(run(*battle, "--json").stdout) == {
        "wins": [0, 0, 0],
        "scores": [8, 0, 8],
        "survived": [[0, 2, 0], [0, 0, 0], [0, 2, 0]],
        "losses": [0, 2, 0],
        "position": 4000,
    }


def test_a_warrior_is_assembled_for_its_battle(run):
    assert run("battle", "picky.red", "corpse.red", "-r", 5, "-k").stdout == "5 0\n0 0\n"


def test_score_names_a_bad_file_and_goes_on(run):
    result = run("score", "sitter.red", "--against", "set", "--json")
    assert json.loads(result.stdout) == {
        "generality": 1,
        "beaten": 0.5,
        "score": 200,
        "opponents": 2,
        "file": "sitter.red",
        "left_out": ["set/broken.red"],
    }
    assert "set/broken.red:1: 'nowhere'" in result.stderr


def test_score_takes_several_warriors_and_subfolders_and_lists_each_result(run, tmp_path):
    (tmp_path / "set" / "more").mkdir()
    (tmp_path / "set" / "more" / "late.red").write_text("nop 0\ndat 0")
    printed = run("score", "sitter.red", "set/more", "--against", "set", "--each", "--json").stdout
    sitter, late = map(json.loads, printed.splitlines())
    assert (sitter["opponents"], late["file"]) == (3, "set/more/late.red")
    assert [
        (each["file"], each["wins"], each["ties"], each["score"]) for each in sitter["results"]
    ] == [
        ("set/CORPSE.RED", 20, 0, 300),
        ("set/more/late.red", 20, 0, 300),
        ("set/sitter.red", 0, 20, 100),
    ]
    worst = run("score", "sitter.red", "--against", "set", "--each").stdout.splitlines()[5]
    assert worst.split() == ["100.0", "0", "20", "0", "sitter"]


def test_score_in_words(run):
    lines = run("score", "picky.red", "--against", "set", "-r", 5).stdout.splitlines()
    assert lines[0] == "picky against 2 opponents, 5 rounds each"
    assert [line.split()[1] for line in lines[1:]] == ["1.000", "0.500", "200.0"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("battle sitter.red", "two files"),
        ("battle sitter.red broken.red", "broken.red:2: "),
        ("battle sitter.red sitter.red -F 50", "minimum distance"),
        ("battle sitter.red sitter.red -s 80", "twice distance"),
        ("battle sitter.red sitter.red sitter.red -s 250", "do not fit"),
        ("battle sitter.red sitter.red -k --json", "one of them"),
        ("score sitter.red --against absent", "absent: cannot list the folder"),
        ("score sitter.red --against set -r 9999999", "rounds is 9999999"),
    ],
)
def test_a_mistake_gets_a_short_message(run, command, words):
    result = run(*command.split(), status=2)
    assert words in result.stderr
    assert not result.stdout
    assert len(result.stderr.splitlines()) <= 2


def test_battle_html_writes_a_replay_beside_the_same_result(run, tmp_path):
    fight = ["battle", "bomber.red", "sitter.red", "-r", 12, "-F", 4003, "--json"]
    assert run(*fight, "--html", "new/out.html").stdout == run(*fight).stdout
    page = (tmp_path / "new/out.html").read_text(encoding="utf-8")
    assert "bomber against sitter" in page
    assert page.count('"film":') == 10
    assert len(page) < 500_000


def test_battle_html_never_overwrites_a_warrior(run, tmp_path):
    result = run("battle", "--html", "runner.red", "bomber.red", "sitter.red", status=2)
    assert "runner.red" in result.stderr
    assert (tmp_path / "runner.red").read_text() == FILES["runner.red"]
