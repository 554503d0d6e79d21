"""Stands where `vllm` would: it takes `serve MODEL --host H --port P`, and has a child of its own.

A MODEL that is a GGUF file is really served, by llama-server. Any other name gets a scripted
server that describes its own process, and a child that ignores SIGTERM.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import threading

from tests.support.requirements import ROOT
from tests.support.scripted import Fail, scripted_server

STUBBORN = "import signal, time; signal.signal(15, signal.SIG_IGN); print(); time.sleep(600)"


def install(folder):
    program = folder / "vllm"
    command = shlex.join([sys.executable, "-m", "tests.backends.vllm_stand_in"])
    program.write_text(f'#!/bin/sh\ncd {shlex.quote(str(ROOT))} && exec {command} "$@"\n')
    program.chmod(0o755)
    return program


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("verb", choices=["serve"])
    parser.add_argument("model")
    parser.add_argument("--host", choices=["127.0.0.1"], required=True)
    parser.add_argument("--port", required=True)
    parser.add_argument("--max-model-len", default="1024")
    options = parser.parse_args()
    key = os.environ["VLLM_API_KEY"]
    if options.model.endswith(".gguf"):
        command = ["llama-server", "-m", options.model, "--host", options.host, "-t", "1"]
        command += ["--port", options.port, "-c", options.max_model_len, "--api-key", key]
        sys.exit(subprocess.call(command))
    if options.model == "too-big":
        print("\x1b[1;36m(EngineCore)\x1b[0m torch.OutOfMemoryError: CUDA out of memory")
        sys.exit("RuntimeError: Engine core initialization failed. See root cause above.")

    child = subprocess.Popen([sys.executable, "-uc", STUBBORN], stdout=subprocess.PIPE)
    child.stdout.readline()

    def script(request):
        if request.headers.get("authorization") != f"Bearer {key}":
            return Fail(401)
        if request.text == "crash":
            os._exit(1)
        seen = {"context": options.max_model_len, "variables": list(os.environ)}
        return json.dumps({"pids": [os.getpid(), child.pid], **seen})

    if options.model == "slow":
        threading.Event().wait()
    with scripted_server(script, int(options.port)):
        threading.Event().wait()


if __name__ == "__main__":
    main()
