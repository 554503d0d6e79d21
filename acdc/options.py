"""A volunteer's own choices. None of them ever comes from the network."""

from dataclasses import dataclass
from pathlib import Path

from acdc.errors import AcdcError
from acdc.evaluators import KINDS
from backends import Spec

BREEDER, SCIENTIST = ROLES = ("breeder", "scientist")
SANDBOXES = ("auto", "bubblewrap", "docker", "none")


@dataclass(frozen=True)
class Options:
    evaluator: str | None = None  # what runs the models under test; without one, no breeding
    judge: Spec | None = None  # by default the backend, if that is a language model
    embedder: Spec | None = None
    roles: tuple[str, ...] = ()  # by default, all that the node can do
    gpus: tuple[int, ...] = ()  # a worker for each entry, so a repeated GPU gets several
    seed_copies: tuple[Path, ...] = ()
    sandbox: str = "auto"

    def __post_init__(self) -> None:
        if self.evaluator is not None:
            _check_choice("--evaluator", self.evaluator, KINDS)
        _check_choice("--sandbox", self.sandbox, SANDBOXES)
        for role in self.roles:
            _check_choice("--role", role, ROLES)
        if self.evaluator is None and (BREEDER in self.roles or self.gpus):
            raise AcdcError("Breeding needs an evaluator. Add --evaluator transformers.")
        if any(gpu < 0 or self.gpus.count(gpu) != self.workers_per_gpu for gpu in self.gpus):
            raise AcdcError(
                "--gpus takes the GPUs' numbers, each as often as the others: "
                "0,1 for a worker on each, or 0,0,1,1 for two."
            )
        if self.judge and not self.judge.is_llm and self.judge.kind != "none":
            raise AcdcError("--judge takes a language model, or none.")

    @property
    def workers_per_gpu(self) -> int:
        return self.gpus.count(self.gpus[0]) if self.gpus else 1

    def roles_with(self, backend: Spec) -> frozenset[str]:
        """What a node with this backend does. With no role it only passes records on."""
        if SCIENTIST in self.roles and backend.kind == "none":
            raise AcdcError("A scientist needs a backend. Add --backend, or drop --role scientist.")
        able = {BREEDER: self.evaluator is not None, SCIENTIST: backend.kind != "none"}
        roles = frozenset(role for role in self.roles or ROLES if able[role])
        asks_an_llm = SCIENTIST in roles and backend.is_llm
        if self.embedder and not asks_an_llm:
            raise AcdcError("--embedder serves a scientist whose --backend is a language model.")
        if self.judge and not asks_an_llm and BREEDER not in roles:
            raise AcdcError("--judge serves a node with an --evaluator or a language model.")
        return roles


def _check_choice(flag: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise AcdcError(f"{flag} cannot be {value!r}. Choose from: {', '.join(choices)}.")
