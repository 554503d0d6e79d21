"""A template, its scripts and its data as one HTML file that makes no request.

Strangers' text enters only as JSON, which the scripts turn into text nodes. Should that ever fail,
the page's policy still runs no script but those hashed here, and lets nothing be fetched.

Browsers refuse to load a module from a file:// address, so the page holds each as a data URL. That
has no folder to be relative to, so imports are rewritten to names, which an import map resolves.
Each module also gets a <script> with its hash, ahead of those that import it: WebKit's policy
accepts that, but not a hash in the import map.
"""

import base64
import hashlib
import json
import os
import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

_FOLDER = Path(__file__).parent
_PLOTLY = "plotly/package_data/plotly.min.js"
_IMPORT = re.compile(r'^((?:import|export)\b(?:[^;"]* from)? ")(\.[^"]+)', re.MULTILINE)

_templates = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(
    template: Path,
    title: str,
    data: object,
    *,
    entries: Sequence[Path] = (),
    charts: bool = True,
    live: bool = False,
    **context: Any,
) -> str:
    """The page holds the `entries`, what they import, and each module's stylesheet if it has one.

    `charts` adds Plotly, which is nearly 5 MB. A `live` page may ask its own server for data.
    """
    modules = _with_imports([*entries, _FOLDER / "frame" / "start.js"])
    urls = {_name(path): _data_url(source) for path, source in modules.items()}
    scripts = {"text/javascript": _plotly()} if charts else {}
    scripts["importmap"] = to_json({"imports": urls})
    hashes = [*map(_hash, modules.values())]
    styles = [_FOLDER / "frame" / "style.css", *(path.with_suffix(".css") for path in modules)]
    policy = {
        "default-src": "'none'",
        "script-src": " ".join(f"'{each}'" for each in [*hashes, *map(_hash, scripts.values())]),
        "style-src": "'unsafe-inline'",  # Plotly writes its styles as it runs
        "img-src": "data: blob:",
        "connect-src": "'self'" if live else "'none'",
        "base-uri": "'none'",
        "form-action": "'none'",
    }
    return read_template(template).render(
        title=title,
        policy="; ".join(f"{name} {allowed}" for name, allowed in policy.items()),
        styles=[path.read_text(encoding="utf-8") for path in styles if path.exists()],
        scripts=scripts,
        modules=zip(urls.values(), hashes, strict=True),
        # Without a "<", nothing in it can end the element that holds it.
        data=to_json(data).replace("<", "\\u003c"),
        live=live,
        release=version("acdc-node"),
        **context,
    )


def read_template(path: Path) -> Template:
    """What it extends or includes is named from this folder, as in `frame/page.html`."""
    return _templates.from_string(path.read_text(encoding="utf-8"))


def to_json(data: object) -> str:
    return json.dumps(data, allow_nan=False, separators=(",", ":"))


def _with_imports(entries: Sequence[Path]) -> dict[Path, str]:
    """Each module's source as the page holds it, after those of the modules that it imports."""
    sources: dict[Path, str] = {}

    def add(path: Path) -> str:
        path = Path(os.path.normpath(path))
        if path not in sources:
            source = path.read_text(encoding="utf-8")
            source = _IMPORT.sub(lambda found: found[1] + add(path.parent / found[2]), source)
            # Errors then name the file, and not its whole data URL.
            sources[path] = f"{source}//# sourceURL={_name(path)}\n"
        return _name(path)

    for entry in entries:
        add(entry)
    return sources


def _name(module: Path) -> str:
    """As in `node/report/frame/index.js`, which says nothing of where the package is installed."""
    return module.relative_to(_FOLDER.parents[1]).as_posix()


def _data_url(source: str) -> str:
    return f"data:text/javascript;base64,{base64.b64encode(source.encode()).decode()}"


@cache
def _plotly() -> str:
    """Read as a file, since importing the package would only cost time."""
    return Path(str(distribution("plotly").locate_file(_PLOTLY))).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
