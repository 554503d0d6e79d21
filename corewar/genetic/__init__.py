"""Evolution of Redcode with no language model."""

from corewar.genetic.breeder import Breeder
from corewar.genetic.styles import DEFAULT_STYLE, STYLES

__all__ = ["DEFAULT_STYLE", "STYLES", "Breeder"]
