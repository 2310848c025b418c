"""The package as users get it. Its dependencies are the ones installed here, so nothing is downloaded."""

import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import sysconfig
import tomllib
import venv

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from testbed.program import ROOT
from testbed.redis_server import reserve_port
from testbed.site import SiteLog
from testbed.waiting import wait_until

OFFLINE = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check")


def borrow_dependencies(folder):
    """A new environment that sees our libraries. It does not run their .pth files, so not the checkout."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return packages


def test_an_installed_copy_runs_outside_the_checkout(tmp_path, checkout, plain_environment):
    """pip builds a wheel from the repository, and installs that."""
    packages = borrow_dependencies(tmp_path / "venv")
    options = {"cwd": tmp_path, "env": plain_environment | {"URLPULSE_DATA_DIR": str(tmp_path / "data")}}
    pip = [tmp_path / "venv/bin/python", "-m", "pip"]
    target = f"git+file://{checkout}"
    subprocess.run(
        [*pip, "install", *OFFLINE, "--ignore-installed", "--no-compile", target], check=True, **options
    )

    def files(folder):
        found = (folder / "urlpulse").rglob("*.*")
        return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}

    assert files(packages) == files(checkout)
    checkout.rename(tmp_path / "gone")

    urlpulse = tmp_path / "venv/bin/urlpulse"
    with SiteLog() as sites, subprocess.Popen([urlpulse, "--role", "clock,worker"], **options) as service:
        try:
            subprocess.run([urlpulse, "add", sites.url("a")], check=True, **options)
            wait_until(lambda: sites.requests_to("a"), 90)
            listing = [tmp_path / "venv/bin/python", "-m", "urlpulse", "list", "--json"]
            wait_until(lambda: json.loads(subprocess.check_output(listing, **options))["state"] == "up")
        finally:
            service.terminate()
    assert service.returncode == 0


def test_make_run_follows_a_list_and_shows_a_link_to_the_dashboard(tmp_path, plain_environment):
    port, bin_folder = reserve_port(), tmp_path / "venv/bin"
    bin_folder.mkdir(parents=True)
    (bin_folder / "urlpulse").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m urlpulse "$@"\n')
    (bin_folder / "urlpulse").chmod(0o755)
    with SiteLog() as sites:
        (tmp_path / "my list.txt").write_text(sites.url("a"))
        command = ["make", "run", f"VENV={bin_folder.parent}", f"--old-file={bin_folder.parent}/.run"]
        command += [f"URLS={tmp_path}/my list.txt", f"ARGS=--listen 127.0.0.1:{port}"]
        with subprocess.Popen(
            command,
            cwd=ROOT,
            env=plain_environment | {"URLPULSE_DATA_DIR": str(tmp_path / "data")},
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as make:
            log = bytearray()

            def address_shown():
                if select.select([make.stderr], [], [], 0)[0]:
                    log.extend(os.read(make.stderr.fileno(), 65536))
                return f"http://127.0.0.1:{port}/login?link=".encode() in log

            try:
                wait_until(address_shown)
                wait_until(lambda: sites.requests_to("a"))
            finally:
                os.killpg(make.pid, signal.SIGINT)  # Ctrl-C
            assert b"Traceback" not in log + make.stderr.read()
    assert not (tmp_path / "data/redis/redis.sock").exists()


@pytest.mark.parametrize(
    ("args", "hint"),
    [
        ("--data-dir={folder} --listen 127.0.0.1:0", "list --data-dir '{folder}'"),
        ("--data-dir '{folder}/a b' --namespace n", "list --data-dir '{folder}/a b' --namespace 'n'"),
        ("--token hush --redis-url redis://:hush@127.0.0.1:1", "list --redis-url THE_SAME_URL"),
    ],
)
def test_make_run_keeps_to_the_store_that_its_arguments_name(tmp_path, plain_environment, args, hint):
    args, program = args.format(folder=tmp_path), tmp_path / "bin/urlpulse"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$*" >> "{tmp_path}/calls"\n')
    program.chmod(0o755)
    command = [
        "make",
        "-s",
        "run",
        f"VENV={tmp_path}",
        f"--old-file={tmp_path}/.run",
        "URLS=a",
        f"ARGS={args}",
    ]
    said = subprocess.check_output(command, cwd=ROOT, env=plain_environment, text=True)
    assert said.strip().endswith(hint.format(folder=tmp_path)) and "hush" not in said
    calls = (tmp_path / "calls").read_text().splitlines()
    assert [args.replace("'", "") in call for call in calls] == [True, True]


def test_a_missing_redis_is_announced_and_installed_only_once(tmp_path):
    scripts = {"id": "echo 0", "apt-get": f'echo "$*" >> "{tmp_path}/asked"'}
    for name, line in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "env").symlink_to(shutil.which("env"))

    def install():
        command = [ROOT / ".ci/install", "redis"]
        return subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, check=True).stderr

    assert b"No redis-server or valkey-server is on the PATH" in install()
    asked = (tmp_path / "asked").read_text()
    assert re.search(r"^install .* redis-server$", asked, re.MULTILINE)
    (tmp_path / "valkey-server").touch(mode=0o755)
    assert (install(), (tmp_path / "asked").read_text()) == (b"", asked)


def test_the_example_list_points_only_at_this_machine():
    hosts = re.findall(r"://([^/:]+)", (ROOT / "docs/example-urls.txt").read_text())
    assert set(hosts) == {"127.0.0.1"}


def test_the_lock_file_pins_every_dependency_and_nothing_but_versions():
    lines = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if line[0] != "#"]
    assert all(re.fullmatch(r"[\w.-]+==[\w.!+]+( ; [^/]+)?", line) for line in lines)
    pinned = dict(line.split(" ;")[0].split("==") for line in lines)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        assert canonicalize_name(wanted.name) in pinned, f"{wanted}: run `make lock`"
        assert pinned[canonicalize_name(wanted.name)] in wanted.specifier, f"{wanted}: run `make lock`"
