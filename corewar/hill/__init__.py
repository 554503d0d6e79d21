"""The search for champions of real hills: their score, grids and genetic operator."""

from corewar.hill.breeder import HillBreeder
from corewar.hill.measures import AXES, measure
from corewar.hill.presets import PRESETS, HillPreset
from corewar.hill.scoring import Hill

__all__ = ["AXES", "PRESETS", "Hill", "HillBreeder", "HillPreset", "measure"]
