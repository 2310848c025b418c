"""Jobs that call in, at either web process and without retrying. Half of them stop now and then."""

import asyncio
import math
import random
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import aiohttp

from bench.chaos.lasting import Lasting
from bench.chaos.timeline import SETTLING
from urlpulse.model.cron import EARLY
from urlpulse.model.times import MINUTE

GRACE = 4
NOTICED = 5.5  # after its deadline: the clock waits for a web process that is up to 5 s behind
GIVING_UP = 10


@dataclass(eq=False)
class Job:
    name: str
    period: float
    is_cron: bool
    stops: bool
    says_start: bool
    silences: list = field(default_factory=list)  # [from, until]: when it may rightly go down
    skipped: deque = field(default_factory=deque)  # runs that are not judged yet
    taken: deque = field(default_factory=deque)  # the same for pushes: when sent and when answered

    @property
    def path(self):
        return f"/api/push/{self.name}-token-of-a-job"


class Jobs(Lasting):
    def __init__(self, chaos):
        self._chaos, self._rules = chaos, chaos.rules
        period = max(10, chaos.options.interval // 2)
        self._jobs = [
            Job(f"job-{n}", MINUTE if n % 3 == 2 else period, n % 3 == 2, stops=n % 2, says_start=n % 4 > 1)
            for n in range(max(12, chaos.options.monitors // 50))
        ]
        self.ids = [job.name for job in self._jobs]

    def prepare(self):
        for job in self._jobs:
            timing = {"cron": "* * * * *"} if job.is_cron else {"interval": job.period}
            token = job.path.rpartition("/")[2]
            options = {"id": job.name, "url": f"push://{job.name}", "grace": GRACE, "push_token": token}
            self._chaos.changes.call("POST", "/monitors", options | timing)
        self._added_at = time.time()

    def _keep_up(self):
        asyncio.run(self._run_all())

    async def _run_all(self):
        connector, timeout = aiohttp.TCPConnector(force_close=True), aiohttp.ClientTimeout(GIVING_UP)
        self._session = aiohttp.ClientSession(connector=connector, timeout=timeout)
        async with self._session, asyncio.TaskGroup() as self._group:
            running = [self._group.create_task(self._run(job)) for job in self._jobs]
            await asyncio.to_thread(self._ending.wait)
            for task in running:
                task.cancel()

    async def _run(self, job):
        chance = random.Random(job.name)
        due, left_out = self._added_at + chance.uniform(0, job.period / 2), 0
        if job.is_cron:
            due = math.ceil(self._added_at / MINUTE) * MINUTE
            job.silences.append([0, due])  # a run may have come while it was being added
        while True:
            await asyncio.sleep(due - time.time())
            if job.stops and not left_out and chance.random() < 0.25:
                left_out = chance.randint(1, 6)
            is_late = time.time() > due + GRACE - 1  # this process was short of CPU
            if (left_out or is_late) and not (job.silences and job.silences[-1][1] == math.inf):
                job.silences.append([due + GRACE - 1, math.inf])
            if left_out:
                left_out -= 1
                job.skipped.append(due)
            else:
                self._group.create_task(
                    self._call(job, f"http://127.0.0.1:{chance.choice(self._ports())}{job.path}")
                )
            due += job.period

    def _ports(self):
        """As a balancer does, this passes over a process that was stopped, but not over one that has died."""
        stopped, now = partial(self._chaos.timeline.spans, kinds=["stop web role"]), time.time()
        return [port for web, port in self._chaos.cast.ports.items() if not stopped(on=[web]).touch(now, now)]

    async def _call(self, job, url):
        sent = time.time()
        with suppress(aiohttp.ClientError, TimeoutError):
            if job.says_start:
                await self._ask(job, f"{url}/start")
            if await self._ask(job, url):
                job.taken.append((sent, time.time()))
                if job.silences and job.silences[-1][0] < sent + GRACE < job.silences[-1][1]:
                    job.silences[-1][1] = time.time()

    async def _ask(self, job, url):
        async with self._session.get(url) as answer:
            wrong = answer.status not in (200, 503)
            self._rules.judge("pushes that were wrongly refused", [(job.name, None, answer.status)] * wrong)
            return answer.status == 200

    def judge(self, audit):
        timeline = self._chaos.timeline
        hindered = timeline.without_redis() | timeline.spans(on=self._chaos.cast.ports, tail=NOTICED)
        clocks = [timeline.spans(on=[each.name], tail=SETTLING) for each in self._chaos.cast.clocks]
        false_downs, unnoticed, lost = [], [], []
        for job in self._jobs:
            view = audit.views[job.name]
            false_downs += [
                (job.name, each.started_at, each.detail)
                for each in view.incidents
                if not any(since <= each.started_at <= until for since, until in job.silences)
            ]
            while job.skipped and (by := job.skipped[0] + GRACE + NOTICED) < audit.began:
                run = job.skipped.popleft()
                since = run - GRACE - (EARLY if job.is_cron else job.period)
                if not (hindered.touch(since, by) or all(each.touch(run, by) for each in clocks)):
                    self._rules.tally["runs that a job left out between faults"] += 1
                    if since > self._added_at and not any(
                        each.started_at <= by < (each.ended_at or math.inf) for each in view.incidents
                    ):
                        unnoticed.append((job.name, by, ""))
            while job.taken and job.taken[0][1] < audit.began:
                sent, answered = job.taken.popleft()
                self._rules.tally["pushes"] += 1
                if not any(each.verdict == "up" and sent - 1 <= each.at <= answered for each in view.recent):
                    lost.append((job.name, sent, ""))
        self._rules.judge("jobs that pushed on time and were down", false_downs)
        self._rules.judge("jobs that stopped and were not down", unnoticed)
        self._rules.judge("pushes that were taken and not counted", lost)
