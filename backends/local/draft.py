"""One reply in the making. Every engine chooses tokens here, so they all sample alike."""

import llguidance
import numpy as np
from numpy.typing import NDArray

from backends.interface import Finish, Prompt

DEFAULT_TEMPERATURE = 1.0
_TOP_K = 50


class Draft:
    def __init__(
        self,
        prompt: Prompt,
        context: list[int],
        room: int,
        ends: frozenset[int],
        matcher: llguidance.LLMatcher | None,
    ) -> None:
        self.context = context
        self.limit = min(prompt.token_limit, room)
        self.tokens: list[int] = []
        self.finish: Finish | None = None if room > 0 else "refusal"
        self._ends = ends
        self._matcher = matcher
        self._temperature = (
            DEFAULT_TEMPERATURE if prompt.temperature is None else prompt.temperature
        )
        # A generator of its own keeps a reply independent of the others in its batch.
        self._random = np.random.default_rng(prompt.seed)

    @property
    def is_plain_greedy(self) -> bool:
        """If so, the engine may pass the best token to `append` without copying out the scores."""
        return self._temperature == 0 and self._matcher is None

    def choose(self, logits: NDArray[np.float32]) -> int:
        """Pick the next token, and append it."""
        scores = np.nan_to_num(logits, nan=-1e30, posinf=1e30, neginf=-1e30)
        candidates = self._allowed(len(scores))
        if self._temperature == 0:
            return self.append(int(candidates[scores[candidates].argmax()]))
        if len(candidates) > _TOP_K:
            candidates = np.sort(candidates[np.argpartition(scores[candidates], -_TOP_K)[-_TOP_K:]])
        noise = self._temperature * self._random.gumbel(size=len(candidates))
        return self.append(int(candidates[(scores[candidates] + noise).argmax()]))

    def append(self, token: int) -> int:
        if self.finish:  # an engine may look one step ahead
            return token
        if token in self._ends:
            self.finish = "stop"
            return token
        self.tokens.append(token)
        if self._matcher and (not self._matcher.consume_token(token) or self._matcher.is_stopped()):
            self.finish = "stop"
        elif len(self.tokens) >= self.limit:
            self.finish = "length"
        return token

    def _allowed(self, vocabulary: int) -> NDArray[np.intp]:
        if self._matcher is None or self.finish:
            return np.arange(vocabulary)
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        allowed = np.flatnonzero(np.unpackbits(bits, bitorder="little")[:vocabulary])
        return allowed if len(allowed) else np.array([min(self._ends)])
