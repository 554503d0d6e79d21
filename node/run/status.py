"""A running node's figures at one moment, and the line that shows them."""

from collections.abc import Mapping
from dataclasses import dataclass

from node.progress import Progress

_FIRST_OUTCOMES = ("new cell", "improved", "no better", "duplicate", "invalid")


@dataclass(frozen=True)
class Status:
    progress: Progress
    peers: int
    dropped: Mapping[str, int]

    def figures(self) -> dict[str, float | None]:
        now = self.progress
        totals = {"rounds", "calls", "input_tokens", "output_tokens", "cost"}
        return {
            **now.model_dump(include={*totals, "qd_score", "coverage"}),
            "peers": self.peers,
            "received": now.received,
            "niche_novelty": now.niche_novelty,
            **{f"outcomes/{name}": count for name, count in now.outcomes().items()},
        }

    def __str__(self) -> str:
        now = self.progress
        outcomes = now.outcomes()
        order = [*filter(outcomes.get, _FIRST_OUTCOMES)]
        order += sorted(name for name in outcomes if outcomes[name] and name not in order)
        parts = [
            f"rounds {now.rounds}, calls {now.calls}",
            _listed({name: outcomes[name] for name in order}),
            f"QD score {now.qd_score:.2f}, coverage {now.coverage:.0%}",
            f"peers {self.peers}, received {now.received}",
        ]
        if now.input_tokens or now.cost:
            parts.append(
                f"tokens {now.input_tokens:,} in, {now.output_tokens:,} out, ${now.cost:.4f}"
            )
        # Honest peers stall whenever a link breaks or a laptop sleeps, so only the metrics say so.
        if refused := {cause: count for cause, count in self.dropped.items() if cause != "stalled"}:
            parts.append(f"dropped: {_listed(refused)}")
        return " | ".join(filter(None, parts))


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())
