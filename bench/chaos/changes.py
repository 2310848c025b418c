"""How soon a change takes effect, in a calm: through the API by the sites' log, and through the file."""

import time

from bench.chaos.client import ask, new_key

PROMISED = 1.0


class Changes:
    def __init__(self, chaos, sites):
        self._chaos, self._rules = chaos, chaos.rules
        self._first, self._second = [site for site in sites if site.scheme == "https"]
        self._slowest = {"the API": 0.0, "the file": 0.0}

    def prepare(self):
        self._key = new_key(self._chaos.fleet, "editor", "--access", "editor")

    def call(self, method, path, body=None):
        sent = time.time()
        answer = ask(self._chaos.cast.ports["web"], method, f"/api/v1{path}", self._key, body)
        assert answer.status < 300, answer
        return sent

    def judge(self):
        first, second, path = self._first, self._second, "/monitors/edited"
        self._change("add", "POST", "/monitors", {"id": "edited", "url": first.url, "interval": 1}, first)
        self._change("edit", "PATCH", path, {"url": second.url}, second, first)
        self._change("pause", "POST", f"{path}/pause", None, None, second)
        self._change("resume", "POST", f"{path}/resume", None, second)
        self._change("remove", "DELETE", path, None, None, second)
        self._edit_file()

    def _change(self, name, method, path, body, starts=None, stops=None):
        checks, sent, delays = self._chaos.checks, self.call(method, path, body), []
        if starts:
            delays.append((checks.wait_for_start(starts.name, sent, 5) or time.time()) - sent)
        if stops:
            checks.wait_for_start(stops.name, sent + PROMISED, sent + PROMISED + 2 - time.time())
            delays.append(max(checks.starts[stops.name], default=0) - sent)
        self._note("the API", name, sent, max(delays))

    def _edit_file(self):
        """Timed by the clocks' logs: asking the store again and again would take CPU from the sites."""
        before = self._syncs()
        old, new = self._chaos.list.edit()
        written = time.time()
        while self._syncs() == before and time.time() < written + 10:
            time.sleep(0.02)
        self._note("the file", "edit", written, time.time() - written)
        stored = {view.monitor.id for view in self._chaos.fleet.monitors(s.name for s in old + new)}
        wrong = stored ^ {site.name for site in new}
        self._rules.judge("edits of the file that were not stored", [(name, written, "") for name in wrong])

    def _syncs(self):
        return sum(each.log_path.read_bytes().count(b" unchanged\n") for each in self._chaos.cast.clocks)

    def _note(self, way, name, at, delay):
        self._slowest[way] = max(self._slowest[way], delay)
        self._rules.tally["timed changes"] += 1
        late = [(f"{name} through {way}", at, f"{delay:.3f} s")] * (delay > PROMISED)
        self._rules.judge("changes that took too long", late)

    def report(self):
        print(f"slowest change: {', '.join(f'{s:.2f} s through {way}' for way, s in self._slowest.items())}")
