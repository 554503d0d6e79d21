"""What the assembler says about a source, in words that are safe to print."""

from common.text import printable

MAX_QUOTE = 40


class RedcodeError(ValueError):
    """The source is not a warrior. `line` counts from 1, and is None if no one line is at fault."""

    def __init__(self, cause: str, line: int | None = None, file: str | None = None) -> None:
        super().__init__(cause, line, file)
        self.cause = cause
        self.line = line
        self.file = file

    def __str__(self) -> str:
        if self.file is None:
            return self.cause if self.line is None else f"line {self.line}: {self.cause}"
        line = "" if self.line is None else f":{self.line}"
        return f"{printable(self.file)}{line}: {self.cause}"


def quote(text: str) -> str:
    """A short piece of a source, for a message."""
    words = " ".join(text[: 10 * MAX_QUOTE].split()) or text
    return f"'{printable(words[:MAX_QUOTE])}{'...' if len(words) > MAX_QUOTE else ''}'"
