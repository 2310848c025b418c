"""Push monitors over days, under a set clock."""

import pytest

from urlpulse.model.maintenance import Window
from urlpulse.model.push import Push
from urlpulse.model.times import DAY, HOUR, MINUTE, format_moment
from urlpulse.operations import maintenance as planning
from urlpulse.operations import monitors
from urlpulse.operations import pushes as operations
from urlpulse.operations.selection import Selection
from urlpulse.rules import spans
from urlpulse.rules.past import Reporter
from urlpulse.store import upkeep
from urlpulse.store.alerting import maintenance
from urlpulse.store.schedule import processes, pushes, recording
from urlpulse.store.search import index

JOB = Selection(["a"])


class Job:
    """A push monitor, with the test in the roles of its job, the web role and the clock."""

    def __init__(self, world):
        self.world, self.webs = world, ["web"]

    async def add(self, interval="1d", grace="10m", **options):
        await pushes.listen(self.world.store, 0, "web", is_new=True)
        await self.world.add(url="push://backup", interval=interval, grace=grace, **options)
        self.token = (await self.world.view()).monitor.push_token

    async def push(self, *fields):
        (found,) = await pushes.find(self.world.store, self.token)
        return await operations.take(self.world.store, 0, [(found, Push(*fields))], "web")

    async def wait(self, seconds, *, web=True, clock=True):
        world, end = self.world, round(self.world.now + seconds, 3)
        while world.now < end:
            due = await world.due() if clock else None
            await world.go_to(min(max(due or end, world.now), end))
            for name in self.webs if web else ():  # as if each had spoken each second
                await pushes._listen(world.store, 0, name, 0, False, False, 400 * DAY, 400 * DAY)
            if clock:
                await world.tick()

    async def outage(self, seconds, *, clock=False):
        await self.wait(seconds, web=False, clock=clock)
        await self.world.tick()  # the clock is back first
        await pushes.listen(self.world.store, 0, "web", is_new=True)

    async def seen(self):
        view = await self.world.view()
        return view.state, view.last and view.last.reason

    async def is_out(self):
        problems = (await processes.read_status(self.world.store)).problems
        return "pushes" in [problem.cause for problem in problems]

    async def told(self):
        return [event.type for event in await self.world.events()]


@pytest.fixture
def job(world):
    return Job(world)


async def test_a_daily_job_is_up_until_its_grace_ends_and_down_at_once(job, world):
    await job.add()
    await job.wait(20 * HOUR)
    assert await job.seen() == ("pending", None)
    for _ in range(5):
        assert await job.push("up", "42 files", "1500")
        for _ in range(4):
            await job.wait((DAY + 10 * MINUTE - 1) / 4)
            view = await world.view()
            assert (view.state, view.overdue_by, (await index.count(world.store))["up"]) == ("up", 0, 1)
    assert (view.last.detail, view.last.latency_ms) == ("42 files", 1500)
    assert spans.last(view.history, DAY) == {"uptime": 1, "coverage": 1, "downtime_s": 0, "latency_ms": 1500}

    await job.wait(1)
    assert (await job.seen(), await job.told()) == (("down", "missed"), ["down"])
    assert (await world.view()).last_failure.detail == (
        "no push within 1d and 10m of grace; the last came at 2030-01-20 08:39:56 UTC"
    )
    await job.wait(5 * DAY + HOUR)
    assert (await world.view()).overdue_by == 0
    await job.push()
    view = await world.view()
    assert (view.state, await job.told()) == ("up", ["down", "up"])
    assert spans.last(view.history, 30 * DAY)["downtime_s"] == 5 * DAY + HOUR
    status = await processes.read_status(world.store)
    assert (status.checks["ok"], status.checks["missed"], status.missed) == (6, 6, 0)
    assert await world.queued() == []


async def test_a_grace_longer_than_three_intervals_is_not_stale(job, world):
    await job.add("1m", "1h")
    await job.push()
    await job.wait(HOUR + 59)
    view = await world.view()
    assert (view.state, view.overdue_by) == ("up", 0)
    await job.wait(1)
    assert await job.seen() == ("down", "missed")


async def test_a_job_that_never_calls_is_missed(job, world):
    await job.add()
    await job.wait(DAY + 10 * MINUTE)
    assert (
        "none has come since it was added or resumed at 2030-01-15 12:00" in (await world.view()).last.detail
    )


async def test_a_failure_is_told_at_once_unless_failures_is_given(job, world):
    await job.add()
    await job.push("down", "disk full")
    (event,) = await world.events()
    assert (event.type, event.result.detail) == ("down", "the job reported down: disk full")

    await job.push()
    await monitors.edit(world.store, JOB, {"failures": 3})
    for state in ("up", "up", "down"):
        await job.wait(DAY)
        await job.push("down")
        assert await job.seen() == (state, "status")
    await job.push()
    await job.wait(DAY + 10 * MINUTE)
    assert await job.seen() == ("down", "missed")


@pytest.mark.parametrize("clock", [False, True])
@pytest.mark.parametrize(
    ("before", "lasts"), [(1, 2), (5 * MINUTE, MINUTE), (HOUR, 2 * HOUR), (HOUR, 2 * DAY)]
)
async def test_our_outage_when_a_push_is_due_is_not_the_jobs(job, world, before, lasts, clock):
    await job.add()
    await job.push()
    await job.wait(DAY - before)
    await job.outage(lasts, clock=clock)
    await job.wait(DAY)
    assert (await world.view()).last.detail.startswith(
        "a push was due while URLPulse could not take one from"
    )
    assert "down" not in await job.told()
    await job.wait(10 * MINUTE)
    assert await job.seen() == ("down", "missed")


@pytest.mark.parametrize("gaps", [[], [DAY - 30], [DAY + 30]])
@pytest.mark.parametrize("after", [MINUTE, 12 * HOUR, DAY - 16 * MINUTE])
async def test_an_outage_at_another_time_hides_nothing(job, after, gaps):
    await job.add()
    await job.push()
    for gap in gaps:
        await job.wait(gap)
        await job.push()
    await job.wait(after)
    await job.outage(5 * MINUTE)
    await job.wait(DAY + 5 * MINUTE - after)
    assert await job.seen() == ("down", "missed")


async def test_the_jobs_own_rhythm_says_when_a_push_was_due(job):
    await job.add("26h", "1m")
    await job.push()
    await job.wait(DAY)
    await job.push()
    await job.wait(DAY - 10)
    await job.outage(20)
    await job.wait(DAY - 10)
    assert await job.seen() == ("up", "local")


@pytest.mark.parametrize("off_by", [15 * MINUTE, 12 * HOUR, DAY + 15 * MINUTE])
async def test_a_push_at_an_odd_time_does_not_move_the_time_of_the_next(job, off_by):
    """It was held up, or sent again, or the job was run by hand."""
    await job.add(grace="5m")
    await job.push()
    await job.wait(off_by)
    await job.push()
    told = await job.told()
    await job.wait(DAY - off_by % DAY - 10)
    await job.outage(20)
    await job.wait(DAY - 10)
    assert (await job.seen(), await job.told()) == (("up", "local"), told)
    await job.wait(6 * MINUTE)
    assert await job.seen() == ("down", "missed")


async def test_pushes_that_our_outage_held_up_do_not_say_when_the_job_runs(job, world):
    await job.add("20s", "4s")
    await job.push()
    await job.wait(19)
    await job.wait(33, web=False)
    for _ in ("sent at 20 s", "sent at 40 s"):
        await job.push()
    await world.wait(1)
    await pushes.listen(world.store, 0, "web")
    await job.wait(6.5)
    await job.outage(1.5)
    await job.wait(23, clock=False)
    await world.tick()
    assert (await job.seen(), "down" in await job.told()) == (("up", "local"), False)
    await job.wait(1)
    assert await job.seen() == ("down", "missed")


async def test_a_push_in_a_short_outage_lets_none_at_another_time_hide_a_missed_run(job):
    await job.add()
    await job.wait(HOUR)
    await job.wait(5 * MINUTE, web=False)
    await job.push()
    await job.outage(5 * MINUTE)
    await job.wait(12 * HOUR)
    await job.outage(MINUTE)
    await job.wait(12 * HOUR + 4 * MINUTE)
    assert await job.seen() == ("down", "missed")


@pytest.mark.parametrize("is_ours", [True, False])
async def test_a_run_whose_end_is_lacking_is_judged_by_its_own_start_not_the_next(job, world, is_ours):
    await job.add("10m", "1m", max_runtime="10m")
    await job.push()
    await job.push("", "", "", "start")
    started = format_moment(world.now)
    await job.wait(2 * MINUTE)
    await (job.outage if is_ours else job.wait)(10)
    await job.wait(8 * MINUTE - 11)
    await job.push("", "", "", "start")
    await job.wait(1)
    assert await job.seen() == (("up", "local") if is_ours else ("down", "timeout"))
    assert is_ours or f"started at {started}," in (await world.view()).last.detail


@pytest.mark.parametrize(("before", "seen"), [(5, ("up", "local")), (2 * MINUTE, ("down", "missed"))])
async def test_a_run_whose_start_we_could_not_take_may_be_longer_than_the_last(job, before, seen):
    await job.add("1h", "1m", max_runtime="30m")
    await job.push("", "", "", "start")
    await job.wait(5 * MINUTE)
    await job.push()
    await job.wait(55 * MINUTE - before)
    await job.outage(10)
    await job.wait(20 * MINUTE)
    assert await job.seen() == seen


async def test_without_a_web_role_it_goes_stale_and_says_so(job):
    await job.add("1m", "10s")
    await job.push()
    await job.wait(10 * MINUTE, web=False)
    assert (await job.seen(), await job.told()) == (("stale", "local"), ["stale"])


async def test_a_web_role_that_has_just_died_is_waited_for(job):
    await job.add("1m", "0s")
    await job.push()
    await job.wait(59)
    await job.wait(7, web=False)
    assert await job.seen() == ("up", "local")


@pytest.mark.parametrize("ends_by", ["waking", "being forgotten"])
async def test_a_silent_web_process_is_an_outage_though_another_is_well(job, world, ends_by):
    await job.add("1h", "10s")
    await job.push()
    await job.wait(HOUR - 1)
    await pushes.listen(world.store, 0, "other")
    assert not await job.is_out()
    await job.wait(pushes.LONGEST_SILENCE)
    assert (await job.seen(), await job.is_out()) == (("up", "local"), True)

    await pushes.listen(world.store, 0, "other" if ends_by == "waking" else "web")
    assert not await job.is_out()
    await world.call("ZREM", world.key("listeners"), "other")
    await job.wait(HOUR + 9)
    assert await job.told() == []
    await job.wait(1)
    assert await job.seen() == ("down", "missed")


async def test_a_web_process_that_leaves_is_not_waited_for(job, world):
    await job.add("1h", "10s")
    await job.push()
    await pushes.listen(world.store, 0, "other", is_leaving=True)
    await job.wait(HOUR + 10)
    assert (await job.seen(), await job.is_out()) == (("down", "missed"), False)
    await pushes.listen(world.store, 0, "web", is_leaving=True)
    await job.wait(6, web=False)
    assert await job.is_out()
    await monitors.remove(world.store, JOB)
    assert not await job.is_out()


@pytest.mark.parametrize(("behind", "verdict"), [(3, ("down", "missed")), (6, ("up", "local"))])
async def test_a_short_delay_puts_off_the_verdict_and_a_long_one_is_an_outage(job, world, behind, verdict):
    await job.add("1m", "0s")
    await job.push()
    await job.wait(59)
    for _ in range(4):
        assert (await job.seen())[0] == "up"
        await world.wait(1)
        await pushes.listen(world.store, 0, "web", behind)
        await world.tick()
    assert (await job.seen(), await job.is_out()) == (verdict, behind == 6)
    assert await world.call("ZCARD", world.key("outages")) == 1 + (behind == 6)


async def test_a_first_push_may_have_been_due_in_any_outage(job):
    await job.add()
    await job.wait(5 * HOUR)
    await job.outage(MINUTE)
    await job.wait(20 * HOUR)
    assert await job.seen() == ("pending", "local")


async def test_a_late_clock_finds_only_what_is_really_late(job, world):
    await job.add()
    for _ in range(3):
        await job.push()
        await job.wait(DAY, clock=False)
    await world.tick()
    assert await job.seen() == ("up", "ok")
    await job.wait(HOUR, clock=False)
    assert (await world.view()).overdue_by == HOUR
    await world.tick()
    assert await job.seen() == ("down", "missed")


async def test_a_push_beats_a_judgement_that_is_on_its_way_and_none_counts_twice(job, world):
    await job.add()
    for pushed, counts in ((True, [0, 0]), (False, [1, 0])):
        await job.wait(2 * DAY, clock=False)
        now, (late,) = await pushes.read_late(world.store, 0, ["a"])
        result, again = late.silence.judge(now, [])
        report = pushes.report_of_silence(late, result, None, again)
        if pushed:
            await job.push()
        assert [
            (await recording.record(world.store, 0, Reporter("c"), [report])).counted for _ in counts
        ] == counts


async def test_an_edit_is_no_push_but_a_resume_starts_afresh(job, world):
    await job.add()
    await job.push()
    deadline = await world.due()
    await job.wait(10 * HOUR)
    await monitors.edit(world.store, JOB, {"name": "Backup"})
    await monitors.check_now(world.store, JOB)
    assert await world.due() == deadline
    await monitors.edit(world.store, JOB, {"interval": "2d"})
    assert await world.due() == deadline + DAY
    await monitors.edit(world.store, JOB, {"interval": "1h"})
    assert await world.due() == world.now + HOUR + 10 * MINUTE

    await monitors.pause(world.store, JOB)
    assert not await job.push()
    await job.wait(3 * DAY)
    await monitors.resume(world.store, JOB)
    await job.wait(HOUR)
    assert (await job.seen(), await job.told()) == (("pending", "ok"), [])


@pytest.mark.parametrize(("fails", "told_after"), [(True, 0), (False, HOUR + 10 * MINUTE)])
async def test_what_happens_in_maintenance_is_told_after_it(job, world, fails, told_after):
    await job.add()
    await job.push()
    await job.wait(23 * HOUR)
    await maintenance.add_window(world.store, Window.plan(now=world.now, duration="3h", monitors=["a"]))
    await job.wait(HOUR)
    if fails:
        await job.push("down", "disk full")
    await job.wait(HOUR)
    await monitors.edit(world.store, JOB, {"name": "Backup"})
    await job.wait(HOUR + told_after - 1)
    assert await job.told() == []
    await job.wait(1)
    (event,) = await world.events()
    assert (event.type, event.result.reason) == ("down", "status" if fails else "missed")


async def test_a_held_failure_is_told_when_its_window_is_ended(job, world):
    await job.add()
    window = (await planning.add(world.store, duration="3h", monitors=["a"])).window
    await job.wait(MINUTE)
    await job.push("down", "disk full")
    await job.wait(MINUTE)
    await planning.remove(world.store, window.id)
    await job.wait(2)
    assert [event.type for event in await world.events()] == ["down"]


async def test_time_that_is_set_back_takes_the_deadline_with_it(job, world):
    await job.add("1h")
    await job.push()
    await upkeep.tidy(world.store, 0)
    await world.wait(-DAY)
    await upkeep.tidy(world.store, 0)
    await job.wait(HOUR + 10 * MINUTE)
    assert await job.seen() == ("down", "missed")


async def test_it_can_change_its_kind_and_leaves_nothing_behind(job, world):
    await job.add()
    await monitors.edit(world.store, JOB, {"url": "http://127.0.0.1/", "grace": None})
    await world.check()
    assert (await world.view()).monitor.push_token is None
    assert await pushes.find(world.store, job.token) == []
    await monitors.edit(world.store, JOB, {"url": "push://again", "interval": None})
    await job.wait(2 * MINUTE)
    assert await job.seen() == ("down", "missed")
    await monitors.remove(world.store, JOB, purge=True)
    assert not await world.call("EXISTS", *map(world.key, ("pushes", "index", "due", "states", "placements")))


async def test_a_weekday_job_is_up_all_weekend_and_missed_on_monday(world):
    job = Job(world)
    await job.add(cron="30 2 * * mon-fri", timezone="Europe/Berlin")  # on a Tuesday at 13:00 there
    for gap in (13.5 * HOUR - 3, DAY + 60, DAY):
        await job.wait(gap)
        await job.push()
    await job.wait(3 * DAY + 8 * MINUTE)
    view = await world.view()
    assert (view.state, view.overdue_by, (await index.count(world.store))["up"]) == ("up", 0, 1)
    await job.wait(2 * MINUTE)
    assert (await job.seen(), await job.told()) == (("down", "missed"), ["down"])
    assert "Mon 2030-01-21 02:30 CET" in (await world.view()).last.detail
    await job.wait(DAY - 10 * MINUTE)
    await job.push()
    week = spans.last((await world.view()).history, 7 * DAY)
    assert week["downtime_s"] == pytest.approx(DAY - 9 * MINUTE, abs=5)
    assert week["uptime"] == pytest.approx(5 / 6, abs=0.01)


async def test_a_long_run_is_timed_and_one_that_outlasts_its_limit_is_down(world):
    job = Job(world)
    await job.add(interval="10m", grace="1m", max_runtime="2h", failures=3)
    await job.push()
    await job.push("", "", "", "start")
    await job.wait(90 * MINUTE + 0.123)
    assert (await job.seen(), (await world.view()).overdue_by) == (("up", "ok"), 0)
    await job.push()
    view = await world.view()
    assert (view.last.latency_ms, view.running_since) == (5_400_123, None)

    await job.push("", "", "", "start")
    await job.wait(2 * HOUR)
    assert await job.seen() == ("down", "timeout")
    await job.wait(MINUTE)
    await job.push("", "", "", "0")
    view = await world.view()
    assert [each.latency_ms for each in view.recent] == [7_260_000, 0, 5_400_000, 0]
    assert await job.told() == ["down", "up"]

    await job.push("", "", "", "start")
    await job.outage(HOUR)  # in which it may have ended
    await job.wait(HOUR)
    assert await job.seen() == ("up", "local")


@pytest.mark.parametrize("clock", [True, False])
async def test_one_run_that_we_could_not_hear_makes_no_job_stale_but_two_do(job, world, clock):
    await job.add(cron="0 13 * * *", grace=None)  # at 12:00
    await job.push()
    await job.outage(2 * HOUR, clock=clock)
    await job.wait(22 * HOUR)
    assert (await job.seen(), await job.told()) == (("up", "local"), [])
    assert ((await world.view()).overdue_by, (await index.count(world.store))["up"]) == (0, 1)
    await job.outage(2 * HOUR, clock=clock)
    await job.wait(HOUR)
    assert await job.seen() == ("stale", "local")
