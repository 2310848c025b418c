"""A customer's user and key, who read and acknowledge their own monitors, and ask for the others too."""

import random
import re
import time
from http.client import HTTPException
from urllib.parse import parse_qs, urlencode, urlsplit

from bench.chaos.client import ask, new_key
from bench.chaos.lasting import Lasting
from bench.chaos.timeline import SETTLING

OWN, OTHER = "acme", "rival"
PAUSE = 0.4
LISTINGS = (
    *(
        "/api/v1/monitors?state=down",
        "/api/v1/incidents",
        "/api/v1/tags",
        "/api/v1/report?limit=20&sort=uptime",
    ),
    *("/", "/incidents"),
)
_NAME = re.compile(r"site-\d+|job-\d+|" + OTHER)


def is_own(name):
    return name.startswith("site-") and int(re.search(r"\d+", name)[0]) % 3 == 0


class Customer(Lasting):
    def __init__(self, chaos):
        self._chaos, self._rules, self._chance = chaos, chaos.rules, random.Random(chaos.options.seed)

    def prepare(self):
        fleet, access = self._chaos.fleet, ("--access", "responder", "--scope", OWN)
        (user,) = fleet.json("user", "add", "carol", *access)
        (link,) = parse_qs(urlsplit(user["invite_path"]).query)["link"]
        form = urlencode({"link": link, "password": "the customer's password"})
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        cookie = ask(self._chaos.cast.ports["web"], "POST", "/invite", kind, form).cookie
        self._people = {"user": {"Cookie": cookie}, "key": new_key(fleet, "customer", *access)}

    def _keep_up(self):
        chance, sites = self._chance, self._chaos.list
        staying = [site.name for site in (*sites.fragile, *sites.shared[0])]
        own, others = list(filter(is_own, staying)), [name for name in staying if not is_own(name)]
        while not self._ending.wait(PAUSE):
            hanging = [site.name for site in self._chaos.hangs.sites]
            mine = chance.choice(list(filter(is_own, hanging)) or own)
            theirs = chance.choice([name for name in hanging if not is_own(name)] or others)
            self._try(
                *chance.choice(
                    [
                        ("GET", chance.choice(LISTINGS), [200]),
                        ("GET", f"/api/v1/monitors?q={chance.choice(own)}", [200]),
                        ("GET", f"{chance.choice(['/api/v1', ''])}/monitors/{mine}", [200]),
                        ("GET", f"{chance.choice(['/api/v1', ''])}/monitors/{theirs}", [404]),
                        *[("POST", f"/api/v1/monitors/{mine}/ack", [200, 409])] * 2,
                        ("POST", f"/api/v1/monitors/{theirs}/{chance.choice(['ack', 'check'])}", [404]),
                        ("POST", f"/api/v1/monitors/{chance.choice([mine, theirs])}/pause", [403]),
                    ]
                )
            )

    def _try(self, method, path, statuses):
        timeline, judge = self._chaos.timeline, self._rules.judge
        who = self._chance.choice(list(self._people))
        web, port = self._chance.choice(list(self._chaos.cast.ports.items()))
        sent, named = time.time(), set(_NAME.findall(path))
        try:
            status, text, _ = ask(port, method, path, self._people[who])
        except (OSError, HTTPException) as error:
            status, text = type(error).__name__, ""
        excused = timeline.without_redis() | timeline.spans(on=[web], tail=SETTLING)
        if (status == 503 or not text) and excused.touch(sent, time.time()):
            return
        self._rules.tally["requests with a scope"] += 1
        shown, request = set(_NAME.findall(text)), f"the {who}: {method} {path} at {web}"
        strangers = [name for name in shown - named if not is_own(name)]
        is_let_in = status == 200 and status not in statuses
        judge(
            "requests that reached beyond a scope",
            [(request, sent, strangers)] * bool(strangers or is_let_in),
        )
        is_missing = "?q=" in path and '"id"' not in text
        is_refused = not is_let_in and (status not in statuses or is_missing)
        judge(
            "requests with a scope that were wrongly refused",
            [(request, sent, f"{status} {text[:200]}")] * is_refused,
        )
