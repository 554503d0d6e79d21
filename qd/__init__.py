"""Quality-diversity search: grids, archives, merging and metrics. No I/O."""

from qd.archive import Archive, Elite, Insertion, coverage, merge, qd_score
from qd.grid import Grid

__all__ = ["Archive", "Elite", "Grid", "Insertion", "coverage", "merge", "qd_score"]
