"""Each file before the checker that its users would run."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from tests.deploy.files import (
    DEPLOY,
    compose_services,
    kubernetes_container,
    kubernetes_objects,
    launchd_job,
    output_of,
    systemd_setting,
)
from tests.support.requirements import ROOT, require, require_program

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def installed(name):
    program = Path(sys.executable).with_name(name)
    require(program.exists(), f"{name} is not in this environment")
    return program


def test_hadolint_accepts_the_images():
    assert output_of(installed("hadolint"), *DEPLOY.rglob("Dockerfile")) == ""


def test_the_image_is_given_every_package_and_no_folder_of_a_node():
    first, *rest = [
        line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[0] != "#"
    ]
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {*packages, "requirements", "scripts", "pyproject.toml", PROJECT["project"]["readme"]}
    assert first == "*"
    assert {line[1:] for line in rest if line[0] == "!"} == needed


def test_every_container_runs_this_release():
    images = {service["image"] for name, service in compose_services().items() if name != "vllm"}
    images |= {kubernetes_container(name)["image"] for name in ("acdc-founder", "acdc-follower")}
    images |= set(re.findall(r"-t (\S+)", (DEPLOY / "Dockerfile").read_text()))
    assert images == {f"acdc-node:{PROJECT['project']['version']}"}


def test_compose_gives_keys_only_to_the_services_that_use_them():
    services = compose_services(OPENAI_API_KEY="dummy-openai", HF_TOKEN="dummy-hub")
    assert [name for name in services if "dummy-openai" in str(services[name])] == ["second"]
    assert [name for name in services if "dummy-hub" in str(services[name])] == ["vllm"]
    assert "dummy-openai" not in str(services["second"]["command"])


@pytest.mark.slow
def test_the_manifest_fits_the_kubernetes_schemas():
    report = output_of(installed("kubernetes-validate"), "--strict", DEPLOY / "kubernetes.yaml")
    assert report.count(" passed ") == len(kubernetes_objects())


def test_systemd_accepts_the_unit_and_rates_it_well_confined(tmp_path):
    analyze, unit = require_program("systemd-analyze"), tmp_path / "acdc-node.service"
    # It insists on a program that exists.
    program = systemd_setting("ExecStart").split()[0]
    unit.write_text((DEPLOY / unit.name).read_text().replace(program, sys.executable))
    assert unit.name not in output_of(analyze, "verify", unit)
    output_of(analyze, "security", "--offline=true", "--threshold=20", unit)


def test_launchd_restarts_a_failed_node_but_not_a_finished_one():
    job = launchd_job()
    assert job["Label"] == "acdc-node"
    assert job["KeepAlive"] == {"SuccessfulExit": False}
    assert job["ThrottleInterval"] >= 60


@pytest.mark.parametrize("script", sorted(DEPLOY.glob("*.sh")), ids=lambda path: path.name)
def test_shellcheck_accepts_the_scripts(script):
    assert output_of(require_program("shellcheck"), script) == ""
