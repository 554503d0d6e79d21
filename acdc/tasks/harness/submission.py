"""Holds a reply's code, and does what the scorer asks of it. Nothing here is trusted."""

import builtins
import json
import re
import sys
import textwrap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acdc.tasks.harness.values import decode, encode, request

FENCED = re.compile(r"```[ \t]*(\w*)[^\n]*\n(.*?)(?:```|\Z)", re.DOTALL)
held: list[Any] = []


def hold(value: Any) -> int:
    held.append(value)
    return len(held) - 1


def load(reply: str) -> dict[str, Any]:
    """Run each Python block. One that fails, such as a usage example, keeps what it defined."""
    module = sys.modules["submission"] = type(sys)("submission")
    blocks = FENCED.findall(reply) or [("", reply)]
    for language, block in blocks:
        if language.lower() in ("", "py", "python", "python3"):
            try:
                exec(textwrap.dedent(block), vars(module))
            except (Exception, SystemExit):  # noqa: BLE001 - untrusted code may raise anything
                continue
    return {name: value for name, value in vars(module).items() if callable(value)}


def perform(call: str) -> dict[str, Any]:
    try:
        action, target, arguments, keywords = decode(json.loads(call), held.__getitem__)
        function = {"load": load, "get": getattr, "call": target}[action]
        value = encode(function(*arguments, **keywords), hold)
        changed = [each if isinstance(each, list | dict | set) else None for each in arguments]
        return {"value": value, "arguments": encode(changed, hold)}
    except Exception as error:  # noqa: BLE001 - it is raised again in the scorer
        name = next(kind.__name__ for kind in type(error).__mro__ if kind.__name__ in dir(builtins))
        return {"error": str(error)[:500], "type": name}


if __name__ == "__main__":
    result: dict[str, Any] = {}
    while True:
        result = perform(request(json.dumps(result).encode()).decode())
