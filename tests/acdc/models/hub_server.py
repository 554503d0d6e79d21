"""As much of the Hugging Face hub as its client needs, serving folders on loopback."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c" * 40
TOKEN = "hf_dummy"


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._answer()

    def do_GET(self):
        self.wfile.write(self._answer())

    def log_message(self, *_):
        pass

    def _answer(self):
        status, body = self._find()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return body

    def _find(self):
        path = self.path.partition("?")[0].removeprefix("/api/models")
        _, _owner, model, action, *rest = [*path.split("/"), "", ""]
        folder = self.server.folder / model
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or not model or not folder.is_dir():
            return 401, b"{}"
        if action == "resolve":
            if self.command == "GET":
                self.server.downloads.append(f"{model}/{rest[1]}")
            return 200, (folder / rest[1]).read_bytes()
        files = [
            {
                "type": "file",
                "path": file.name,
                "rfilename": file.name,
                "size": file.stat().st_size,
                "oid": hashlib.sha1(file.read_bytes()).hexdigest(),
            }
            for file in folder.iterdir()
        ]
        about = files if action == "tree" else {"id": model, "sha": COMMIT, "siblings": files}
        return 200, json.dumps(about).encode()


@contextmanager
def serve_hub(folder):
    """Each folder in `folder` is a gated model, under any owner."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.folder, server.downloads = folder, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
