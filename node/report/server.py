"""The live report. Its threads read only the latest look, never the network or a database."""

import errno
import gzip
import hashlib
import ipaddress
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import urlsplit

from common.errors import UserError
from node.aggregate.history import to_csv
from node.aggregate.watch import Look
from node.report.document import render_report, report_data
from node.report.page import to_json

MAX_CONNECTIONS = 64

_ROUTES: dict[str, tuple[str, Callable[[Look], str]]] = {
    "/": ("text/html", lambda look: render_report(look, live=True)),
    "/data.json": ("application/json", lambda look: to_json(report_data(look))),
    "/report.html": ("text/html", render_report),
    "/history.csv": ("text/csv", lambda look: to_csv(look.samples)),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page itself has the rest
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # there it would share a port that is taken
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int) -> None:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        self.address_family, *_, address = found[0]
        super().__init__(address, _Handler)  # type: ignore[arg-type]
        bound = ipaddress.ip_address(address[0])
        self.is_private = bound.is_loopback
        shown = "localhost" if bound.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self.server_address[1]}/"
        own = socket.gethostname().lower()
        self._names = {
            "localhost",
            host.lower(),
            *([] if self.is_private else [own, f"{own}.local"]),
        }
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        self._rendering = threading.Lock()
        self._latest: tuple[Look, dict[str, tuple[bytes, str]]] | None = None

    def show(self, look: Look) -> None:
        self._latest = look, {}

    def is_named(self, host_header: str) -> bool:
        """A stranger's site could point a name of its own here, and so read the report."""
        with suppress(ValueError):
            name = urlsplit(f"//{host_header}").hostname or ""
            return name in self._names or bool(ipaddress.ip_address(name))
        return False

    def compressed(self, route: str) -> tuple[bytes, str] | None:
        """A body and its tag, made once a look however many ask. None before the first look."""
        if not (latest := self._latest):
            return None
        look, bodies = latest
        with self._rendering:
            if route not in bodies:
                text = _ROUTES[route][1](look).encode()
                bodies[route] = gzip.compress(text, 1), f'"{hashlib.sha256(text).hexdigest()}"'
            return bodies[route]

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # the reader left
                super().finish_request(request, client_address)
        finally:
            self._places.release()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        route = self.path.partition("?")[0]
        if not self.server.is_named(self.headers.get("Host", "")):
            self._refuse(HTTPStatus.FORBIDDEN, "Use an IP address, or the HOST given to --serve.")
        elif route not in _ROUTES:
            self._refuse(HTTPStatus.NOT_FOUND, "The report is at /.")
        elif found := self.server.compressed(route):
            self._send_route(route, *found)
        else:
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "Reading the records…", Refresh="2")

    do_HEAD = do_GET  # noqa: N815

    def _send_route(self, route: str, body: bytes, tag: str) -> None:
        kind = _ROUTES[route][0]
        if self.headers.get("If-None-Match") == tag:
            self._send(HTTPStatus.NOT_MODIFIED, kind, b"", {"ETag": tag})
        elif "gzip" in self.headers.get("Accept-Encoding", ""):
            self._send(HTTPStatus.OK, kind, body, {"ETag": tag, "Content-Encoding": "gzip"})
        else:
            self._send(HTTPStatus.OK, kind, gzip.decompress(body), {"ETag": tag})

    def _refuse(self, status: HTTPStatus, sentence: str, **headers: str) -> None:
        self._send(status, "text/plain", f"{sentence}\n".encode(), headers)

    def _send(self, status: HTTPStatus, kind: str, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        for name, value in {**_HEADERS, **headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def version_string(self) -> str:
        return "acdc-node"

    def log_message(self, *_: Any) -> None:
        """A page asks every two seconds, and what a stranger asks for is not for the terminal."""


@contextmanager
def serve_report(host: str, port: int) -> Iterator[Server]:
    try:
        server = Server(host, port)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} of {host} is taken. Stop what uses it, or choose another --serve."
            ) from None
        cause = getattr(error, "strerror", None) or "that is no host name"
        raise UserError(
            f"Can't serve on {host}:{port}: {cause}. Give --serve a port over 1023, and an address "
            "of this machine or none."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
