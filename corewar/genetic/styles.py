"""Styles: priors over the parts of a single instruction, the kinds of edit and the aims.

Each part is drawn on its own, except that jumps have their own modes. So a style holds no warrior,
no idiom, and not even one whole instruction.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from types import MappingProxyType

from corewar.warrior import MODE_SYMBOLS, Mode, Modifier, Opcode


class Aim(Enum):
    """What one call searches for."""

    SPREAD = auto()  # to copy itself, and fill the core with processes
    BOMB = auto()  # to reach all of the core soon; duels pick among the best
    FIGHT = auto()  # to win duels, by any means
    WANDER = auto()  # nothing: one plain mutation, which may fill a cell that no search would


class Edit(Enum):
    OPCODE = auto()
    MODIFIER = auto()
    MODE = auto()
    NUMBER = auto()
    OPERAND = auto()
    TUNE = auto()
    REPLACE = auto()
    INSERT = auto()
    DELETE = auto()
    DUPLICATE = auto()
    SWAP = auto()
    CROSSOVER = auto()
    START = auto()


@dataclass(frozen=True)
class Style:
    """Each tuple is an urn: a value is in it as many times as its weight."""

    opcodes: tuple[Opcode, ...]
    modifiers: tuple[Modifier, ...]
    modes: tuple[Mode, ...]
    jump_modes: tuple[Mode, ...]  # of SPL and JMP, and of the other jumps' targets
    edits: tuple[Edit, ...]
    aims: tuple[Aim, ...]
    near: float  # the share of numbers that point at a neighbouring instruction
    lengths: tuple[int, int]  # the least and most instructions of a warrior made from nothing


def _style(
    *,
    opcodes: Mapping[str, int],
    modes: Mapping[str, int],
    jump_modes: Mapping[str, int],
    edits: Mapping[str, int],
    aims: Mapping[str, int],
    whole: int,
    near: float,
    lengths: tuple[int, int],
) -> Style:
    """What is not named has weight 1. `whole` is the weight of the .I modifier."""
    # Each scored battle has fresh P-space, so nothing could reward its use.
    usable = [opcode for opcode in Opcode if opcode not in (Opcode.LDP, Opcode.STP)]
    return Style(
        tuple(each for each in usable for _ in range(opcodes.get(each.name, 1))),
        tuple(each for each in Modifier for _ in range(whole if each is Modifier.I else 1)),
        tuple(each for each in Mode for _ in range(modes.get(MODE_SYMBOLS[each], 1))),
        tuple(each for each in Mode for _ in range(jump_modes.get(MODE_SYMBOLS[each], 1))),
        tuple(each for each in Edit for _ in range(edits.get(each.name, 1))),
        tuple(each for each in Aim for _ in range(aims.get(each.name, 1))),
        near,
        lengths,
    )


DEFAULT_STYLE = "balanced"

STYLES: Mapping[str, Style] = MappingProxyType(
    {
        # All kinds of code and of edit.
        "balanced": _style(
            opcodes={"MOV": 30, "SPL": 22, "DJN": 6, "JMP": 4, "ADD": 4, "DAT": 3, "JMZ": 2},
            modes={">": 3, "}": 3, "<": 2, "{": 2, "$": 2},
            jump_modes={"$": 8, "@": 3},
            edits={
                "NUMBER": 3,
                "TUNE": 3,
                "MODE": 3,
                "OPERAND": 3,
                "INSERT": 3,
                "DELETE": 2,
                "CROSSOVER": 2,
            },
            aims={"SPREAD": 5, "WANDER": 2},
            whole=14,
            near=0.6,
            lengths=(3, 8),
        ),
        # Splits and copies through moving pointers; grows by duplication.
        "replicator": _style(
            opcodes={"MOV": 70, "SPL": 70, "DJN": 6, "JMP": 4, "JMZ": 3},
            modes={">": 5, "}": 5, "<": 2, "{": 2, "$": 2},
            jump_modes={"$": 10, "@": 4},
            edits={
                "NUMBER": 3,
                "TUNE": 3,
                "MODE": 2,
                "OPERAND": 3,
                "INSERT": 4,
                "DUPLICATE": 4,
                "DELETE": 2,
            },
            aims={"SPREAD": 12, "BOMB": 0, "FIGHT": 0, "WANDER": 2},
            whole=40,
            near=0.7,
            lengths=(4, 8),
        ),
        # Short loops of moves and arithmetic; tunes its constants.
        "bomber": _style(
            opcodes={"MOV": 36, "SPL": 14, "ADD": 10, "SUB": 4, "DJN": 12, "JMP": 8, "DAT": 6},
            modes={"$": 3, "#": 2, "@": 2, "<": 2, ">": 2},
            jump_modes={"$": 8, "#": 4},
            edits={"NUMBER": 4, "TUNE": 7, "MODE": 3, "OPERAND": 3, "INSERT": 2, "DELETE": 3},
            aims={"SPREAD": 0, "BOMB": 3, "WANDER": 2},
            whole=10,
            near=0.6,
            lengths=(3, 6),
        ),
        # Comparisons and conditional jumps; borrows blocks from other warriors.
        "scanner": _style(
            opcodes={
                "MOV": 26,
                "SPL": 12,
                "ADD": 8,
                "JMP": 6,
                "DAT": 4,
                "JMZ": 12,
                "JMN": 4,
                "DJN": 8,
                "SEQ": 4,
                "SNE": 4,
            },
            modes={"$": 4, "#": 2, "@": 2, ">": 2},
            jump_modes={"$": 12, "#": 2},
            edits={
                "NUMBER": 3,
                "TUNE": 3,
                "MODE": 3,
                "OPERAND": 3,
                "INSERT": 3,
                "DELETE": 2,
                "CROSSOVER": 5,
            },
            aims={"SPREAD": 0, "FIGHT": 3, "WANDER": 2},
            whole=8,
            near=0.65,
            lengths=(4, 9),
        ),
    }
)
