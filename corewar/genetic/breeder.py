"""The `genetic` operator."""

from collections.abc import Sequence
from random import Random

from corewar.genetic.styles import STYLES
from corewar.genetic.variation import Variation
from corewar.rules import Rules
from corewar.warrior import Warrior


class Breeder:
    """Each method is a pure function of its arguments, and safe to call from several threads."""

    def __init__(self, style_name: str, rules: Rules) -> None:
        """Raises ValueError for a style that does not exist."""
        if style_name not in STYLES:
            raise ValueError(f"no genetic style is named {style_name!r}; use {', '.join(STYLES)}")
        self._style = STYLES[style_name]
        self._rules = rules

    def breed(
        self,
        seed: int,
        parent: Warrior | None,
        mates: Sequence[Warrior],
        opponents: Sequence[Warrior],
    ) -> Warrior:
        """A candidate that descends from `parent`, or from random code if there is none."""
        variation = Variation(self._style, self._rules, Random(seed))
        if parent is None:
            return variation.create()
        return variation.mutate(parent, [*mates, *opponents])
