"""Whether averaging two checkpoints can make sense."""

from pathlib import Path

from operators.tensors.checkpoint import Checkpoint, has_row_per_token, read_json
from operators.tensors.errors import CheckpointError
from operators.tensors.files import FLOATS

# What changes the meaning of weights but not their shapes. Context length and rope settings are
# left out: the fine-tunes of one base often differ there, and still merge well.
_ARCHITECTURE = ("model_type", "num_attention_heads", "num_key_value_heads", "hidden_act")
# Fine-tunes rename a few reserved tokens.
_MOST_RENAMED = 0.02


def check_compatible(template: Checkpoint, parent: Checkpoint) -> None:
    """Raise with the reason unless `parent` can go into a child that is shaped like `template`."""
    for key in _ARCHITECTURE:
        theirs, ours = parent.config.get(key), template.config.get(key)
        if theirs != ours and None not in (theirs, ours):
            raise CheckpointError(f"its {key} is {theirs!r:.50}, not {ours!r:.50}")
    if template.tied and not parent.tied:
        raise CheckpointError(
            "it has an output head of its own, which a child with tied embeddings would lose"
        )
    for spec in template.layout:
        tensor = parent.find(spec.name)
        if tensor is None:
            raise CheckpointError(f"it has no tensor {spec.name!r:.100}")
        first = 1 if has_row_per_token(spec) else 0
        if tensor.spec.shape[first:] != spec.shape[first:]:
            raise CheckpointError(
                f"its {spec.name!r:.100} has shape {tensor.spec.shape}, not {spec.shape}"
            )
        if (tensor.spec.dtype in FLOATS) != (spec.dtype in FLOATS):
            raise CheckpointError(
                f"its {spec.name!r:.100} holds {tensor.spec.dtype}, not {spec.dtype}"
            )
    for spec in parent.layout:
        if template.find(spec.name) is None:
            raise CheckpointError(f"it has an extra tensor, {spec.name!r:.100}")


def check_vocabulary(template: Path, parent: Path) -> None:
    """Raise if the rows of two embeddings stand for different tokens."""
    ours, theirs = _tokens(template), _tokens(parent)
    shared = ours.keys() & theirs.keys()
    renamed = sum(ours[number] != theirs[number] for number in shared)
    if renamed > _MOST_RENAMED * len(shared):
        raise CheckpointError(f"its tokenizer gives {renamed:,} ids to other tokens")


def _tokens(folder: Path) -> dict[int, str]:
    path = folder / "tokenizer.json"
    model = read_json(path).get("model") if path.is_file() else None
    vocabulary = model.get("vocab") if isinstance(model, dict) else None
    if isinstance(vocabulary, dict):
        return {number: token for token, number in vocabulary.items() if isinstance(number, int)}
    if isinstance(vocabulary, list):  # Unigram: [token, score] in the order of the ids
        return {n: entry[0] for n, entry in enumerate(vocabulary) if entry and type(entry) is list}
    return {}
