"""Where the commands that read a whole network get its records: folders, or a peer."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from common.errors import UserError
from node.cli import arguments

if TYPE_CHECKING:
    from node.aggregate.view import View

Folders = Annotated[
    list[Path] | None, typer.Argument(metavar="[DIR]...", help="Nodes' folders, running or not.")
]


def open_view(
    folders: list[Path] | None,
    peers: list[str] | None,
    secret: Path | None,
    keep: Path | None,
    *,
    patient: bool = False,
) -> AbstractAsyncContextManager["View"]:
    """`keep` is a folder for replays and for what peers send. For `patient`, see `view_peers`."""
    from node.aggregate.view import view_folders, view_peers
    from node.run.options import Reach

    if bool(folders) == bool(peers):
        raise UserError("Name either nodes' folders or a --peer, and not both.")
    if folders and secret:
        raise UserError("--secret-file goes with --peer. Name folders without it.")
    if folders:
        return view_folders(folders, keep)
    reach = Reach(arguments.read_addresses(peers), secret=arguments.read_secret(secret))
    return view_peers(reach, keep, patient=patient)
