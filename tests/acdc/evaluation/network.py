"""A real breeder's folder, on tiny random models whose every reply is one of three digits.

So each model solves about a third of any tasks, and each solves others.
"""

import csv
import json
import os
import shutil
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import filelock

from acdc.settings import Settings, preset
from acdc.tasks import Task
from node.storage.experiment import Experiment
from node.storage.experiment_file import write_experiment
from tests.support.checkpoints import make_checkpoint
from tests.support.nodes import nodes_in

DIGITS = "123"
WORDS = ["red", "green", "blue", "gold", "grey", "pink"]
WORDS += ["teal", "plum", "rust", "sand", "mint", "lime"]
BRED = 4
_SEEDS = ("general", "specialist")


@dataclass(frozen=True)
class Network:
    folder: Path
    experiment: Experiment
    seeds: list[Path]

    @property
    def settings(self):
        return self.experiment.schema.acdc

    def copy(self, to):
        return shutil.copytree(self.folder, to, symlinks=True)


def digit_task(word, number, **changes):
    fields = {
        "instruction": f"Number of {word}",
        "reference": DIGITS[number % 3],
        "check": "number",
    }
    return Task(name=word, **fields | changes)


def digit_model(folder, seed):
    from safetensors.torch import load_file, save_file

    make_checkpoint(folder, seed, tied=False, dtype="float32")
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    tensors = load_file(folder / "model.safetensors")
    rows = [vocabulary[digit] for digit in DIGITS]
    head = tensors["lm_head.weight"]
    digits = head[rows] - head[rows].mean(0)  # they sum to zero, so one of them beats all others
    head.zero_()[rows] = 5 * digits
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    return folder


def breed_network(folder):
    seeds = [digit_model(folder / name, n) for n, name in enumerate(_SEEDS, 1)]
    values = preset("acdc-small", seed_models=list(map(str, seeds))).model_dump()
    values["tasks"] = [digit_task(word, number) for number, word in enumerate(WORDS)]
    values["population"] |= {"size": 2 + BRED, "max_tokens": 1}
    values["breeding"] |= {"rank": 2}
    values["grading"] |= {"gibberish": "off", "subject_prompt": ""}
    experiment = Experiment.new("digits", Settings.model_validate(values))
    write_experiment(experiment, folder / "digits.toml")
    flags = ["--experiment", folder / "digits.toml", "--backend", "none", "--rounds", 1]
    flags += ["--evaluator", "transformers", "--workers", 1, "--sandbox", "none"]
    with nodes_in(folder) as start:
        start("node", *flags, "--seed-copy", seeds[0], "--seed-copy", seeds[1]).finish()
    return Network(folder / "node", experiment, seeds)


def shared_network(tmp_path_factory):
    """Bred once for all of pytest's processes. Copy it before changing it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "digit-network"
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            breed_network(folder)
            (folder / "done").touch()
    seeds = [folder / name for name in _SEEDS]
    return Network(folder / "node", Experiment.read(folder / "digits.toml"), seeds)


def reward_model(folder, labels=1):
    """A tiny random sequence classifier, with the tokenizer and template of the tiny models."""
    import torch
    import transformers

    config = transformers.AutoConfig.from_pretrained(
        make_checkpoint(folder), num_labels=labels, pad_token_id=1, initializer_range=0.5
    )
    torch.manual_seed(0)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    return folder


def write_benchmark(path, count=12, shift=0, subjects=("",)):
    rows = [(f"Count of {word}s", DIGITS[(n + shift) % 3]) for n, word in enumerate(WORDS[:count])]
    rows = [(*row, subject) for row, subject in zip(rows, cycle(subjects))]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("question", "answer", "subject"), *rows])
    return path
