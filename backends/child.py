"""What every child process has in common: its environment, and the cause of its death."""

import os
import re

from common.text import one_line

_SECRET_NAME = re.compile(r"API_KEY|SECRET|PASSWORD|(OPENAI|ANTHROPIC)_")


def child_environment() -> dict[str, str]:
    """The node's environment without providers' keys. The hub's token stays, for downloads."""
    return {name: value for name, value in os.environ.items() if not _SECRET_NAME.search(name)}


def last_words(output: bytes) -> str:
    """The line of a dead process's output that most likely gives the cause."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", output.decode(errors="replace"))
    lines = list(filter(None, map(one_line, text.splitlines()))) or ["it said nothing"]
    errors = [line for line in lines if re.search(r"error\b.*:|exception:", line, re.IGNORECASE)]
    # vLLM's own last error only points at its engine's.
    causes = [line for line in errors if "root cause above" not in line]
    return (causes or lines)[-1][-300:]
