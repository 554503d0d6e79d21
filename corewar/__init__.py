"""Core War: a Redcode assembler and a simulator that agree with pMARS."""

from corewar.assembler import RedcodeError, assemble
from corewar.mars import duel
from corewar.rules import Rules
from corewar.warrior import Warrior

__all__ = ["RedcodeError", "Rules", "Warrior", "assemble", "duel"]
