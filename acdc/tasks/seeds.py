"""The examples from which a scientist writes the first pool. They never enter it themselves."""

from acdc.tasks.task import Task

_RUNS_INSTRUCTION = (
    "Write a Python function longest_run(text) that returns the length of the longest run of one "
    "repeated character in text, and 0 for an empty string."
)
_RUNS_CODE = f"""\
from sandbox_eval_helper import get_function_name_to_callable


class TaskFamily:
    @staticmethod
    def get_tasks():
        return {{"1": {{"cases": [["", 0], ["q", 1], ["aabccc", 3], ["xxyxxxxz", 4]]}}}}

    @staticmethod
    def get_instructions(t):
        return {_RUNS_INSTRUCTION!r}

    @staticmethod
    def score(t, submission):
        function = get_function_name_to_callable(submission).get("longest_run")
        try:
            return float(all(function(text) == length for text, length in t["cases"]))
        except Exception:
            return 0.0
"""
_RUNS_REFERENCE = """\
```python
from itertools import groupby

def longest_run(text):
    return max((len(list(run)) for _, run in groupby(text)), default=0)
```"""

SEED_TASKS = (
    Task(
        name="Eggs left over",
        description="Multiply, then subtract, in a short story.",
        capability="arithmetic",
        instruction="A baker has 4 boxes of 6 eggs and uses 9 eggs. How many eggs are left?",
        reference="15",
        check="number",
    ),
    Task(
        name="Symbol of an element",
        description="Name a chemical element from its symbol.",
        capability="chemistry",
        instruction="Which chemical element has the symbol Fe?",
        reference="iron",
    ),
    Task(
        name="Order of a queue",
        description="Follow a few operations on a first-in, first-out queue.",
        capability="data structures",
        difficulty=2,
        instruction=(
            "7, 2 and 5 join an empty queue in that order, and then one item leaves. "
            "What is at the front?\nA) 7\nB) 2\nC) 5\nD) nothing"
        ),
        reference="B",
        check="choice",
    ),
    Task(
        name="Opposite of a word",
        description="Pick the antonym of an adjective.",
        capability="vocabulary",
        instruction="Which word is the opposite of scarce?\nA) rare\nB) costly\nC) plentiful",
        reference="C",
        check="choice",
    ),
    Task(
        name="Longest run",
        description="Write a function that scans a string; hidden cases test it.",
        capability="programming",
        difficulty=2,
        instruction=_RUNS_INSTRUCTION,
        reference=_RUNS_REFERENCE,
        check="python",
        code=_RUNS_CODE,
    ),
)
