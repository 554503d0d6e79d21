"""Ways to vary a thing, ignorant of what the thing is."""

from operators.llm import Answer, ask

__all__ = ["Answer", "ask"]
