"""Flat memory. What counts is the least that is used in each calm, since faults rightly take more."""

import time
from collections import Counter

import psutil

from bench.chaos.backups import KEYS

GROWTH = 1.1  # at most, over the first calm after the warm-up
MORE_FILES = 30
# These keep the past, and grow until the limits that the manual states.
PAST = ("history", "incident", "notes", "timelines", "check_log", "audit", "outages")
REDIS_SLACK = 0.5  # MB: a hash's table doubles


class Memory:
    def __init__(self, chaos):
        self._chaos, self._rules = chaos, chaos.rules
        self._calms, self._base, self._base_keys = [], None, None

    def _sample(self):
        """One that has died has broken another rule."""
        sizes, files = {}, {}
        for each in self._chaos.cast.never_killed:
            process = each.running and psutil.Process(each.pid)
            sizes[f"{each.name} MB"] = process.memory_info().rss / 1e6 if process else 0
            files[f"{each.name} fds"] = process.num_fds() if process else 0
        return sizes | files

    def now(self):
        sizes = [f"{name[:-3]} {size:.0f}" for name, size in self._sample().items() if name.endswith("MB")]
        return f"MB: {', '.join(sizes)}, driver {psutil.Process().memory_info().rss / 1e6:.0f}"

    def watch(self, until):
        self._least = self._sample()
        while time.time() < until:
            time.sleep(0.5)
            self._least = {name: min(size, self._least[name]) for name, size in self._sample().items()}

    def judge(self):
        """Redis is killed too often for its process to tell anything, so its keys are weighed."""
        redis, keys, second = self._chaos.cast.redis, Counter(), time.time() - self._rules.began
        for key in redis.cli("KEYS", "*"):
            kind = key.removeprefix(KEYS.prefix).partition(":")[0]
            keys[kind] += (redis.cli("MEMORY", "USAGE", key, "SAMPLES", 0) or 0) / 1e6
        past = sum(keys.pop(kind) for kind in list(keys) if kind.startswith(PAST))
        calm = {"second": second, **self._least, "Redis MB": keys.total(), "its past MB": past}
        self._calms.append(calm)
        self._rules.say(", ".join(f"{name} {size:.1f}" for name, size in list(calm.items())[1:]))
        self._rules.say(
            f"largest keys: {', '.join(f'{kind} {size:.2f}' for kind, size in keys.most_common(6))}"
        )
        if base := self._base:
            self._rules.tally["calms after the warm-up"] += 1
            limits = {n: base[n] * GROWTH if n.endswith("MB") else base[n] + MORE_FILES for n in self._least}
            limits["Redis MB"] = base["Redis MB"] * GROWTH + REDIS_SLACK
            notes = {
                "Redis MB": f", most of all {[kind for kind, _ in (keys - self._base_keys).most_common(3)]}"
            }
            self._rules.judge(
                "memory or descriptors that grew after the warm-up",
                (
                    (name, None, f"from {base[name]:.1f} to {calm[name]:.1f}{notes.get(name, '')}")
                    for name, limit in limits.items()
                    if calm[name] > limit
                ),
            )
        elif second >= self._chaos.options.warm_up:
            self._base, self._base_keys = calm, keys

    def report(self):
        print()
        for name in self._calms[0] if self._calms else ():
            print(f"{name:<16}" + "".join(f"{calm[name]:9.{int('MB' in name)}f}" for calm in self._calms))
        if not self._rules.tally.get("calms after the warm-up"):
            print("Memory is not judged: that takes two calms after --warm-up.")
        print()
