"""What `evaluate` and `ask` both work with: the user's choices, stored work and helper models."""

import sqlite3
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from acdc.concurrency import Progress
from acdc.errors import AcdcError
from acdc.evaluation.cache import Cache
from acdc.evaluation.database import FOLDER, open_database
from acdc.evaluation.external_models import CachedJudge
from acdc.evaluation.summary import Pick
from acdc.evaluators.reward import RewardModel, find_reward_model
from acdc.models import Workers, open_workers
from acdc.options import Options
from acdc.settings import Settings
from backends import Ledger, open_backend

MAX_TOKENS = 8_192

T = TypeVar("T")
Keep = Callable[[int, str | float], None]


@dataclass(frozen=True)
class SessionConfig:
    """The user's choices that both commands take."""

    options: Options  # as `join` has them
    workers: int
    max_disk: int
    max_memory: int | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    reward_model: str | None = None
    full_replies: bool = False
    seed: int = 0

    @property
    def picks(self) -> tuple[Pick, ...]:
        """The ways to pick one reply that these choices allow, the most informed last."""
        picks: list[Pick] = ["vote"]
        if self.options.judge and self.options.judge.is_llm:
            picks += ["knockout", "judge"]
        return (*picks, "reward") if self.reward_model else tuple(picks)

    def check_picks(self, picks: Sequence[Pick]) -> None:
        for pick in (pick for pick in picks if pick not in self.picks):
            flag = "--reward-model" if pick == "reward" else "--judge"
            raise AcdcError(f"--pick {pick} needs a model to do it. Name one with {flag}.")
        if self.full_replies and not {"knockout", "judge"}.intersection(picks):
            raise AcdcError("--full-replies is about what a --judge sees, and none picks here.")
        if self.reward_model and "reward" not in picks:
            raise AcdcError("--pick leaves the reward model unused. Add --pick reward, or drop it.")


@dataclass(frozen=True)
class Session:
    folder: Path
    experiment: str
    settings: Settings
    config: SessionConfig
    database: sqlite3.Connection
    cache: Cache
    ledger: Ledger
    workers: Workers
    judge: CachedJudge | None
    reward_model: RewardModel | None
    _warnings: list[str] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        """All that makes the figures less than complete."""
        refusal = self.judge.over_budget if self.judge else None
        return list(dict.fromkeys(filter(None, [*self._warnings, refusal])))

    @property
    def task_tokens(self) -> int:
        """By default the limit under which the nodes made their claims."""
        return self.config.max_tokens or self.settings.population.max_tokens

    def warn(self, warning: str) -> None:
        self._warnings.append(warning)

    def pending(self, what: str, work: Mapping[str, T]) -> tuple[list[T], Keep]:
        """Of some work by its keys, what is not stored, and a function that stores its results."""
        keys = [key for key in work if key not in self.cache]
        progress = Progress(what, len(keys))

        def keep(index: int, result: str | float) -> None:
            self.cache.put(keys[index], result)
            progress.advance()

        return [work[key] for key in keys], keep

    def name(self, model: str) -> str:
        seeds = {seed.id: seed.name.rpartition("/")[2] for seed in self.settings.family.seeds}
        return seeds.get(model, model[:12])


@asynccontextmanager
async def open_session(
    node: Path, experiment: str, settings: Settings, config: SessionConfig
) -> AsyncIterator[Session]:
    options, folder = config.options, node / FOLDER
    async with AsyncExitStack() as stack:
        database = stack.enter_context(open_database(node))
        cache, ledger = Cache(database, experiment), Ledger(database, max_cost=config.max_cost)
        workers = await stack.enter_async_context(
            open_workers(config.workers, sorted(set(options.gpus)), options.workers_per_gpu)
        )
        judge = reward = None
        if config.reward_model:
            reward = await find_reward_model(
                config.reward_model, workers, config.max_disk, config.max_memory
            )
        if options.judge and options.judge.is_llm:
            backend = await stack.enter_async_context(open_backend(options.judge, ledger))
            judge = CachedJudge(backend, options.judge, cache)
        yield Session(
            folder, experiment, settings, config, database, cache, ledger, workers, judge, reward
        )
