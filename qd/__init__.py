"""Quality-diversity search: grids, archives, merging and metrics. No I/O."""

from qd.archive import Archive, Elite, Insertion, merge
from qd.grid import Grid
from qd.metrics import coverage, qd_score

__all__ = ["Archive", "Elite", "Grid", "Insertion", "coverage", "merge", "qd_score"]
