"""Runs benchmarks one after the other. Each is also a module with options: `python -m bench.idle -h`."""

import argparse
import subprocess
import sys

RUNS = {
    "cost": ["cost"],
    "cost_http": ["cost", "--web", "http"],
    "cost_https": ["cost", "--web", "https"],
    "long_list": ["long_list"],
    "hanging": ["hanging"],
    "guest": ["guest"],
    "overload": ["overload"],
    "distant": ["distant"],
    "joined": ["joined"],
    "schedule": ["schedule", "--hanging", "0.3"],
    "million": ["million"],
    "capacity": ["capacity"],
    "idle": ["idle"],
    "idle_channels": ["idle_channels"],
    "imports": ["imports"],
    "backup": ["backup"],
    "refusals": ["refusals"],
    "herd": ["herd"],
    "dashboard": ["dashboard"],
    "reports": ["reports"],
    "scrape": ["scrape"],
    "probe_limits": ["probe_limits"],
}

parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
parser.add_argument("names", nargs="*", default=["cost"], help=f"all, or some of: {', '.join(RUNS)} (cost)")
names = parser.parse_args().names
if unknown := set(names) - {*RUNS, "all"}:
    parser.error(f"there is no benchmark {min(unknown)}")
failed = False
for name in RUNS if "all" in names else names:
    print(f"\n== {name}", flush=True)
    module, *options = RUNS[name]
    failed |= subprocess.run([sys.executable, "-m", f"bench.{module}", *options]).returncode != 0
sys.exit(failed)
