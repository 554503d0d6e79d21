"""A template, its scripts and its data as one HTML file that makes no request.

Strangers' text enters only as JSON, which the scripts turn into text nodes. Should that ever fail,
the page's policy still runs no script but those hashed here, and lets nothing be fetched.
"""

import base64
import hashlib
import json
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_FOLDER = Path(__file__).parents[1]
_FRAME_SCRIPTS = (
    "report/frame/elements.js",
    "report/frame/theme.js",
    "report/frame/names.js",
    "report/frame/table.js",
)
_PLOTLY = "plotly/package_data/plotly.min.js"

_templates = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(
    template: str,
    title: str,
    data: object,
    *,
    scripts: Sequence[str] = (),
    styles: Sequence[str] = (),
    charts: bool = True,
    live: bool = False,
    **context: Any,
) -> str:
    """`charts` adds Plotly, which is nearly 5 MB. A `live` page may ask its own server for data."""
    names = [
        *_FRAME_SCRIPTS,
        *["report/frame/chart.js"] * charts,
        *scripts,
        "report/frame/start.js",
    ]
    sources = [*([_plotly()] if charts else []), *map(_asset, names)]
    policy = {
        "default-src": "'none'",
        "script-src": " ".join(map(_hash, sources)),
        "style-src": "'unsafe-inline'",  # Plotly writes its styles as it runs
        "img-src": "data: blob:",
        "connect-src": "'self'" if live else "'none'",
        "base-uri": "'none'",
        "form-action": "'none'",
    }
    return _templates.get_template(template).render(
        title=title,
        policy="; ".join(f"{name} {allowed}" for name, allowed in policy.items()),
        styles=[_asset(name) for name in ("report/frame/style.css", *styles)],
        scripts=sources,
        # Without a "<", nothing in it can end the element that holds it.
        data=to_json(data).replace("<", "\\u003c"),
        live=live,
        release=version("acdc-node"),
        **context,
    )


def to_json(data: object) -> str:
    return json.dumps(data, allow_nan=False, separators=(",", ":"))


def _asset(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


@cache
def _plotly() -> str:
    """Read as a file, since importing the package would only cost time."""
    return Path(str(distribution("plotly").locate_file(_PLOTLY))).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
