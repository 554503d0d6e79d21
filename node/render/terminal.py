"""Prints an aggregator's looks, for people or as JSON, when what they show has changed."""

import json

from rich.console import Console

from node.aggregate.watch import Look
from node.render.network import render


class Terminal:
    def __init__(self, *, as_json: bool, anew: bool = False) -> None:
        self._as_json = as_json
        self._anew = anew
        self._shown: object = None

    def show(self, look: Look) -> None:
        judged = None if self._as_json else (look.states, look.cut_off_since)
        content = look.summary["records_digest"], judged
        if content == self._shown:
            return
        self._shown = content
        if self._as_json:
            print(json.dumps(look.summary, allow_nan=False), flush=True)
            return
        console = Console()
        if self._anew:
            console.clear()
        console.print(render(look))
