"""One object that sums up a network. It depends on the records alone, not on who holds them."""

from collections.abc import Collection
from typing import Any

from common.errors import UserError
from gossip import RecordStore
from node.aggregate.view import View
from node.run.progress import Progress, progress_of

FORMAT = 1


def aggregate(view: View) -> dict[str, Any]:
    return summarise(view, view.store.digest(), [])


def summarise(view: View, records_digest: str, excluded: list[str]) -> dict[str, Any]:
    """`view` is without the excluded nodes, and the digest is of all records."""
    store = view.store
    return {
        "format": FORMAT,
        "experiment": view.experiment.id,
        "name": view.experiment.schema.name,
        "domain": view.experiment.schema.domain,
        "records_digest": records_digest,
        "excluded": excluded,
        "nodes": [_node(author, progress_of(store, author)) for author in store.authors()],
        **view.domain.summarise(store, view.cache),
    }


def authors_named(names: Collection[str], store: RecordStore) -> list[str]:
    return sorted({_author_named(name, store) for name in names})


def _node(author: str, progress: Progress | None) -> dict[str, Any]:
    progress = progress or Progress(backend="unknown", state="unknown")
    return {
        "id": author,
        **progress.model_dump(exclude={"counts"}),
        "received": progress.received,
        "niche_novelty": progress.niche_novelty,
        "outcomes": progress.outcomes(),
    }


def _author_named(name: str, store: RecordStore) -> str:
    """Tables show the end of an id, so that is enough."""
    matches = [author for author in store.authors() if author.endswith(name.strip().lstrip("…"))]
    if len(matches) != 1:
        raise UserError(
            f"--exclude {name!r} fits {len(matches)} nodes of this network. "
            "Give a node's id, or the end of it, as `aggregate` shows it."
        )
    return matches[0]
