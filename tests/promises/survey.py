"""Asks a release what it offers to programs, by running it against a Redis and sites on loopback.

To write the list of a new release, give the Python in which that release is installed:

    python -m tests.promises.survey .venv/bin/python > tests/promises/release-X.Y.txt
"""

import asyncio
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp
import trustme
from prometheus_client.parser import text_string_to_metric_families

from testbed.dns_server import DnsServer
from testbed.forks import ForkServer
from testbed.program import ROOT, fork_server
from testbed.redis_server import RedisServer, reserve_port
from testbed.site import ScriptedSite, redirect, reply
from testbed.waiting import eventually
from tests.promises.interface import Interface

TOKEN = "a-token-that-is-long-enough"
ROUTES_OUTSIDE_THE_API = """
    / /add /badge/up.svg /fleet /fleet/remove-source /healthz /import /incidents /login /logout /maintenance
    /maintenance/1/remove /metrics /metrics/monitors /monitors/up /monitors/up/check /monitors/up/edit
    /monitors/up/pause /monitors/up/remove /monitors/up/reset /monitors/up/resume /openapi.json /readyz
    /status
    /api/push/token /certificates /channels /incidents/down-1 /join/v1/hello /locations /monitors/up/checks
    /pages /reports /reports/download /status/feed.atom /status/shop /status/shop/feed.atom
    /api/push/token/start /api/push/token/fail /api/push/token/1 /invite /sso-callback
""".split()  # noqa: SIM905


class Survey:
    def __init__(self, python, folder):
        self.python, self.folder, self.found = python, folder, Interface()

    async def run(self):
        async with AsyncExitStack() as self._stack:
            await self._start_servers()
            self._prepare_release()
            await self._ask_settings()
            await self._ask_commands_without_service()
            await self._start_service()
            await self._ask_commands()
            await self._ask_api()
            await self._ask_on_call()
            await self._ask_what_is_stored_by_name()
            await self._ask_access()
            await self._ask_trash_and_backup()
            await self._ask_routes_and_metrics()
            await self._ask_webhook()
            await self._ask_removals()
            await self._ask_help()
            await self._ask_channel_removal()
        return self.found

    async def _start_servers(self):
        self.redis = self._stack.enter_context(RedisServer(self.folder / "redis"))
        self.dns = await DnsServer().start()
        self._stack.callback(self.dns.close)
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        expiry = datetime.now(UTC) + timedelta(days=5)
        authority.issue_cert("127.0.0.1", not_after=expiry).configure_cert(tls)
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        self.pages = {"/": reply(), "/moved": redirect("/"), "/down": reply(status=500)}
        self.pages["/mended"] = self.pages["/down"]
        self.site, self.secure_site = ScriptedSite(self.pages), ScriptedSite(self.pages, tls)
        self.hook = ScriptedSite(reply())
        for site in (self.site, self.secure_site, self.hook):
            await site.start()
            self._stack.push_async_callback(site.close)
        self.channel = f"ops=webhook+{self.hook.url}/"
        self.settings = ["--redis-url", self.redis.url, "--dns-server", self.dns.address]

    def _prepare_release(self):
        """It finds its own code, and none of the developer's settings."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("URLPULSE_")}
        environment["PYTHONPATH"] = str(ROOT) if self.python == sys.executable else ""
        self._place = {"cwd": self.folder, "env": environment | {"COLUMNS": "200"}}
        if self.python == sys.executable:
            self._forks = fork_server()
        else:
            self._forks = self._stack.enter_context(closing(ForkServer(self.python, environment)))

    async def _ask_settings(self):
        command = [self.python, "-P", Path(__file__).with_name("variables.py")]
        variables = await asyncio.to_thread(subprocess.check_output, command, text=True, **self._place)
        self.found.add("variables and their defaults", *variables.splitlines())

    async def _main(self, *args):
        done = await asyncio.to_thread(self._forks.run, args, **self._place)
        assert "Traceback" not in done.stderr, done.stderr
        return done.returncode, done.stdout

    async def _ask_help(self, *command):
        _, text = await self._main(*command, "--help")
        name = " ".join(["urlpulse", *command])
        for flags in re.findall(r"^  (-\S+(?: \S+)*)", text, re.MULTILINE):
            for flag in flags.split(", "):
                self.found.add(f"flags of {name}", re.sub(r" .*", " VALUE", flag))
        for each in re.findall(r"^    ([a-z][a-z-]+)(?:  |$)", text, re.MULTILINE):
            self.found.add(f"commands of {name}", each)
            await self._ask_help(*command, each)

    async def command(self, name, *args, case=""):
        """Notes the exit status and the JSON fields, and gives the objects."""
        status, output = await self._main(*name.split(), *args, "--json", *self.settings)
        self.found.add("exit statuses", f"{name}{case and f' ({case})'} = {status}")
        objects = [json.loads(line) for line in output.splitlines()]
        self.found.add_json(f"urlpulse {name}", objects)
        return objects

    async def _ask_commands_without_service(self):
        site, secure, command = self.site.url, self.secure_site.url, self.command
        await command("check", f"{secure}/moved", "--ca-file", "ca.pem", "--every-address", case="up")
        await command("check", site, "--expect-text", "absent", case="down")
        await command("check", f"http://127.0.0.1:{reserve_port()}", case="refused")
        await command("check", site, "--deny", "127.0.0.0/8", case="unknown")
        await command("check", "--no-such-flag", case="wrong usage")
        await command("add", secure, "--id", "up", "--name", "Up", "--tag", "public", "--ca-file", "ca.pem")
        for name in ("down", "mended"):
            await command("add", f"{site}/{name}", "--id", name, "--tag", "public", "--failures", "1")
        await command("edit", "down", "--expect-text", "ok")
        await command("pause", "up")
        await command("resume", "up")
        await command("show", "nothing", case="no such monitor")
        await command("status", case="not keeping up")
        (self.folder / "urls.txt").write_text(f"{site}/?listed\nftp://127.0.0.1/\n")
        await command("import", "urls.txt", "--dry-run")
        await command("import", "urls.txt", "--strict", case="a bad row")
        await command("import", "absent.txt", case="no such file")
        await command("validate", "urls.txt", case="a bad row")
        await command("sync", "sites=urls.txt", "--dry-run")
        await command("sync", "sites=urls.txt")
        await command("notify-test", "--notify", self.channel)
        await command("notify-test", "--notify", f"webhook+http://127.0.0.1:{reserve_port()}/", case="fails")

    async def _start_service(self):
        address = f"127.0.0.1:{reserve_port()}"
        flags = [
            "--listen",
            address,
            "--token",
            TOKEN,
            "--notify",
            self.channel,
            "--webhook-secret",
            "c2VjcmV0",
            *("--results-stream", "100"),
            *("--processes", "1"),
        ]
        with open(os.devnull) as nothing:
            streams = {"stdin": nothing, "stdout": sys.stderr, "stderr": sys.stderr}
            self._service = self._forks.start([*flags, *self.settings], **streams, **self._place)
        self._stack.callback(self._service.wait)
        self._stack.callback(self._service.kill)
        self._client = await self._stack.enter_async_context(
            aiohttp.ClientSession(f"http://{address}", headers={"Authorization": f"Bearer {TOKEN}"})
        )

        async def has_settled():
            assert self._service.poll() is None
            with suppress(aiohttp.ClientConnectionError):
                async with self._client.get("/api/v1/status") as answer:
                    status = await answer.json()
                    return answer.ok and status["keeping_up"] and not status["states"]["pending"]

        await eventually(has_settled, seconds=90)
        await self._wait_for_events("down", "cert_expiring")
        self.pages["/mended"] = reply()
        await self.api("POST /monitors/{id}/check", id="mended")
        await self._wait_for_events("up")

    @property
    def _events(self):
        return [event for request in self.hook.requests for event in json.loads(request.body)["events"]]

    async def _wait_for_events(self, *types):
        await eventually(lambda: {event["type"] for event in self._events} >= set(types))

    async def _ask_commands(self):
        command = self.command
        await command("maintenance add", "up", "--for", "1h", "--note", "moving")
        await command("maintenance add", "--tag", "db", "--for", "1h", "--cron", "0 3 * * sun")
        for name in (
            "list",
            "status",
            "incidents",
            "report",
            "source list",
            "channel list",
            "maintenance list",
        ):
            await command(name)
        for monitor in ("up", "down", "mended"):
            await command("show", monitor)
        await command("report", "--by", "tag")
        await command("report", "--compare")
        await command("export")
        _, findings = await self._main(
            "doctor", "--json", *self.settings
        )  # its status depends on the machine
        self.found.add_json("urlpulse doctor", [json.loads(line) for line in findings.splitlines()])

    async def api(self, route, query="", case="", *, id="", name="", **options):
        """Notes the status, the content type and the JSON fields, and gives the JSON."""
        method, path = route.format(id=id, name=name).split()
        async with self._client.request(method, f"/api/v1{path}?{query}", **options) as answer:
            body = await answer.read()
        content_type = f" {answer.content_type}" if body else ""
        self.found.add(
            "replies of the API", f"{route}{case and f' ({case})'} = {answer.status}{content_type}"
        )
        if body and answer.content_type in ("application/json", "application/problem+json"):
            self.found.add_json(route if answer.ok else "an error of the API", value := json.loads(body))
            return value
        return None

    async def _ask_api(self):
        api, urls = self.api, f"{self.site.url}/?sent\nftp://127.0.0.1/\n"
        for route in (
            "monitors",
            "tags",
            "sources",
            "maintenance",
            "status",
            "incidents",
            "report",
            "export",
        ):
            await api(f"GET /{route}")
        await api("GET /monitors", "limit=1")
        await api("GET /report", "by=tag")
        await api("GET /report", "format=csv", "csv")
        for monitor in ("up", "down", "mended"):
            await api("GET /monitors/{id}", id=monitor)
        new = {"id": "new", "url": f"{self.site.url}/?new", "paused": True}
        await api("POST /monitors", json=new)
        await api("POST /monitors", case="again", json=new)
        await api("PATCH /monitors/{id}", id="new", json={"name": "New"})
        for action in ("reset", "resume", "pause"):
            await api(f"POST /monitors/{{id}}/{action}", id="new")
        await api("POST /bulk", json={"action": "edit", "monitors": ["new"], "options": {"timeout": 3}})
        await api("DELETE /monitors/{id}", id="new")
        await api("POST /import", "dry_run=true", data=urls)
        await api("PUT /sources/{name}", name="sent", data=urls)
        await api("GET /sources/{name}", name="sent")
        await api("DELETE /sources/{name}", name="sent")
        window = await api("POST /maintenance", json={"tags": ["db"], "duration": "1h"})
        await api("DELETE /maintenance/{id}", id=window["id"])
        await api("GET /monitors/{id}", case="no such monitor", id="nothing")
        await api("POST /monitors", case="bad input", json={"url": self.site.url, "no_such_option": 1})
        await api("GET /monitors", case="wrong token", headers={"Authorization": "Bearer wrong"})

    async def _ask_on_call(self):
        api, command = self.api, self.command
        (incident,) = await command("ack", "down", "--for", "1h", "--note", "looking")
        await command("note", incident["id"], "found it")
        await command("incident", incident["id"])
        await self._wait_for_events("acknowledged")
        await command("unack", "down")
        await command("ack", "up", case="not down")
        await command("checks", "mended")
        await api("POST /monitors/{id}/ack", id="down", json={"duration": "1h", "note": "looking"})
        await api("POST /monitors/{id}/unack", id="down")
        for action in ("ack", "unack"):
            await api(f"POST /{action}", json={"monitors": ["down"]})
        await api("POST /incidents/{id}/notes", id=incident["id"], json={"text": "mending"})
        await api("GET /incidents/{id}", id=incident["id"])
        await api("GET /monitors/{id}/checks", id="mended")

        async def is_streamed():
            await api("POST /monitors/{id}/check", id="mended")
            return any(each["monitor"] == "mended" for each in await command("results"))

        await eventually(is_streamed, every=0.5)
        await api("GET /results")
        await api("POST /validate", data=self.site.url)
        await api("POST /check", data=self.site.url)

    async def _ask_what_is_stored_by_name(self):
        api, command = self.api, self.command
        for kind, args in (("location", ()), ("channel", (f"webhook+{self.hook.url}/", "--tag", "none"))):
            await command(f"{kind} add", "new", *args)
            await command(f"{kind} remove", "new")
        await api("POST /locations", json={"name": "oslo"})
        await command("location list")
        await api("GET /locations")
        await api("DELETE /locations/{name}", name="oslo")
        await api("GET /channels")
        await api(
            "POST /channels", json={"name": "new", "url": f"webhook+{self.hook.url}/", "tags": ["none"]}
        )
        await api("POST /channels/{name}/test", name="new")
        await api("DELETE /channels/{name}", name="new")

        page = {"title": "Shop", "text": "Ours", "groups": [{"heading": "All", "tag": "public"}]}
        await api("PUT /status-pages/{name}", name="shop", json=page)
        posted = await api("POST /status-pages/{name}/announcements", name="shop", json={"title": "Hello"})
        route, update = (
            "POST /status-pages/{name}/announcements/{id}/updates",
            {"text": "Bye", "resolved": True},
        )
        await api(route, name="shop", id=posted["id"], json=update)
        await api("GET /status-pages")
        await api("DELETE /status-pages/{name}", name="shop")
        window = await api("POST /maintenance", json={"tags": ["db"], "duration": "1h"})
        await api("POST /maintenance/{id}/end", id=window["id"])

    async def _ask_access(self):
        api, command = self.api, self.command
        await command("login")
        for kind in ("user", "key"):
            await command(f"{kind} add", "ann", "--access", "viewer", "--scope", "public")
            await command(f"{kind} list")
            await api(f"POST /{kind}s", json={"name": "bob", "access": "viewer"})
            await api(f"GET /{kind}s")
            await api(f"DELETE /{kind}s/{{name}}", name="bob")
        await api("PATCH /users/{name}", name="ann", json={"access": "responder"})
        await api("POST /users/{name}/reset", name="ann")
        await command("audit", "--monitor", "down")
        await api("GET /monitors/{id}/changes", id="down")
        await api("GET /audit", "monitor=down")

    async def _ask_trash_and_backup(self):
        api, command = self.api, self.command
        await command("trash list")
        await api("GET /trash")
        await api("POST /trash/restore", json={"monitors": ["new"]})
        await command("remove", "new", "--dry-run")
        await api("DELETE /monitors/{id}", id="new")
        await command("trash restore", "--last")
        await api("POST /trash/empty")
        await command("backup", "saved")
        await command("restore", "saved", "--namespace", "restored")

    async def _ask_routes_and_metrics(self):
        async with self._client.get("/openapi.json") as answer:
            paths = (await answer.json())["paths"]
        for path, operations in paths.items():
            for method, operation in operations.items():
                route = f"{method.upper()} {path}"
                self.found.add("routes", route)
                query = [each["name"] for each in operation.get("parameters", []) if each["in"] == "query"]
                self.found.add(f"query of {route}", *query)
        for path in ROUTES_OUTSIDE_THE_API:
            async with self._client.options(path) as answer:  # refused, with the methods that are allowed
                methods = re.findall(r"\w+", answer.headers.get("Allow", ""))
                if answer.content_type == "application/json" and "ok" in await answer.json():
                    methods = ["GET", "POST"]  # a push is answered whatever its method
            self.found.add("routes", *(f"{method} {path}" for method in methods if method != "HEAD"))
        for path in ("/metrics", "/metrics/monitors"):
            async with self._client.get(path) as answer:
                for family in text_string_to_metric_families(await answer.text()):
                    for sample in family.samples:
                        labels = [f"{sample.name} by {label}" for label in sample.labels]
                        self.found.add(f"metrics at {path}", f"{sample.name} is a {family.type}", *labels)

    async def _ask_webhook(self):
        await self.command("remove", "down")
        await self._wait_for_events("closed")
        self.found.add_json("the webhook's events", self._events)
        self.found.add("the webhook's types", *(event["type"] for event in self._events))
        headers = self.hook.requests[-1].headers
        self.found.add("the webhook's headers", *(name for name in headers if name.startswith("webhook-")))

    async def _ask_removals(self):
        window, *_ = await self.command("maintenance list")
        await self.command("maintenance remove", window["id"])
        await self.command("source remove", "sites")
        await self.command("channel remove", "ops", case="in use")
        self._service.terminate()
        self.found.add(
            "exit statuses", f"the service (SIGTERM) = {await asyncio.to_thread(self._service.wait)}"
        )

    async def _ask_channel_removal(self):
        async def is_out_of_use():
            _, output = await self._main("channel", "list", "--json", *self.settings)
            return not json.loads(output)["attended"]

        await eventually(is_out_of_use, every=0.5)
        await self.command("channel remove", "ops")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        interface = asyncio.run(Survey(os.path.abspath(sys.argv[1]), Path(folder)).run())
    print(interface.to_text(), end="")
