"""What `bench.cost` compares. Each side checks a list of its own, and has `parts`: its processes by name."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.rig import program
from bench.trial import VERSIONS
from testbed.program import Program
from testbed.redis_server import reserve_port


class Finding(NamedTuple):
    state: str
    latency: float


class URLPulse:
    def __init__(self, rig, urls, plan, python):
        self.parts = {"redis": rig.start_redis()}
        self._program = urlpulse = rig.enter_context(
            Program(rig.folder, python=python, redis_url=rig.redis.url)
        )
        subprocess.run(
            [urlpulse.python, "-c", VERSIONS], cwd=rig.folder, env=urlpulse.environment(), check=True
        )
        for role in plan.roles:
            listen = ("--listen", "127.0.0.1:0") if role == "all" else ()
            service = urlpulse.start("--role", role, *listen, env=rig.environment, prefix=plan.prefix)
            self.parts[role] = psutil.Process(service.pid)
        timing = ("--interval", plan.interval, "--timeout", plan.timeout)
        urlpulse.run("import", "-", *timing, input="\n".join(urls))

    def findings(self):
        return {
            monitor["url"]: Finding(monitor["state"], (monitor["last"] or {}).get("latency_ms", 0) / 1000)
            for monitor in self._program.json("list")
        }


class Pair:
    """Prometheus with blackbox_exporter."""

    def __init__(self, rig, urls, plan):
        exporter, self._address = f"127.0.0.1:{reserve_port()}", f"127.0.0.1:{reserve_port()}"
        module = {"prober": "http", "timeout": f"{plan.timeout}s", "http": {"preferred_ip_protocol": "ip4"}}
        (rig.folder / "blackbox.yml").write_text(json.dumps({"modules": {"http_2xx": module}}))
        job = {
            "job_name": "blackbox",
            "scrape_timeout": f"{plan.timeout + 1}s",  # the exporter keeps half a second of it for itself
            "metrics_path": "/probe",
            "params": {"module": ["http_2xx"]},
            "static_configs": [{"targets": urls}],
            "relabel_configs": [
                {"source_labels": ["__address__"], "target_label": "__param_target"},
                {"source_labels": ["__param_target"], "target_label": "instance"},
                {"target_label": "__address__", "replacement": exporter},
            ],
        }
        config = {"global": {"scrape_interval": f"{plan.interval}s"}, "scrape_configs": [job]}
        (rig.folder / "prometheus.yml").write_text(json.dumps(config))
        rig.environment["GODEBUG"] = "netdns=go"  # or the C library might ask the machine's name cache
        self.parts = {
            "exporter": rig.start(
                *("blackbox", *plan.prefix, program("prometheus-blackbox-exporter")),
                *("--config.file=blackbox.yml", f"--web.listen-address={exporter}"),
            ),
            "prometheus": rig.start(
                *("prometheus", program("prometheus"), "--config.file=prometheus.yml"),
                *("--storage.tsdb.path=tsdb", f"--web.listen-address={self._address}"),
            ),
        }

    def findings(self):
        latencies, successes = self._query("probe_duration_seconds"), self._query("probe_success")
        return {url: Finding("up" if is_up else "down", latencies[url]) for url, is_up in successes.items()}

    def _query(self, metric):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self._address}/api/v1/query?query={metric}") as reply:
            series = json.load(reply)["data"]["result"]
        return {each["metric"]["instance"]: float(each["value"][1]) for each in series}


class BareSession:
    def __init__(self, rig, urls, plan):
        (rig.folder / "urls.txt").write_text("\n".join(urls))
        script = Path(__file__).with_name("bare_session.py")
        timing = str(plan.interval), str(plan.timeout)
        self.parts = {"session": rig.start("bare", *plan.prefix, sys.executable, script, "urls.txt", *timing)}

    def findings(self):
        """It keeps none."""
