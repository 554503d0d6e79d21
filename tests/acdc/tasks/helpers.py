import json
import sqlite3
import textwrap
from contextlib import asynccontextmanager

from acdc.tasks import Task
from backends import Ledger, Spec, open_backend
from tests.support.scripted import scripted_server


@asynccontextmanager
async def scripted_backend(script, max_calls=None):
    """Yields the backend, the requests that it has sent, and its ledger."""
    database = sqlite3.connect(":memory:")
    ledger = Ledger(database, max_calls=max_calls)
    try:
        with scripted_server(script) as server:
            async with open_backend(Spec.parse(server.spec()), ledger) as backend:
                yield backend, server.requests, ledger
    finally:
        database.close()


def verdict(word):
    return json.dumps({"reason": "because", "verdict": word})


def data_task(instruction="What is 2 + 3?", reference="5", check="number", **fields):
    return Task(name="A task", instruction=instruction, reference=reference, check=check, **fields)


def family_code(score, instruction="'Do it.'"):
    body = textwrap.indent(textwrap.dedent(score).strip(), " " * 8)
    return f"""\
class TaskFamily:
    @staticmethod
    def get_tasks():
        return {{"1": {{"n": 21}}, "2": {{"n": 0}}}}

    @staticmethod
    def get_instructions(t):
        return {instruction}

    @staticmethod
    def score(t, submission):
{body}
"""


def family(score, reference="", **parts):
    code = family_code(score, **parts)
    return Task(name="A family", instruction="", reference=reference, check="python", code=code)
