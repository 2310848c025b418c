"""What the store says of the listed sites, against what they really did."""

from collections import Counter

from bench.stand_in_web import HEALTHY


class States:
    def __init__(self, chaos):
        self._chaos, self._list, self._rules, self._options = chaos, chaos.list, chaos.rules, chaos.options
        self._twins, self._status = set(), None

    def judge(self, audit):
        judge, explains, options = self._rules.judge, self._chaos.hangs.explains, self._options
        known = [*self._list.listed, *self._list.leaving]
        views = {site: audit.views[site.name] for site in known if site.name in audit.views}
        self._list.leaving &= views.keys()
        healthy = {site.name: view for site, view in views.items() if site.kind in HEALTHY}
        judge(
            "healthy sites that were down",
            (
                (name, each.started_at, each.detail)
                for name, view in healthy.items()
                for each in view.incidents
                if not explains(name, each.started_at)
            ),
        )
        judge(
            "checks that blamed a healthy site",
            (
                (name, each.at, each.reason)
                for name, view in healthy.items()
                for each in view.recent
                if each.verdict == "down" and not explains(name, each.at)
            ),
        )
        judge(
            "broken sites that were up",
            (
                (site.name, each.at, "")
                for site, view in views.items()
                for each in view.recent
                if site.kind not in HEALTHY and each.verdict == "up"
            ),
        )
        fresh_for = 3 * options.interval + options.timeout + 2  # past results have whole seconds
        judge(
            "sites that were up with no recent verdict",
            (
                (site.name, None, "")
                for site, view in views.items()
                if view.state == "up"
                and not any(
                    each.verdict != "unknown" and each.at > view.now - fresh_for for each in view.recent
                )
            ),
        )
        judge("results counted twice", list(self._counted_twice(views, audit.began)))
        self._status = self._chaos.fleet.status()

    def _counted_twice(self, views, now):
        """Results with the same second and latency, for which the log has too few requests."""
        starts, lease = self._chaos.checks.starts, self._options.lease
        for name, second, count in self._twins:  # from the audit before, so the log has had its time
            if sum(second - 1 <= at < second + 1 + lease for at in starts[name]) < count:
                yield name, second, ""
        self._twins = {
            (site.name, second, count)
            for site, view in views.items()
            for (second, _), count in Counter(
                (each.at, each.latency_ms) for each in view.recent if each.verdict == "up" and each.at < now
            ).items()
            if count > 1
        }

    def judge_calm(self, audit, since, until):
        judge, expected, status = self._rules.judge, self._chaos.web.expected_state, self._status
        views = {site: audit.views.get(site.name) for site, at in self._list.listed.items() if at < since}
        judge(
            "monitors lost",
            (
                (site.name, None, "no result in the calm")
                for site, view in views.items()
                if not (view and view.last and view.last.at >= since)
            ),
        )
        judge("removed but still stored", ((site.name, None, "") for site in self._list.leaving))
        judge(
            "wrong states in a calm",
            ((site.name, None, v.state) for site, v in views.items() if v and v.state != expected(site)),
        )
        stored, wanted = sum(status.states.values()), len(self._chaos.ids())
        judge("wrong counts in a calm", [("status", None, f"{stored} of {wanted}")] * (stored != wanted))
        judge(
            "problems that status named in a calm",
            ((each.cause, None, each.detail) for each in status.problems),
        )

    def report(self):
        if status := self._status:
            reasons = ", ".join(f"{number:,} {reason}" for reason, number in status.checks.items() if number)
            print(f"results counted: {reasons}; missed slots: {status.missed:,}")
