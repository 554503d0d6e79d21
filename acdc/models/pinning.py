"""Turning the founder's names and folders into pins that any node can check."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from pydantic import ValidationError

from acdc.errors import ModelError
from acdc.models.folders import check_family, explained
from acdc.models.hub import download_checkpoint
from acdc.models.values import SUPPORT_FILES, Family, SeedFile, SeedModel
from gossip.blobs import blob_ref
from operators.tensors.checkpoint import Checkpoint, weight_files

_INSTRUCT, _BASE = map(
    SeedModel.model_validate, json.loads(files(__package__).joinpath("smollm2.json").read_text())
)
SMOLLM2_FAMILY = Family(seeds=(_INSTRUCT, _BASE), base=_BASE)


def pin_seed(source: str) -> SeedModel:
    """Pin a local folder, or `OWNER/MODEL[@REVISION]` on the hub, which is downloaded."""
    return _pin(source)[0]


def pin_family(seeds: Sequence[str], base: str | None = None) -> Family:
    """Pin seeds, the general one first, and refuse any that cannot be merged with it."""
    if len(seeds) < 2:
        raise ModelError("Crossover needs two seed models or more; give --seed-model again.")
    pins = {source: _pin(source) for source in dict.fromkeys([*seeds, *filter(None, [base])])}
    check_family([(source, folder) for source, (_, folder) in pins.items()])
    try:
        return Family(
            seeds=tuple(pins[source][0] for source in seeds), base=pins[base][0] if base else None
        )
    except ValidationError as error:
        raise ModelError(f"Choose other seed models: {_cause(error)}.") from None


def _pin(source: str) -> tuple[SeedModel, Path]:
    folder = Path(source).expanduser()
    name, _, wanted = source.partition("@")
    with explained():
        if folder.is_dir():
            revision = None
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", folder.resolve().name)[:100].lstrip(".-")
        elif re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
            folder = download_checkpoint(name, wanted or None)
            revision = folder.name
        else:
            raise ModelError(f"{source!r} is neither a folder nor a hub name like OWNER/MODEL.")
        model_id = Checkpoint(folder).hash()
        names = weight_files(folder) + [n for n in SUPPORT_FILES if (folder / n).is_file()]
        refs = {name: blob_ref(folder / name) for name in sorted(names)}
    try:
        files = tuple(SeedFile(name=name, id=ref.id, size=ref.size) for name, ref in refs.items())
        return SeedModel(name=name or "model", revision=revision, id=model_id, files=files), folder
    except ValidationError as error:
        raise ModelError(f"{source} cannot be a seed model: {_cause(error)}.") from None


def _cause(error: ValidationError) -> str:
    return error.errors()[0]["msg"].removeprefix("Value error, ")
