"""How strong a champion the hill presets reach from random code, on opponents never trained on.

The split is a fixed rule. The files of `nano/` and `tiny/` are ordered by the SHA-256 of their
names, and dealt in turn to training and test. For 94nop the test set is `benchmark/`, and training
is `hill/` less every warrior that resembles one of the test set in name or in code. Every third
training warrior is the validation part, on which the search was designed.
"""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from corewar import Rules, Warrior
from corewar.files import read_warrior
from corewar.warrior import Opcode

_SHARED_CODE = 0.6  # of the shorter warrior's runs of three instructions
_VERSION = re.compile(r"\b(v?\d\w*|[ivx]+|mk|[a-z])\b|[\d\W_]")


class Split(NamedTuple):
    training: list[Path]
    test: list[Path]

    def for_tuning(self) -> "Split":
        """Two thirds of the training set, and the other third in place of the test set."""
        rest = [path for index, path in enumerate(self.training) if index % 3 != 2]
        return Split(rest, self.training[2::3])


def split(corpus: Path, preset: str) -> Split:
    if preset != "94nop":
        files = _shuffled(corpus / preset)
        return Split(files[0::2], files[1::2])
    test = _shuffled(corpus / "benchmark")
    held_out = [_Traits.of(path) for path in test]
    hill = _shuffled(corpus / "hill")
    return Split([path for path in hill if not _Traits.of(path).resembles(held_out)], test)


def _shuffled(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.red"), key=lambda p: hashlib.sha256(p.name.encode()).digest())


class _Traits(NamedTuple):
    """What versions of one warrior share: a name less its number, or code less its constants."""

    names: set[str]
    runs: set[tuple[object, ...]]

    @staticmethod
    def of(path: Path) -> "_Traits":
        warrior: Warrior = read_warrior(path, Rules())
        names = {_VERSION.sub("", name.lower()) for name in (warrior.name, path.stem)} - {""}
        forms = [
            (each.opcode, each.modifier, each.a_mode, each.b_mode)
            for each in warrior.code
            if each.opcode is not Opcode.DAT
        ]
        return _Traits(names, set(zip(forms, forms[1:], forms[2:], strict=False)))

    def resembles(self, others: list["_Traits"]) -> bool:
        return any(
            self.names & other.names
            or len(self.runs & other.runs) > _SHARED_CODE * min(len(self.runs), len(other.runs))
            for other in others
        )
