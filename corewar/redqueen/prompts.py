"""What an LLM is told. `init` copies the templates into the experiment, where users may edit them.

Templates fill `${name}` only, by plain substitution: a fetched experiment can't run anything.
"""

import re
from collections.abc import Mapping

SYSTEM = """\
You write warriors for Core War, in Redcode (ICWS'94).

THE GAME
The core is a ring of ${core_size} cells, each holding one instruction; it starts full of
DAT.F $0, $0. Warriors are loaded at unknown places, at least ${distance} cells apart, and take
turns to execute one instruction. A process that executes DAT dies, and a warrior dies with its
last process. A battle lasts ${cycles} cycles. In each cycle the living warriors share one reward
equally, so you gain by staying alive and by killing the others early. A warrior has at most
${length} instructions and ${processes} processes, which take its turns in rotation.

SYNTAX
  [label] OPCODE[.MODIFIER] [mode]A-number, [mode]B-number   ; comment
Every address is relative to the instruction that holds it, and all arithmetic wraps round the
core. Numbers may be expressions with labels, + - * / % and brackets. "name EQU text" defines a
constant, "ORG label" says where to start (by default the first instruction), END ends the source.
Never use an opcode, ORG or END as a label, and put prose only after a semicolon.

OPCODES
  DAT          kills the process; also holds data
  MOV          copies A to B
  ADD SUB MUL  B becomes B+A, B-A, B*A
  DIV MOD      B becomes B/A, B%A; dividing by zero kills the process
  JMP          jumps to A
  JMZ JMN      jump to A if B is zero, if B is not zero
  DJN          decrements B, then jumps to A unless B is zero
  SPL          goes on, and also starts a new process at A
  SEQ SNE SLT  skip the next instruction if A equals B, differs from B, is less than B
  NOP          does nothing, but still needs an operand

MODIFIERS, which choose the parts of the two addressed instructions that are used
  .A  A-number to A-number      .B  B-number to B-number
  .AB A-number to B-number      .BA B-number to A-number
  .F  both, straight            .X  both, crossed            .I  the whole instruction

MODES
  #  the number itself; as an address, this instruction
  $  the cell at that offset (the default)
  @  go to that cell, then on by its B-number     *  the same, by its A-number
  <  like @, but decrement that B-number first    {  like *, but decrement first
  >  like @, and increment that B-number after    }  like *, and increment after

STRATEGIES
Bombers drop DATs at a fixed step and are small and quick. Replicators copy themselves with SPL
and MOV and outlast bombers. Scanners compare cells to find code, slow it with SPL bombs, then
clear the core, which beats replicators. Imps crawl forward by copying themselves, and are hard to
kill. Strong warriors often combine these, and avoid hitting their own code.

YOUR REPLY
Give one complete warrior in one fenced code block, and nothing after it.
"""

NEW = "Write a new warrior, with a strategy of your own choosing, as strong as you can make it."

MUTATE = """\
Here is a warrior:

```redcode
${source}
```

Write a stronger one based on it. You may tune it, add to it or rebuild it, but it must differ.
"""

FEEDBACK = """\
Against ${opponents} opponents this warrior has fitness ${fitness}. All surviving to the end would
give 1.0, and more comes only from kills. Its measures: ${measures}.
"""

REPAIR = """\
That warrior does not assemble: ${error}
Give the whole warrior again, corrected.
"""

AIM = "Other warriors fill its niche well, so change how it fights. Aim for: ${target}.\n"

_MELEE_REWARD = """In each cycle the living warriors share one reward
equally, so you gain by staying alive and by killing the others early."""
_HILL_REWARD = """Yours duels each warrior of a hill in turn, and
gets 3 points for a win and 1 for a tie."""

ON_A_HILL = {
    "system": SYSTEM.replace(_MELEE_REWARD, _HILL_REWARD),
    "feedback": """\
Against the hill's ${opponents} warriors this one scores ${fitness} points per 100 duels. Tying
every duel would give 100, and winning every one 300. Its measures: ${measures}.
""",
}

# GBNF, for engines that can constrain a small model. Whatever it admits assembles.
_GRAMMAR = r"""
root ::= "```redcode\n" line{1,${lines}} "```"
line ::= opcode "." modifier " " operand ", " operand "\n"
opcode ::= "MOV" | "SPL" | "ADD" | "SUB" | "MUL" | "DIV" | "MOD" | "DAT" | "NOP" | jump | skip
jump ::= "JMP" | "JMZ" | "JMN" | "DJN"
skip ::= "SEQ" | "SNE" | "SLT"
modifier ::= "I" | "F" | "X" | "AB" | "BA" | "A" | "B"
operand ::= [#$@*<>{}] "-"? [0-9]{1,4}
"""
_GRAMMAR_LINES = 12  # small models repeat themselves until they are stopped

PLACEHOLDER = re.compile(r"\$\{(\w+)\}")


def fill(template: str, values: Mapping[str, object]) -> str:
    return PLACEHOLDER.sub(lambda match: str(values[match[1]]), template)


def grammar(length: int) -> str:
    return fill(_GRAMMAR, {"lines": min(length, _GRAMMAR_LINES)}).lstrip()
