"""The report of a network: its data, its page, and the files that keep them."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from common.files import write_atomically
from node.aggregate.history import to_csv
from node.aggregate.watch import Look
from node.report import network
from node.report.page import read_template, render_page

logger = logging.getLogger(__name__)

# Long lists, which the sections give in their own, bounded form.
_RETOLD = ("models", "tasks", "refuted")


def report_data(look: Look) -> dict[str, Any]:
    assert look.section
    return {
        "summary": {
            key: value for key, value in look.summary.to_json().items() if key not in _RETOLD
        },
        "section": look.section.data,
        "network": network.data(look, look.section),
    }


def render_report(look: Look, *, live: bool = False) -> str:
    assert look.section
    experiment, entry = look.summary.experiment, look.section.entry
    return render_page(
        Path(__file__).with_name("report.html"),
        f"{experiment.schema.name} · acdc-node",
        report_data(look),
        entries=[network.ENTRY, entry, *[network.LIVE_ENTRY] * live],
        live=live,
        name=experiment.schema.name,
        experiment=experiment.id,
        section=read_template(entry.with_suffix(".html")),
    )


@dataclass
class Files:
    """Rewritten with each sample and no oftener: the page has 5 MB, and a watch may last a week."""

    html: Path | None = None
    csv: Path | None = None
    _written: object = field(default=None, init=False)

    def write(self, look: Look) -> None:
        """Once the files could be written, a failure must not end a long watch."""
        content = look.samples[-1:], look.cut_off_since
        if content == self._written:
            return
        is_first, self._written = self._written is None, content
        try:
            # Resolved, so that a link such as /dev/stdout is not itself replaced.
            if self.csv:
                write_atomically(self.csv.resolve(), to_csv(look.samples))
            if self.html:
                write_atomically(self.html.resolve(), render_report(look))
        except OSError as error:
            if is_first:
                raise
            logger.warning(
                "Can't write %s: %s. Trying again later.", error.filename, error.strerror
            )
