"""The heuristic that finds degenerate models when there is no judge."""

import re
import unicodedata
import zlib
from collections.abc import Sequence

from acdc.tasks.answers import MAX_REPLY, final_answer

_WORD = re.compile(r"[^\W\d_]+|\d+")
_FUSED = re.compile(r"[^\W_]{25}")
_LOOP = re.compile(r"(\S.{0,39}?)(?:\s{0,2}\1){4}", re.DOTALL)


def looks_like_gibberish(samples: Sequence[tuple[str, str]]) -> bool:
    """Whether over half of the (instruction, reply) pairs have a degenerate reply."""
    degenerate = sum(is_degenerate(instruction, reply) for instruction, reply in samples)
    return 2 * degenerate > len(samples)


def is_degenerate(instruction: str, reply: str) -> bool:
    reply = reply[:MAX_REPLY].strip()
    return (
        not _WORD.search(reply)
        or _loops(reply)
        or _is_jumbled(instruction, reply)
        or _is_off_topic(instruction, reply)
    )


def _loops(reply: str) -> bool:
    """Half of its end is one piece five times in a row, or it all compresses to a sixth."""
    end = reply[-400:]
    repeated = sum(len(loop[0]) for loop in _LOOP.finditer(end))
    encoded = reply.encode(errors="replace")
    return (repeated >= 12 and 2 * repeated >= len(end)) or (
        6 * len(zlib.compress(encoded)) < len(encoded)
    )


def _is_jumbled(instruction: str, reply: str) -> bool:
    """Broken characters, fused words, or three scripts that the task does not use."""
    broken = sum(each == "\ufffd" or not (each.isprintable() or each.isspace()) for each in reply)
    fused = sum(25 for run in _FUSED.findall(reply) if run.isascii() and not run.isdigit())
    foreign = _scripts(reply) - _scripts(instruction)
    return 20 * broken > len(reply) or 4 * fused > len(reply) or len(foreign) >= 3


def _scripts(text: str) -> set[str]:
    return {unicodedata.name(each, "?").split()[0] for each in set(text) if each.isalpha()}


def _is_off_topic(instruction: str, reply: str) -> bool:
    """Twelve words or more, with no marked answer and no number or long word of the task's."""
    words = _WORD.findall(reply.lower())
    topic = {word for word in _WORD.findall(instruction.lower()) if len(word) > 3 or word.isdigit()}
    return len(words) >= 12 and topic.isdisjoint(words) and final_answer(reply) is None
