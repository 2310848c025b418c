"""What two channels were told, against the incidents in the store. The manager's has `--after`."""

import math
import re
import time
from collections import defaultdict
from itertools import pairwise

from bench.chaos.customer import is_own
from bench.chaos.receiver import Receiver
from bench.chaos.timeline import REDIS_AWAY
from urlpulse.model.times import HOUR, MINUTE

TAKEOVER = 6  # "within about five seconds"
BACK_OFF = 35  # the longest pause after a failure, and a takeover
STORY = re.compile(r"down( up)?|flapping( down)?( up)?")
FLAPS = 5  # changes of state


class Channel:
    """What one receiver has heard, without repeats."""

    def __init__(self, chaos, name):
        self._chaos, self.name = chaos, name
        self.receiver = chaos.rig.enter_context(Receiver(name))
        self.events = {}  # by id
        self.stories = defaultdict(list)  # by alert of an outage: its `down`, `flapping` and `up`
        self._last_copy = {}  # by request: when it came

    def hindrances(self):
        timeline = self._chaos.timeline
        notifiers = [each.name for each in self._chaos.cast.notifiers]
        spans = timeline.without_redis(TAKEOVER) | timeline.spans(on=[self.name], tail=BACK_OFF)
        return spans | timeline.spans(on=notifiers, tail=TAKEOVER, longest=TAKEOVER)

    def take_news(self, until):
        timeline, requests, news, repeats = self._chaos.timeline, self.receiver.requests, [], []
        crashes = (*REDIS_AWAY, "kill notifier", "freeze notifier")
        excused = timeline.spans(kinds=crashes) | timeline.spans(kinds=["hang alerts"], on=[self.name])
        while requests and requests[0].arrived < until:
            arrived, identity, events = requests.pop(0)
            if before := self._last_copy.get(identity):
                self._chaos.rules.tally["repeated requests"] += 1
                if not (excused.touch(before - 1, before + 1) or excused.touch(arrived - 1, arrived)):
                    repeats.append((events[0], "its request was under way at no crash or timeout"))
            else:
                repeats += [(each, "in another request") for each in events if each.id in self.events]
                news += [each for each in events if self.events.setdefault(each.id, each) is each]
            self._last_copy[identity] = arrived
        for event in filter(_is_of_outage, news):
            self.stories[event.alert].append(event)
        self.judge("alerts that were repeated", repeats)
        self.judge(
            "alerts out of order",
            (
                (event, story)
                for event in filter(_is_of_outage, news)
                if not STORY.fullmatch(story := " ".join(each.type for each in self.stories[event.alert]))
            ),
        )
        return news

    def judge(self, rule, found):
        breaches = [(e.name or e.alert, e.arrived, f"{self.name}: {e.type}, {how}") for e, how in found]
        self._chaos.rules.judge(rule, breaches)

    def has_end(self, alert):
        return any(each.type == "up" for each in self.stories.get(alert, ()))


class Alerts:
    PATIENCE = 5  # seconds for which an alert may wait with no fault in its way

    def __init__(self, chaos):
        self._chaos, self._rules = chaos, chaos.rules
        self.channels = self._team, self._manager = Channel(chaos, "team"), Channel(chaos, "manager")
        self.receivers = [each.receiver for each in self.channels]
        self._incidents = defaultdict(dict)  # by monitor and id: start and end. The store keeps only 200
        self._owed = {}  # (channel, monitor, alert, type): since when
        self._acknowledged, self._open, self._position = {}, {}, ()
        self._stale_at_manager, self._at_once, self._slowest = set(), set(), 0.0

    def all_due_at(self):
        return max(each.hindrances().end for each in self.channels)

    def judge(self, audit):
        """Only of what arrived before the store was read."""
        for name, view in audit.views.items():
            for each in view.incidents:
                self._incidents[name][each.id] = each.started_at, each.ended_at
        news, hindered = self._team.take_news(audit.began), self._team.hindrances()
        self._rules.tally["alerts"] += len(news)
        waits = [(e, hindered.clear_time(e.stored, e.arrived)) for e in news if e.stored > self._rules.began]
        self._slowest = max([self._slowest, *(wait for _, wait in waits)])
        self._team.judge("alerts that were late", ((e, f"{w:.1f} s") for e, w in waits if w > self.PATIENCE))
        self._team.judge(
            "alerts out of order", [(each, "after a later one") for each in news if self._note(each)]
        )
        self._team.judge(
            "alerts that were invented", ((e, why) for e in news if (why := self._invented(e, audit)))
        )
        escalated = self._manager.take_news(audit.began)
        self._rules.tally["escalations"] += sum(each.cause == "escalated" for each in escalated)
        self._judge_escalated(escalated)
        self._judge_owed(audit)

    def judge_calm(self, audit, since, until):
        left_open = [(each, "never ended") for each in self._open.values() if each.stored < since]
        self._team.judge("stale or stalled alerts left open in a calm", left_open)

    def _note(self, event):
        """Gives whether it is out of order."""
        if event.type == "acknowledged":
            self._acknowledged.setdefault(event.alert, event.stored)
        elif event.type in ("stale", "stalled"):
            self._open[event.alert] = event
        elif event.type in ("up", "closed", "recovered"):
            self._open.pop(event.alert, None)
        elif event.type in ("down", "flapping"):
            self._open.pop(f"{event.name}-stale", None)
        before, self._position = self._position, max(self._position, event.position or ())
        return event.position and event.position < before

    def _invented(self, event, audit):
        incidents = self._incidents.get(event.name, {})
        if event.cause == "lost":
            return "the channel had missed its end"
        if event.type == "acknowledged" and not is_own(event.name):
            return "from outside the scope"
        if event.type == "degraded" and not self._chaos.hangs.has_hung(event.name):
            return "it never failed" * (event.name not in self._chaos.jobs.ids)
        if not _is_of_outage(event):
            return ""
        if event.incident not in incidents:
            return "there is no such incident"
        start, end = incidents[event.incident]
        if event.type == "flapping":
            moments = sorted(at for span in incidents.values() for at in span if at and at <= start)
            changes = moments[-FLAPS:]
            calm = _calm_period(audit.views[event.name].monitor)
            if len(changes) < FLAPS or any(b - a > calm for a, b in pairwise(changes)):
                return "it did not flap"
        return "its incident has not ended" * (event.type == "up" and not end)

    def _judge_escalated(self, news):
        """The team's channel may be behind, so what is early is found when it has caught up."""
        after, wrong = self._chaos.options.after, []
        for event in news:
            if event.type == "stale":
                self._stale_at_manager.add(event.name)
            elif event.name in self._stale_at_manager and event.type in ("up", "closed", "down", "flapping"):
                self._stale_at_manager.remove(event.name)
                self._at_once.add(event.alert)  # it ends an alert that the manager follows
            elif (
                event.type in ("down", "flapping")
                and event.cause != "settled"
                and event.arrived < event.at + after
            ):
                wrong.append((event, "too early"))
        for alert, (first, *_) in self._manager.stories.items():
            if story := self._team.stories.get(alert):
                if alert not in self._at_once and self._attended_at(alert) < story[0].at + after - 1:
                    wrong.append((first, "it was over or acknowledged in time"))
            elif alert not in self._incidents.get(first.name, ()):
                wrong.append((first, "there is no such incident"))
        self._manager.judge("escalations that were not due", wrong)

    def _attended_at(self, alert):
        ends = [each.stored for each in self._team.stories[alert] if each.type == "up"]
        return min([self._acknowledged.get(alert, math.inf), *ends])

    def _judge_owed(self, audit):
        owed = [*self._owed_to_team(audit), *self._owed_to_manager()]
        self._owed = {each: self._owed.get(each, time.time()) for each in owed}
        for channel, rule in zip(self.channels, ("alerts", "escalations"), strict=True):
            hindered = channel.hindrances()
            self._rules.judge(
                f"{rule} that were lost",
                (
                    (name, since, f"the {kind} of {alert}")
                    for (to, name, alert, kind), since in self._owed.items()
                    if to is channel and hindered.clear_time(since, audit.began) > self.PATIENCE
                ),
            )

    def _owed_to_team(self, audit):
        """An incident has its own alert, or falls in one of flapping, which ends when the monitor settles."""
        team = self._team
        for name, incidents in self._incidents.items():
            covered_until, view = 0, audit.views.get(name)
            for alert, (start, end) in sorted(incidents.items(), key=lambda each: each[1][0]):
                story = team.stories.get(alert)
                if not story:
                    if start > covered_until:
                        yield team, name, alert, "down"
                elif story[0].type == "flapping" and len(story) == 1:
                    covered_until = math.inf
                    if view and _has_settled(view):
                        yield team, name, alert, "settling"
                else:
                    if story[0].type == "flapping":
                        covered_until = story[1].stored
                        end = max(
                            (s for s in incidents.values() if s[0] <= covered_until), key=lambda s: s[0]
                        )[1]
                    if end and not team.has_end(alert):
                        yield team, name, alert, "up"

    def _owed_to_manager(self):
        manager, after = self._manager, self._chaos.options.after
        hindered = manager.hindrances()
        # The team has been told of all that happened until then.
        known_until = max((each.stored for each in self._team.events.values()), default=0)
        for alert, (first, *_) in self._team.stories.items():
            if alert in manager.stories:
                if self._team.has_end(alert) and not manager.has_end(alert):
                    yield manager, first.name, alert, "up"
            else:
                since, until = first.at + after, min(self._attended_at(alert), known_until)
                if since < until and hindered.clear_time(since, until) > self.PATIENCE:
                    yield manager, first.name, alert, "down"

    def report(self):
        stories, incidents = self._team.stories, sum(map(len, self._incidents.values()))
        flapping = sum(story[0].type == "flapping" for story in stories.values())
        print(
            f"incidents: {incidents:,}; their alerts: {len(stories):,}, of which {flapping:,} flapping,"
            f" {len(self._acknowledged):,} acknowledged and {len(self._manager.stories):,} escalated;"
            f" longest wait with no fault in the way: {self._slowest:.1f} s"
        )


def _is_of_outage(event):
    return event.type in ("down", "flapping", "up") and event.cause != "stale"


def _calm_period(monitor):
    return min(10 * (MINUTE if monitor.cron else monitor.interval), HOUR)


def _has_settled(view):
    last = view.last
    return last and last.verdict == view.state and last.at - view.since > _calm_period(view.monitor) + 1
