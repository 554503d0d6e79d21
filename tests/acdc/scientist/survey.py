"""The measurements in docs/tasks.md. They take minutes, so they are no tests.

python -m tests.acdc.scientist.survey scientist [PROPOSALS]
python -m tests.acdc.scientist.survey templates MODEL LEVEL [SYSTEM PROMPT]
"""

import json
import random
import sqlite3
import sys

import anyio

from acdc.scientist import LlmScientist, ScientistSettings
from acdc.scientist.templates import TEMPLATES
from acdc.tasks import SEED_TASKS, Grader, GradingSettings, Task
from acdc.tasks.gibberish import is_degenerate
from backends import Ledger, Spec, open_backend
from tests.support.llama import SMOL_135M, SMOL_360M, llama_server

SMALL = ScientistSettings(
    python_tasks=False,
    judged_tasks=False,
    reflection_rounds=0,
    novelty="distance",
    context_tasks=0,
    max_tokens=160,
)
QUESTIONS = 6
NEW_TOKENS = 24


async def scientist(proposals="24"):
    """Half of the proposals found a pool, and the others adapt tasks of it."""
    rng, pool = random.Random(0), []
    seeds = [task for task in SEED_TASKS if not task.code]
    with llama_server(SMOL_360M, slots=1, context=1024) as server:
        ledger = Ledger(sqlite3.connect(":memory:"))
        async with open_backend(Spec.parse(server.spec()), ledger) as backend:
            writer = LlmScientist(SMALL, backend, Grader(GradingSettings()))
            for seed in range(int(proposals)):
                founding = 2 * seed < int(proposals) or not pool
                parent = rng.choice(seeds if founding else pool)
                rate = None if founding else (1.0, 0.5, 0.0)[seed % 3]
                proposal = await writer.propose(parent, rate, pool, pool, seed)
                pool += [proposal.task] if proposal.task else []
                task = proposal.task
                shown = (task.instruction, task.reference, task.check) if task else proposal.reason
                print(proposal.adaptation, proposal.outcome, json.dumps(shown), flush=True)
    print(dict(writer.counts), ledger.input_tokens, ledger.output_tokens)


async def templates(model, level, system=""):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(SMOL_135M, padding_side="left")
    subject = AutoModelForCausalLM.from_pretrained(model, dtype="float32")
    grader, passed, degenerate = Grader(GradingSettings()), 0, 0
    opening = [{"role": "system", "content": system}] if system else []
    for template in TEMPLATES.values():
        rng = random.Random(0)
        questions = [template.make(rng, int(level)) for _ in range(QUESTIONS)]
        chats = [[*opening, {"role": "user", "content": text}] for text, _ in questions]
        batch = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        end = tokenizer.eos_token_id
        tokens = subject.generate(
            **batch, max_new_tokens=NEW_TOKENS, do_sample=False, eos_token_id=end, pad_token_id=end
        )
        replies = tokenizer.batch_decode(
            tokens[:, batch["input_ids"].shape[1] :], skip_special_tokens=True
        )
        for (text, answer), reply in zip(questions, replies, strict=True):
            task = Task(name="-", instruction=text, reference=str(answer), check=template.check)
            verdict = await grader.grade(task, reply)
            passed += verdict
            degenerate += is_degenerate(text, reply)
            print(json.dumps([template.name, verdict, text, answer, reply]), flush=True)
    print(f"of {QUESTIONS * len(TEMPLATES)}: {passed} passed, {degenerate} degenerate")


if __name__ == "__main__":
    survey = {"scientist": scientist, "templates": templates}[sys.argv[1]]
    anyio.run(survey, *sys.argv[2:], backend="trio")
