"""The files in deploy/, read as their own programs would read them."""

import json
import os
import plistlib
import re
import shlex
import subprocess

import yaml

from tests.support.requirements import ROOT, require_program

DEPLOY = ROOT / "deploy"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def compose_services(**variables):
    """As Compose itself checks and resolves them. It needs no Docker engine for that."""
    command = [require_program("docker-compose"), "--file", DEPLOY / "compose.yaml"]
    command += ["--env-file", os.devnull, "--profile", "gpu", "config", "--format", "json"]
    # A warning, such as of an unset variable, would break the JSON.
    text = output_of(*command, env={"PATH": os.environ["PATH"], **variables})
    return json.loads(text.replace("$$", "$"))["services"]


def compose_command(service):
    return [*(service.get("entrypoint") or ["acdc-node"]), *service["command"]]


def kubernetes_objects():
    objects = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def kubernetes_container(name):
    (container,) = kubernetes_objects()["StatefulSet", name]["spec"]["template"]["spec"][
        "containers"
    ]
    return container


def systemd_setting(name):
    unit = (DEPLOY / "acdc-node.service").read_text().replace("\\\n", " ")
    return re.search(rf"^{name}=(.*)", unit, re.MULTILINE)[1]


def systemd_command(options):
    return shlex.split(systemd_setting("ExecStart").replace("$ACDC_OPTIONS", options))


def launchd_job():
    return plistlib.loads((DEPLOY / "acdc-node.plist").read_bytes())
