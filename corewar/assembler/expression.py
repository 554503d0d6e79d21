"""Integer expressions, with C's operators and the 26 registers a to z.

The grouping is pMARS 0.9.2's, which is not always C's, and published warriors' constants depend
on it. Once a tighter operator has begun a right-hand side, that side takes in the looser ones that
follow: `100-2*3+4` is `100-(2*3+4)`. `_Parser._chain` has the exact rule.
"""

import operator
import re
from collections.abc import Callable

from corewar.assembler.errors import RedcodeError, quote
from corewar.assembler.limits import MAX_NESTING, MAX_NUMBER

Registers = dict[str, int]


class ExpressionError(RedcodeError):
    """An expression has no value. In an `;assert` that is only a warning."""


def _divide(left: int, right: int) -> int:
    """Towards zero, as in C."""
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


_FIRST = ""  # stands before a chain's first operand
_OPERATORS: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "*": (5, operator.mul),
    "/": (5, _divide),
    "%": (5, lambda left, right: left - right * _divide(left, right)),
    "+": (4, operator.add),
    "-": (4, operator.sub),
    "==": (3, operator.eq),
    "!=": (3, operator.ne),
    "<": (3, operator.lt),
    ">": (3, operator.gt),
    "<=": (3, operator.le),
    ">=": (3, operator.ge),
    "&&": (2, lambda left, right: bool(left and right)),
    "||": (1, lambda left, right: bool(left or right)),
    _FIRST: (0, lambda _, right: right),
}
_TOKEN = re.compile(r"[0-9]+|[A-Za-z_]\w*|[<>=!] *=|&&|\|\||[^ ]", re.ASCII)
_SHORT_NUMBER = re.compile(r" *[-+]?[0-9]{1,18} *")
_END = "the end"


def evaluate(text: str, registers: Registers) -> int:
    """The value of `text`, whose labels and EQUs have been replaced. May assign to `registers`."""
    if _SHORT_NUMBER.fullmatch(text):
        return int(text)
    try:
        return _Parser(text, registers).whole()
    except ZeroDivisionError:
        raise ExpressionError(f"division by zero in {quote(text)}") from None


def _apply(left: int, symbol: str, right: int) -> int:
    """Results wrap around at 64 bits, as pMARS's do."""
    return (_OPERATORS[symbol][1](left, right) + 2**63) % 2**64 - 2**63


class _Parser:
    def __init__(self, text: str, registers: Registers) -> None:
        self._text = text
        self._registers = registers
        self._unread = [_END, *(each.replace(" ", "") for each in reversed(_TOKEN.findall(text)))]
        self._depth = 0
        self._lost = ""

    def whole(self) -> int:
        value = self._group()
        if self._unread[-1] != _END:
            raise self._error("a ')' closes nothing")
        return value

    def _group(self) -> int:
        """All up to a closing bracket or the end."""
        if self._depth > MAX_NESTING:
            raise RedcodeError(f"brackets nest deeper than the limit of {MAX_NESTING}")
        self._depth += 1
        value, _ = self._chain(0, _FIRST, floor=-1)
        self._depth -= 1
        return value

    def _chain(self, left: int, symbol: str, floor: int) -> tuple[int, str | None]:
        """Work out `left symbol ...`; return it with the operator handed back unused, if any.

        `floor` is the strength of the operator before `symbol`. A chain hands an operator back only
        if the floor lies strictly between that operator's strength and the present one's.
        """
        resumed = False
        while True:
            right = self._operand()
            following = self._operator()
            if following is None:
                return _apply(left, symbol, right), None
            strength, next_strength = _OPERATORS[symbol][0], _OPERATORS[following][0]
            if strength < next_strength:
                right, following = self._chain(right, following, floor=strength)
                left = _apply(left, symbol, right)
                if following is None:
                    return left, None
                if _OPERATORS[following][0] >= floor:
                    symbol, floor, resumed = following, next_strength, True
                    continue
            else:
                left = _apply(left, symbol, right)
                if not next_strength < floor < strength:
                    symbol, floor = following, strength
                    continue
            if resumed or following == "==":
                self._lost = following  # as pMARS loses it, which nearly always ends in an error
                return left, None
            return left, following

    def _operator(self) -> str | None:
        if self._unread[-1] in (_END, ")"):
            return None
        token = self._unread.pop()
        if token not in _OPERATORS:
            raise self._error(f"expected an operator or a comma before {quote(token)}")
        return token

    def _operand(self) -> int:
        signs = []
        while (token := self._unread.pop()) in ("+", "-", "!"):
            signs.append(token)
        value = self._atom(token)
        for sign in reversed(signs):
            if sign != "+":
                value = -value if sign == "-" else int(not value)
        return value

    def _atom(self, token: str) -> int:
        if token == "(":
            value = self._group()
            if self._unread.pop() != ")":
                raise self._error("a '(' is not closed")
            return value
        if token.isascii() and token.isdigit():
            if int(token) > MAX_NUMBER:
                raise RedcodeError(f"{quote(token)} is larger than the limit of 2^63 - 1")
            return int(token)
        if token.isascii() and token.isalpha() and len(token) == 1:
            if self._unread[-1] == "=":
                self._unread.pop()
                self._registers[token.lower()] = self._group()
            return self._registers.get(token.lower(), 0)
        if token.isidentifier():
            raise self._error(f"{quote(token)} is not defined at this point")
        raise self._error(f"expected a number, not {token if token == _END else quote(token)}")

    def _error(self, cause: str) -> ExpressionError:
        if self._lost:
            cause = f"pMARS needs brackets around what stands before '{self._lost}'"
        return ExpressionError(f"syntax error in {quote(self._text)}: {cause}")
