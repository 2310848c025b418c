"""A backup is taken among the faults, restored into an empty Redis, and compared with the store before it."""

import threading
import time

from bench.chaos.timeline import REDIS_TROUBLE
from testbed.fleet import Fleet
from testbed.redis_server import RedisServer
from urlpulse.store.keys import Keys

KEYS = Keys("urlpulse", 0)
WHOLE = ("users", "api_keys", "stored_channels", "join_tokens", "sources")


class Backups:
    def __init__(self, chaos):
        self._chaos, self._rules, self._path = chaos, chaos.rules, chaos.rig.folder / "backup"
        self._redis = chaos.rig.enter_context(RedisServer(chaos.rig.folder / "restored"))
        self._restored = Fleet(chaos.rig.folder, self._redis.url, python=chaos.options.python)
        self._thread = None

    def begin(self):
        if not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._drill, name="backup", daemon=True)
            self._thread.start()

    def wait(self):
        if self._thread:
            self._thread.join()

    def _drill(self):
        chaos, judge = self._chaos, self._rules.judge
        before, older = chaos.fleet.monitors(chaos.ids()), self._path.exists() and self._path.read_bytes()
        began, done = time.time(), chaos.fleet.run("backup", self._path, status=None)
        if done.returncode:
            self._rules.tally["backups that failed without Redis"] += 1
            is_excused = chaos.timeline.spans(kinds=REDIS_TROUBLE).touch(began, time.time())
            is_kept = older == (self._path.exists() and self._path.read_bytes())
            wrong = [(f"backup {began:.0f}", began, done.stderr.strip())] * (not (is_excused and is_kept))
            return judge("backups that failed needlessly, or spoiled the older file", wrong)
        staying = set(chaos.ids())
        self._redis.cli("FLUSHALL")
        done = self._restored.run("restore", self._path, status=None)
        self._rules.tally["restored backups"] += 1
        wrong = (
            [(f"backup {began:.0f}", done.stderr.strip())]
            if done.returncode
            else self._differences([view for view in before if view.monitor.id in staying])
        )
        return judge("backups that did not restore whole", [(who, began, how) for who, how in wrong])

    def _differences(self, before):
        restored = {view.monitor.id: view for view in self._restored.monitors(v.monitor.id for v in before)}
        for old in before:
            if not (new := restored.get(name := old.monitor.id)):
                yield name, "it is missing"
            elif new.monitor != old.monitor:
                yield name, "its options differ"
            elif old.last and not (new.last and new.last.at >= old.last.at - self._chaos.options.lease):
                yield name, "its results are missing"
            elif not _past(old) <= _past(new):
                yield name, "an incident or its end is missing"
        sizes = {name: self._redis.cli("HLEN", getattr(KEYS, name)) for name in (*WHOLE, "monitors")}
        for name, size in zip(WHOLE, (1, 2, 1, 2, 1), strict=True):
            if sizes[name] != size:
                yield name, f"there are {sizes[name]}, not {size}"
        listed, due = sum(self._restored.status().states.values()), self._redis.cli("ZCARD", KEYS.due)
        if not sizes["monitors"] == listed <= due:
            yield "the index", f"{sizes['monitors']} monitors, {listed} listed, {due} on the schedule"


def _past(view):
    return {at for each in view.incidents for at in (each.started_at, each.ended_at) if at}
