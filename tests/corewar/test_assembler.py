"""The language, its errors and its limits. test_assembler_pmars.py compares with pMARS itself."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corewar import RedcodeError, Rules, Warrior, assemble
from corewar.assembler import Entry, limits
from corewar.warrior import Instruction, Mode, Modifier, Opcode
from tests.corewar import redcode_sources
from tests.support.requirements import ROOT

RULES = Rules()


def listing(source, **options):
    return assemble(source, RULES, **options).listing()


def refusal(source):
    with pytest.raises(RedcodeError) as caught:
        assemble(source, RULES)
    return caught.value


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("mov 0, 1", "MOV.I $0, $1"),
        ("mov #0, 1", "MOV.AB #0, $1"),
        ("mov 0, #1", "MOV.B $0, #1"),
        ("add @1, <2", "ADD.F @1, <2"),
        ("slt 1, 2", "SLT.B $1, $2"),
        ("stp #1, #2", "STP.AB #1, #2"),
        ("djn #1, {2", "DJN.B #1, {2"),
        ("nop }1", "NOP.F }1, $0"),
        ("dat <-1", "DAT.F #0, <7999"),
        ("Jmp.x *2*3", "JMP.X *6, $0"),
    ],
)
def test_defaults_are_filled_in(source, expected):
    assert listing(source) == [expected]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("2+3*4", 14),
        ("(2+3)*4", 20),
        ("10-4-3", 3),
        ("-7/2", -3),
        ("-7%2", -1),
        ("!0 + !5", 1),
        ("1<2 && 2>=3 || 4!=5", 1),
        ("(x=6)*X", 36),
        ("CORESIZE+PSPACESIZE", 500),
        ("100-(2*3)+4", 98),
        ("100-2*3+4", 90),
    ],
)
def test_expressions(expression, value):
    assert assemble(f"dat {expression}", RULES).code[0].b == value % 8000


def test_labels_are_relative_and_an_equ_is_text():
    source = "sum equ 1+2\ntop: dat sum*2, later\nlater\n jmp top, CURLINE"
    assert listing(source) == ["DAT.F $5, $1", "JMP.B $7999, $1"]


def test_for_blocks_nest_and_join_their_counters_to_names():
    source = "first i for 2\nj for i\nc&i&j dat first, c0202\nrof\nrof"
    assert listing(source) == ["DAT.F $0, $2", "DAT.F $7999, $1", "DAT.F $7998, $0"]


def test_an_equ_of_several_lines_is_a_macro():
    source = "pair equ spl 1\n equ mov 0,\npair 7\npair 8"
    assert listing(source) == ["SPL.B $1, $0", "MOV.I $0, $7", "SPL.B $1, $0", "MOV.I $0, $8"]


def test_header_start_and_pin():
    warrior = assemble(
        "To: all\n\n;redcode\n;name  Two; of us \n;AUTHOR Me\npin 8001\ndat 0\ngo jmp 0\nend go\n?",
        RULES,
    )
    assert (warrior.name, warrior.author, warrior.start, warrior.pin) == (
        "Two; of us",
        "Me",
        1,
        8001,
    )


def test_a_source_sees_its_entry():
    source = "dat WARRIORS, ROUNDS\ndat s, w"
    assert listing(source) == ["DAT.F $1, $1", "DAT.F $1, $1"]
    assert listing(source, entry=Entry(3, 250, seat=1)) == ["DAT.F $3, $250", "DAT.F $0, $0"]


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("top dat 1\ntop dat 2", 2, "'top' is already defined"),
        ("dat 1\nequ 4", 2, "no name"),
        ("dat 1\n;assert CORESIZE=8000", 2, "ignored"),
        ("gap equ 1\n;assert 0\ndat 1", 2, "just after an EQU"),
        ("for 3\ndat 1", 1, "no ROF"),
    ],
)
def test_what_pmars_passes_over_is_told(source, line, words):
    warnings = []
    assert listing(source, warn=warnings.append) == ["DAT.F #0, $1"]
    (warning,) = warnings
    assert warning.line == line
    assert words in warning.cause


@pytest.mark.parametrize(
    "source",
    [
        "dat 1 ;" + " long" * 1000,
        "dat " + "0+" * 300 + "1",
        "op equ dat.f\nop #0, 1",
        "dat 1\n" + "equ 1\n" * 12,
    ],
)
def test_the_capacities_of_pmars_are_not_ours(source):
    assert listing(source) == ["DAT.F #0, $1"]


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("; note\n\nmov 0, nowhere", 3, "'nowhere' is not a label"),
        ("Top dat 0\njmp top", 2, "there is 'Top'"),
        ("dat 1\nmvo 0, 1", 2, "expected an opcode, but found 'mvo 0, 1'"),
        ("mov.q 0, 1", 1, "'.q' is no modifier"),
        ("mov 0 1", 1, "two operands"),
        ("mov 0, 1, 2", 1, "at most two"),
        ("nop", 1, "lacks an operand"),
        ("dat (1", 1, "not closed"),
        ("dat 1)", 1, "closes nothing"),
        ("dat 1+", 1, "expected a number"),
        ("dat 1/(2-2)", 1, "division by zero"),
        ("dat 1+2*3==7", 1, "needs brackets"),
        ('DAT #len("ab"), #0', 1, "syntax error"),
        ("DAT #__import__('os').getpid(), #0", 1, "syntax error"),
        ("dat \u0663", 1, "syntax error"),
        ("jmp 0, end\nend dat 0", 1, "reserved word"),
        ("end dat 0", 1, "reserved word"),
        ("step equ 4\nstep dat 0", 2, "already an EQU"),
        ("two equ 1\nequ 2\ndat two", 3, "several lines"),
        ("dat a&b", 1, "FOR counter"),
        ("dat 0\nrof", 2, "closes no FOR"),
        ("for 2\ndat 0\ndat 1/0\nrof", 3, "division by zero"),
        ("mov 0, \\\n 1\nmov 0, \\\n ?", 3, "syntax error"),
        (";assert CORESIZE == 800\ndat 0", 1, "'CORESIZE == 800', which is false"),
        ("dat 0\norg 1", 2, "outside the instructions"),
        ("dat 0\n" * 101, 101, "100 instructions"),
    ],
)
def test_an_error_gives_line_and_cause(source, line, words):
    error = refusal(source)
    assert error.line == line
    assert str(error).startswith(f"line {line}: ")
    assert words in error.cause


@pytest.mark.parametrize(
    "source",
    [
        "",
        b"",
        " \n\t\n",
        ";redcode\n;name Nothing\nend",
        "Sorry",
        "I cannot help with that request.",
        "There is nothing to add",
        "Just add a little more",
        "In the end",
        "Wait for it",
        "Here is an imp:\n```\nmov 0, 1\n```",
        "This one copies itself one cell ahead at every step\nmov 0, 1",
        '{"code": "mov 0, 1"}',
    ],
)
def test_prose_is_no_warrior(source):
    assert refusal(source).cause


def doubling(first, pattern):
    rungs = (f"e{n} equ " + pattern.replace("e?", f"e{n - 1}") for n in range(1, 30))
    return "\n".join([f"e0 equ {first}", *rungs, ""])


CHAIN = "".join(f"e{n} equ e{n + 1}\n" for n in range(2000))
TOO_COSTLY = {
    "recursive EQU": ("one equ two\ntwo equ one+1\ndat one", "refers to itself"),
    "recursive EQU below": ("dat one\none equ one", "refers to itself"),
    "recursive macro": ("one equ one\none", "refers to itself"),
    "chain of EQUs": (CHAIN + "dat e0", "limit of 32"),
    "chain of EQUs below": ("dat e0\n" + CHAIN, "limit of 32"),
    "chain of macros": (CHAIN + "e0", "limit of 32"),
    "doubling EQUs": (doubling("1", "e?+e?") + "dat e29", "limit of 1000"),
    "doubling EQUs below": ("dat e29\n" + doubling("1", "e?+e?"), "limit of 1000"),
    "doubling empty EQUs": (doubling("", "e?\nequ e?") + "e29", "limit of 500,000"),
    "huge FOR": ("for 1000000000000\nrof", "limit of 65,535"),
    "nested FORs": ("for 60000\n" * 4 + "rof\n" * 4, "limit of 500,000"),
    "deep FORs": ("for 1\n" * 5000, "limit of 32"),
    "endless ORGs": ("for 60000\n" * 2 + "org 0\nrof\nrof", "limit of 500,000"),
    "deep brackets": ("dat " + "(" * 400 + "1" + ")" * 400, "limit of 32"),
    "deeper brackets": ("dat " + "(" * 100_000, "limit of 1000"),
    "deep assignments": ("dat " + "a=" * 400 + "1", "limit of 32"),
    "large number": (f"dat {2**63}", "limit of 2^63"),
    "giant number": ("dat " + "9" * 100_000, "limit of 1000"),
    "megabyte line": ("dat 1" + " " * 2**20, "limit of 256 KiB"),
    "megabytes of lines": (b"\n" * 2**23, "limit of 256 KiB"),
}


@pytest.mark.parametrize("name", TOO_COSTLY)
def test_a_costly_source_is_refused_at_a_stated_limit(name):
    source, words = TOO_COSTLY[name]
    assert words in refusal(source).cause


def test_the_deepest_expressions_within_the_limits_are_evaluated():
    depth = limits.MAX_NESTING
    assert listing("dat " + "(" * depth + "1" + ")" * depth) == ["DAT.F #0, $1"]
    assert listing("dat " + "-" * 990 + "1") == ["DAT.F #0, $1"]
    assert listing("dat 0" + "+1*1" * 248) == ["DAT.F #0, $248"]
    assert listing("dat " + "0||1&&0<0+1*(" * depth + "1" + ")" * depth) == ["DAT.F #0, $1"]


def test_a_source_cannot_speak_to_the_terminal():
    hostile = "\x1b]0;title\x07\x9b2J\u202e"
    warrior = assemble(f";name {hostile}{'x' * 500}\n;author {hostile}\ndat 0", RULES)
    message = str(refusal(f"dat {hostile * 50}"))
    assert all(text.isprintable() for text in (warrior.name, warrior.author, message))
    assert "\\x1b" in message
    assert max(len(warrior.name), len(message)) < 250


numbers = st.integers(0, RULES.core_size - 1)
modes = st.sampled_from(Mode)
instructions = st.builds(
    Instruction, st.sampled_from(Opcode), st.sampled_from(Modifier), modes, numbers, modes, numbers
)


@given(st.lists(instructions, min_size=1, max_size=8), st.integers(0, 7))
def test_a_warrior_survives_being_written_out(code, start):
    warrior = Warrior(tuple(code), start % len(code))
    assert assemble(warrior.to_redcode(RULES), RULES) == warrior


def check_warrior_or_safe_error(source):
    try:
        warrior = assemble(source, RULES)
    except RedcodeError as error:
        assert str(error).isprintable()
        assert len(str(error)) < 1000
    else:
        assert Warrior.from_bytes(warrior.to_bytes(), RULES) == warrior


@given(st.binary() | st.text() | st.text().map("dat ".__add__))
def test_any_input_gives_a_warrior_or_a_safe_error(source):
    check_warrior_or_safe_error(source)


def test_mangled_programs_give_a_warrior_or_a_safe_error():
    for seed in range(1000):
        rng = random.Random(seed)
        content = bytearray(redcode_sources.damaged(seed).encode())
        for _ in range(rng.randint(0, 3)):
            at, origin = rng.randrange(len(content)), rng.randrange(len(content))
            content[at : at + 1] = rng.choice([rng.randbytes(1), content[origin : origin + 20]])
        check_warrior_or_safe_error(bytes(content))


def test_assemblies_share_no_state():
    source = "for 50\ndat q=q+1\nrof"
    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(lambda _: assemble(source, RULES), range(20)))
    assert [warrior.code[-1].b for warrior in results] == [50]


def test_the_manuals_examples_assemble():
    manual = (ROOT / "docs" / "redcode.md").read_text()
    examples = re.findall(r"```redcode\n(.*?)```", manual, re.DOTALL)
    assert examples
    for example in examples:
        warnings = []
        assert assemble(example, RULES, warn=warnings.append).code
        assert not warnings
