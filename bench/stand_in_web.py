"""Sites that cost what real ones do: names, TLS, redirects, large pages, delays and failures.

    enter_network_namespace()
    with StandInWeb(folder, plan_sites(4000)) as web:
        ...  # check each `site.url`, with `web.dns_server` and `web.ca_file`

nginx listens on all of 127.0.0.0/8 and dnsmasq on port 53, so they run only where loopback is all there is.
"""

import gzip
import os
import random
import socket
import string
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from enum import Enum
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

import psutil
import trustme

from bench.rig import program
from testbed.waiting import wait_until

DOMAIN = "stand-in.test"
FIRST_ADDRESS = IPv4Address("127.1.0.1")
CLOSED_PORT, PLAIN_PORT = 81, 8080
ECHO_MODULE = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")
PAGE_BYTES = 60_000
IN_NAMESPACE = "STAND_IN_WEB_NAMESPACE"

DNSMASQ_FLAGS = (
    "--no-daemon",  # unlike --keep-in-foreground, it keeps the user, who alone can read the folder
    *("--conf-file=/dev/null", "--log-facility=-", "--no-resolv", "--no-hosts"),
    *("--listen-address=127.0.0.1", "--bind-interfaces"),
)
UPSTREAM_PORT = 5300

# A hanging request goes to a port that never answers: in `echo_sleep`, nginx would not see its client leave.
NGINX_CONF = """
load_module {echo_module};
daemon off; master_process off; user root; pid nginx.pid; error_log stderr crit;
events {{ worker_connections 16384; }}
http {{
    log_format requests '$msec $request_time $host $server_addr $scheme $status $request_method'
        ' $http_user_agent';
    access_log access.log requests buffer=256k flush=500ms;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    map_hash_max_size 1048576; map_hash_bucket_size 512;
    map $host $delay {{ include {folder}/delays; }}
    {limit}
    server {{
        listen {plain_port} backlog=4096;
        return 200 "{plain_page}";
    }}
    server {{
        listen 80 backlog=4096;
        return 301 https://$host$request_uri;
    }}
    server {{
        listen 443 ssl backlog=4096;
        ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_protocols TLSv1.3;
        root {folder};
        location / {{
            if (-f {folder}/hanging/$host) {{ rewrite ^ /hang last; }}
            if (-f {folder}/throttling/$server_addr) {{ rewrite ^ /throttle last; }}
            if ($arg_to) {{ return 302 https://$arg_to/; }}
            if ($http_user_agent = $arg_refuse) {{ return 503; }}
            if ($request_method = POST) {{ rewrite ^ /post last; }}
            echo_sleep $delay;
            echo_exec /page.html;
        }}
        location = /throttle {{ internal; add_header Retry-After 2 always; return 429; }}
        location = /post {{ internal; echo_read_request_body; echo_sleep $delay; echo done; }}
        location = /page.html {{ internal; gzip_static on; charset utf-8; }}
        location = /hang {{
            internal; proxy_connect_timeout 1h; proxy_read_timeout 1h;
            proxy_pass http://127.0.0.1:{silent_port};
        }}
    }}
}}
"""
NGINX_LIMIT = """
    limit_req_zone $server_addr zone=addresses:10m rate={per_second}r/s;
    limit_req zone=addresses burst={burst} nodelay; limit_req_status {status};
"""


class Kind(Enum):
    """The value is how many of every 100 sites are of this kind."""

    QUICK = 80
    SLOW = 10
    HANGING = 5
    REFUSING = 3
    NAMELESS = 2
    PLAIN = 0  # 2 KB over plain HTTP, at once


HEALTHY = (Kind.QUICK, Kind.SLOW)


@dataclass(frozen=True)
class Site:
    name: str
    address: str
    scheme: str
    kind: Kind
    delay: float
    via: str = ""  # the name of a site that redirects to this one, and that its monitor asks

    @property
    def url(self):
        if self.via:
            return f"https://{self.via}/?to={self.name}"
        port = {Kind.REFUSING: f":{CLOSED_PORT}", Kind.PLAIN: f":{PLAIN_PORT}"}.get(self.kind, "")
        return f"{self.scheme}://{self.name}{port}/"

    @property
    def logged(self):
        """Whether its checks get as far as nginx."""
        return self.kind not in (Kind.REFUSING, Kind.NAMELESS)


class Request(NamedTuple):
    began: float
    ended: float
    name: str
    address: str
    scheme: str
    status: int  # 499 if the client left first
    method: str
    agent: str


class RateLimit(NamedTuple):
    """nginx's `limit_req`, for each address."""

    per_second: int
    burst: int
    status: int


def plan_sites(count, per_address=1, kinds=Kind):
    """The same sites every time."""
    kinds = [kind for kind in kinds for _ in range(kind.value)]
    delays = random.Random(0)
    return [
        Site(
            name=f"site-{number}.{DOMAIN}",
            address=str(FIRST_ADDRESS + number // per_address),
            scheme="http" if number % 2 else "https",
            kind=(kind := kinds[number % len(kinds)]),
            delay=1.5 if kind is Kind.SLOW else delays.randint(50, 400) / 1000,
        )
        for number in range(count)
    ]


def on_one_address(sites, **changes):
    """The same sites, moved to the first one's address."""
    return [replace(site, address=sites[0].address, **changes) for site in sites]


def enter_network_namespace():
    """Starts this program again, in a network namespace of its own. Call it before anything else is done."""
    if IN_NAMESPACE not in os.environ:
        unshare = [program("unshare"), "--net", *(["--map-root-user"] if os.geteuid() else [])]
        command = [*unshare, sys.executable, *sys.orig_argv[1:]]
        os.execve(command[0], command, {**os.environ, IN_NAMESPACE: "1"})
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)
    sys.stdout.reconfigure(line_buffering=True)


class StandInWeb(ExitStack):
    """With `caching`, the `resolver` knows no name itself, and asks a second dnsmasq, its `upstream`."""

    dns_server = "127.0.0.1:53"

    def __init__(self, folder, sites, *, ttl=30, caching=False, rate_limit=None):
        super().__init__()
        self._ttl, self._caching, self._rate_limit = ttl, caching, rate_limit
        self.folder, self.sites = Path(folder).absolute(), sites
        self.ca_file = self.folder / "ca.pem"
        self.access_log = self.folder / "access.log"

    def __enter__(self):
        if others := [name for name, link in psutil.net_if_stats().items() if link.isup and name != "lo"]:
            raise RuntimeError(f"the sites would listen on {others[0]}: call enter_network_namespace first")
        (self.folder / "hanging").mkdir(parents=True)
        (self.folder / "throttling").mkdir()
        self.hang(site for site in self.sites if site.kind is Kind.HANGING)
        try:
            self._start_dnsmasq()
            self._start_nginx()
        except BaseException:
            self.close()
            raise
        return self

    @property
    def resolver_prefix(self):
        """Put before a command, it makes dnsmasq that one process's system resolver."""
        script = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
        return (program("unshare"), "--mount", "sh", "-c", script, str(self.folder / "resolv.conf"))

    def hang(self, sites):
        """From now on, these sites take a request and never answer it."""
        for site in sites:
            (self.folder / "hanging" / site.name).touch()

    def recover(self, sites):
        for site in sites:
            (self.folder / "hanging" / site.name).unlink(missing_ok=True)

    def throttle(self, address):
        """From now on, the sites at this address answer 429."""
        (self.folder / "throttling" / address).touch()

    def stop_throttling(self, address):
        (self.folder / "throttling" / address).unlink()

    def expected_state(self, site):
        return "up" if site.logged and not (self.folder / "hanging" / site.name).exists() else "down"

    def requests(self):
        """A request is in the log within half a second of its end."""
        return (request for request, _ in self.requests_from(0))

    def requests_from(self, offset):
        """Those whose lines begin at this byte or later, each with the byte at which the next begins."""
        with self.access_log.open("rb") as log:
            if offset:
                log.seek(offset - 1)
                offset += len(log.readline()) - 1
            for line in log:
                if not line.endswith(b"\n"):
                    return
                offset += len(line)
                ended, took, name, address, scheme, status, method, agent = line[:-1].decode().split(" ", 7)
                began = float(ended) - float(took)
                yield Request(began, float(ended), name, address, scheme, int(status), method, agent), offset

    def _start_dnsmasq(self):
        named = [site for site in self.sites if site.kind is not Kind.NAMELESS]
        (self.folder / "hosts").write_text("".join(f"{site.address} {site.name}\n" for site in named))
        (self.folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        flags = ["--local=/#/", f"--addn-hosts={self.folder}/hosts", f"--local-ttl={self._ttl}"]
        if self._caching:
            self.upstream = self._start(
                "dnsmasq", *DNSMASQ_FLAGS, *flags, f"--port={UPSTREAM_PORT}", port=UPSTREAM_PORT
            )
            flags = [f"--server=127.0.0.1#{UPSTREAM_PORT}", "--cache-size=10000", "--dns-forward-max=10000"]
        self.resolver = self._start("dnsmasq", *DNSMASQ_FLAGS, *flags, port=53)

    def _start_nginx(self):
        if not ECHO_MODULE.exists():
            raise SystemExit(f"{ECHO_MODULE} is not installed; 'make bench' installs it")
        rsa = {"key_type": trustme.KeyType.RSA}
        root = trustme.CA(**rsa)
        root.cert_pem.write_to_path(self.ca_file)
        leaf = root.create_child_ca(**rsa).issue_cert(f"*.{DOMAIN}", **rsa)
        leaf.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        page = make_page()
        (self.folder / "page.html").write_bytes(page)
        (self.folder / "page.html.gz").write_bytes(gzip.compress(page))
        (self.folder / "delays").write_text("".join(f"{site.name} {site.delay};\n" for site in self.sites))
        silent_port = self.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        conf = NGINX_CONF.format(
            folder=self.folder,
            echo_module=ECHO_MODULE,
            silent_port=silent_port,
            plain_port=PLAIN_PORT,
            plain_page="x" * 2048,
            limit=NGINX_LIMIT.format(**self._rate_limit._asdict()) if self._rate_limit else "",
        )
        (self.folder / "nginx.conf").write_text(conf)
        self.nginx = nginx = self._start(
            "nginx", "-p", self.folder, "-c", "nginx.conf", "-e", "stderr", port=443
        )
        _, most_files = nginx.rlimit(psutil.RLIMIT_NOFILE)
        nginx.rlimit(psutil.RLIMIT_NOFILE, (most_files, most_files))

    def _start(self, name, *args, port):
        log = self.folder / f"{name}-{port}.out"
        with log.open("wb") as output:
            server = psutil.Popen([program(name), *args], cwd=self.folder, stdout=output, stderr=output)
        self.callback(server.wait)
        self.callback(lambda: server.poll() is None and server.kill())
        with suppress(psutil.AccessDenied):
            server.nice(-15)  # real sites do not wait for our CPU

        def listens():
            if server.poll() is not None:
                raise SystemExit(f"{name} did not start:\n{log.read_text()}")
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        wait_until(listens)
        return server


def make_page():
    """60 KB of HTML, with as many different words as make it 13 KB when gzipped."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(200)]
    page, end = '<!doctype html>\n<html lang="en"><title>A site</title><body>\n', "</body></html>\n"
    while len(page) < PAGE_BYTES - 250:
        link, *text = chance.choices(words, k=13)
        page += f'<div class="item"><a href="/articles/{link}">{link}</a><p>{" ".join(text)}</p></div>\n'
    return (page.ljust(PAGE_BYTES - len(end)) + end).encode()
