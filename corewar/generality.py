"""How a warrior does against a set that it has never met: the DRQ and DEI papers' measure."""

from collections.abc import Sequence
from dataclasses import dataclass

from corewar.mars import DuelResult, duel
from corewar.rules import Rules
from corewar.warrior import Warrior

ROUNDS = 20


@dataclass(frozen=True)
class Generality:
    generality: float  # the share of opponents against which it wins at least as often as it loses
    beaten: float  # the share against which it wins more often
    score: float  # 3 a win and 1 a tie, per 100 rounds
    opponents: int


def generality(
    warrior: Warrior,
    opponents: Sequence[Warrior],
    rules: Rules,
    *,
    rounds: int = ROUNDS,
    threads: int = 1,
) -> Generality:
    return summarise(duel_each(warrior, opponents, rules, rounds=rounds, threads=threads))


def duel_each(
    warrior: Warrior, opponents: Sequence[Warrior], rules: Rules, *, rounds: int, threads: int = 1
) -> list[DuelResult]:
    """The results are repeatable, and do not depend on the opponents' order."""
    if not opponents or rounds < 1:
        raise ValueError("generality needs at least one opponent and one round")
    return [
        duel(warrior, opponent, rules, rounds, _position(opponent, rules), threads)
        for opponent in opponents
    ]


def summarise(results: Sequence[DuelResult]) -> Generality:
    rounds = sum(results[0].wins) + results[0].ties
    margins = [result.wins[0] - result.wins[1] for result in results]
    points = sum(3 * result.wins[0] + result.ties for result in results)
    return Generality(
        generality=sum(margin >= 0 for margin in margins) / len(results),
        beaten=sum(margin > 0 for margin in margins) / len(results),
        score=100 * points / (rounds * len(results)),
        opponents=len(results),
    )


def _position(opponent: Warrior, rules: Rules) -> int:
    """Each opponent has its own series of placements.

    With one series for all, a bomber's luck with those few addresses would not average out.
    """
    return rules.distance + 1 + int(opponent.id[:7], 16)
