"""The simulator: pMARS's results, and the fitness and measures of a candidate.

Every function is thread-safe and releases the GIL. Numba is imported at the first battle.
"""

from corewar.mars.arena import warm_up
from corewar.mars.evaluation import Evaluation, MeasurePreset, evaluate
from corewar.mars.matches import BattleResult, DuelResult, battle, duel
from corewar.mars.opponents import LOSS, TIE, WIN, Opponents

__all__ = [
    "LOSS",
    "TIE",
    "WIN",
    "BattleResult",
    "DuelResult",
    "Evaluation",
    "MeasurePreset",
    "Opponents",
    "battle",
    "duel",
    "evaluate",
    "warm_up",
]
