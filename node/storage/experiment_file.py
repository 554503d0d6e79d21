"""An experiment as commented TOML."""

from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel
from tomlkit.items import Item, Table

from common.files import write_atomically
from node.storage.experiment import Experiment, full_schema, model_in

_HEADER = (
    "An acdc-node experiment. Every node of a network must have the same values:",
    "changing one founds another network. Comments and layout don't matter.",
)


def write_experiment(experiment: Experiment, path: Path) -> None:
    document = tomlkit.document()
    for line in _HEADER:
        document.add(tomlkit.comment(line))
    document.add(tomlkit.nl())
    _fill(document, experiment.values, full_schema())
    write_atomically(path, tomlkit.dumps(document))


def _fill(
    table: tomlkit.TOMLDocument | Table, values: dict[str, Any], model: type[BaseModel] | None
) -> None:
    fields = model.model_fields if model else {}
    order = {key: place for place, key in enumerate(fields)}
    # In TOML a plain key that followed a table would belong to that table.
    for key in sorted(values, key=lambda key: (_holds_tables(values[key]), order.get(key, 0))):
        field, value = fields.get(key), values[key]
        inner = model_in(field.annotation) if field else None
        description = field.description if field else None
        if isinstance(value, dict):
            table.add(key, _table(value, inner, description))
        elif _holds_tables(value):
            tables = tomlkit.aot()
            for number, each in enumerate(value):
                tables.append(_table(each, inner, None if number else description))
            table.add(key, tables)
        else:
            if description:
                table.add(tomlkit.comment(description))
            table.add(key, _item(value))


def _table(values: dict[str, Any], model: type[BaseModel] | None, description: str | None) -> Table:
    table = tomlkit.table()
    if description:
        table.add(tomlkit.comment(description))
    _fill(table, values, model)
    return table


def _holds_tables(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(each, dict) for each in value)
    return isinstance(value, dict)


def _item(value: Any) -> Item:
    if isinstance(value, list) and any(map(_is_block, value)):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array.multiline(True)
    if _is_block(value):
        # TOML drops the line end that follows the opening quotes.
        return tomlkit.value(f"'''\n{value}'''")
    item: Item = tomlkit.item(value)
    return item


def _is_block(value: object) -> bool:
    """Text of several lines that can stand between triple quotes just as it is."""
    if not isinstance(value, str) or "\n" not in value or "'''" in value or value.endswith("'"):
        return False
    return value.replace("\n", "").replace("\t", "").isprintable()
