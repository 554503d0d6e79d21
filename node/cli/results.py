"""`aggregate` and `export`."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from common.errors import UserError
from node.cli import arguments
from node.cli.running import run
from node.cli.views import Folders, open_view

if TYPE_CHECKING:
    from node.aggregate.watch import Look

logger = logging.getLogger(__name__)


def aggregate(
    folders: Folders = None,
    peer: arguments.Peers = None,
    secret_file: arguments.SecretFile = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--dir", metavar="D", help="Keep a history here, with replays and a peer's records."
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Leave a node out. Repeatable.")
    ] = None,
    as_json: arguments.Json = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the report as one page.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the history, a row for each look.")
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Go on: print and write again at each change.")
    ] = False,
    serve: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Serve the report live, by default on loopback."),
    ] = None,
) -> None:
    """Merge a network's archives into one QD score and coverage, and report on it."""
    from anyio import get_cancelled_exc_class

    from node.aggregate.history import open_history
    from node.aggregate.watch import Aggregator
    from node.render.terminal import Terminal
    from node.report.document import Files

    # At the default, reading a large store sets off collections that find nothing.
    gc.set_threshold(50_000)
    forever = watch or serve is not None
    source = open_view(folders, peer, secret_file, folder, patient=forever)
    arguments.check_outputs({"--html": html, "--csv": csv})
    files = Files(html, csv)
    report_folders = (folders or ([folder] if folder else [])) if html or serve else None
    outputs: list[Callable[[Look], None]] = [files.write]
    if watch or as_json or not forever:
        outputs.append(Terminal(as_json=as_json, anew=watch).show)

    def show(look: "Look") -> None:
        for output in outputs:
            output(look)

    async def command() -> None:
        async with AsyncExitStack() as stack:
            if serve is not None:
                outputs.insert(0, stack.enter_context(_serving(serve)))
            view = await stack.enter_async_context(source)
            history = stack.enter_context(open_history(folder, view.experiment))
            aggregator = Aggregator(view, history, exclude or (), report_folders=report_folders)
            try:
                await aggregator.follow(show, forever=forever)
            except get_cancelled_exc_class():
                if look := aggregator.finish():
                    files.write(look)
                raise
        if html:
            logger.info("The report is %s", html)
        if csv and not folder:
            logger.info("%s has one row, for now. With --dir, each run adds one.", csv)

    run(command, until_stopped=forever)


def export(
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the files.")],
    folders: Folders = None,
    peer: arguments.Peers = None,
    secret_file: arguments.SecretFile = None,
) -> None:
    """Write a network's best work as files: warriors, or checkpoints and tasks."""
    source = open_view(folders, peer, secret_file, None)

    async def command() -> None:
        async with source as view:
            to.mkdir(parents=True, exist_ok=True)
            written = await view.domain.export(view.store, view.blobs, to, folders or ())
        if not written:
            raise UserError("No node has published anything to export yet. Let one finish a round.")
        print(*written, sep="\n")

    run(command)


@contextmanager
def _serving(endpoint: str) -> Iterator[Callable[["Look"], None]]:
    from node.report.server import serve_report

    with serve_report(*arguments.read_endpoint("--serve", endpoint)) as server:
        logger.info("Serving the report at %s until Ctrl-C.", server.url)
        if not server.is_private:
            logger.warning("Anyone who can reach this port can read the report.")
        yield server.show
