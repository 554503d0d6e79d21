"""Bounds on what one source may cost. Sources come from models and from strangers."""

MAX_SOURCE = 262_144  # bytes, or characters of a str
MAX_STATEMENT = 1_000  # characters without the comment, before and after substitution
MAX_NESTING = 32  # of brackets, and of EQUs and FOR blocks together
MAX_REPEATS = 65_535  # of one FOR
MAX_EXPANSION = 500_000  # characters read in all, counting each repetition and substitution
MAX_NUMBER = 2**63 - 1
MAX_LABELS = 7  # in a row, as in pMARS; this is also what stops most prose
MAX_NAME = 80  # characters kept of ;name and ;author
