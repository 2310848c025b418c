"""The processes of a round. The first of each role is never killed, or a leak in it could not show."""

import re
import signal
import time

from bench.rig import program
from testbed.fleet import Fleet
from testbed.redis_server import reserve_port

SHARED, JOINED = ("east", "west", "south"), ("office", "branch")
WEB_FILES = 4096  # the limit of the worker with the web role
_TROUBLE = re.compile(r"^(?:\S+ (?:ERROR|CRITICAL) |Traceback|Exception ignored).*", re.MULTILINE)


class Cast:
    def __init__(self, rig, web, options, team_url, manager_url):
        self.redis = rig.redis
        self.fleet = fleet = rig.enter_context(
            # The trash is emptied early, so that it does not hide a leak in Redis.
            Fleet(
                rig.folder, rig.redis.url, python=options.python, dns_server=web.dns_server, keep_removed="2m"
            )
        )
        checking = (*web.resolver_prefix, "env", f"SSL_CERT_FILE={web.ca_file}")
        # Several edits and a burst can fall into one sync while Redis is away.
        source = ("--source", "sites.jsonl", "--max-remove", "50%")
        timing = ("--interval", options.interval, "--timeout", options.timeout)
        cap = ("--concurrency", options.concurrency) if options.concurrency else ()
        ports = reserve_port(), reserve_port()

        def start_two(role, *flags):
            return [fleet.start_role(role, *flags, name=f"{role}-{n}") for n in (1, 2)]

        def start_worker(name, *flags, role="worker", prefix=checking):
            return fleet.start_role(role, *cap, "--location", name, *flags, name=name, prefix=prefix)

        def join(name, port):
            (location,) = fleet.json("location", "add", name)
            flags = ("--join", f"http://127.0.0.1:{port}", "--join-token", location["token"])
            return start_worker(name, *flags, prefix=(*checking, "URLPULSE_REDIS_URL="))

        fleet.run("channel", "add", "manager", manager_url, "--after", f"{options.after}s")
        self.notifiers = start_two("notifier", "--notify", f"team={team_url}")
        self.clocks = start_two("clock", *source, *timing)
        listen = [("--listen", f"127.0.0.1:{port}") for port in ports]
        limited = (program("prlimit"), f"--nofile={WEB_FILES}", *checking)
        self.workers = [
            start_worker(SHARED[0], *listen[0], role="worker,web", prefix=limited),
            *map(start_worker, SHARED[1:]),
        ]
        self.webs = [self.workers[0], fleet.start_role("web", *listen[1], name="web")]
        self.ports = {service.name: port for service, port in zip(self.webs, ports, strict=True)}
        self.joined = list(map(join, JOINED, ports))
        self.never_killed = [each[0] for each in (self.clocks, self.workers, self.joined, self.notifiers)]
        self._read = dict.fromkeys(fleet.services, 0)

    def wait(self):
        self.fleet.wait_for_roles(clock=2, worker=5, notifier=2, web=2)

    def judge_end(self, rules, service, status):
        """It has been killed or stopped. One that is still loading has no handler for SIGTERM."""
        wrong = status not in (0, -signal.SIGKILL, -signal.SIGTERM)
        rules.judge("processes that died", [(service.name, None, f"exit status {status}")] * wrong)

    def judge(self, rules, timeline):
        away, now = timeline.spans, time.time()
        rules.judge(
            "processes that died",
            [
                (each.name, None, f"exit status {each.process.returncode}")
                for each in self.fleet.services
                if not each.running and not away(on=[each.name]).touch(now, now)
            ],
        )
        for service, offset in self._read.items():
            with service.log_path.open("rb") as log:
                log.seek(offset)
                lines, _, rest = log.read().rpartition(b"\n")
                self._read[service] = log.tell() - len(rest)
            found = _TROUBLE.findall(lines.decode())
            # By its first words, so that one error does not hide another.
            named = [(f"{service.name} '{' '.join(line.split()[2:6])}'", None, line[:600]) for line in found]
            rules.judge("errors that a process logged", named)
