"""A process loads only the libraries that its work needs. Each costs memory, and time at every start."""

import json
import subprocess
import sys

# One process does them all, each on top of those before it.
STEPS = """
import asyncio, contextlib, importlib, json, sys

loaded = {}

def note(step):
    loaded[step] = list(sys.modules)

def load(role, **flags):
    from urlpulse import app, settings
    importlib.import_module(app.ROLE_MODULES[role]).validate(settings.load_settings(**flags))

async def open_probe():
    from urlpulse.probe.probe import Probe
    async with Probe():
        pass

from urlpulse.cli import main
with contextlib.suppress(SystemExit):
    main(["--help"])
note("help")
load("clock")
load("notifier")
note("clock and notifier")
load("notifier", notify=["webhook+http://127.0.0.1/", "json://127.0.0.1/"])
note("channels")
load("worker")
asyncio.run(open_probe())
note("worker")
load("web")
note("web")
print(json.dumps(loaded))
"""
FIRST_NEEDED_BY = {
    "help": {"argparse"},
    "clock and notifier": {"redis"},
    "channels": {"urlpulse.channels.channel", "urlpulse.answers"},
    "worker": {"aiohttp", "aiodns"},
    "web": {"aiohttp.web"},
}
ONLY_WHEN_USED = {"apprise", "dns", "jinja2", "joserfc", "openpyxl", "prometheus_client", "rich", "yaml"}


def test_each_role_loads_only_its_own_libraries():
    done = subprocess.run([sys.executable, "-c", STEPS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shown, _, last_line = done.stdout.rstrip().rpartition("\n")
    assert "examples:" in shown
    loaded = json.loads(last_line)
    watched, needed = ONLY_WHEN_USED.union(*FIRST_NEEDED_BY.values()), set()
    for step, libraries in FIRST_NEEDED_BY.items():
        needed |= libraries
        assert watched.intersection(loaded[step]) == needed, step
    assert "uvloop" not in loaded["help"]
