"""Real Sentinel, Cluster and TLS layouts on loopback, and a relay that can go silent."""

import select
import socket
from contextlib import ExitStack, contextmanager, suppress

import trustme

from testbed.background import Background
from testbed.redis_server import PROGRAM, RedisServer, reserve_port
from testbed.waiting import wait_until

QUICK_SYNC = ("--repl-diskless-sync-delay", "0")


@contextmanager
def replica_of(master, folder):
    login = ("--masterauth", master.password) if master.password else ()
    with RedisServer(folder, *QUICK_SYNC, *login, password=master.password) as replica:
        replica.cli("REPLICAOF", "127.0.0.1", master.port)
        wait_until(lambda: replica.info("replication")["master_link_status"] == "up")
        # A master streams to a new replica only after its first acknowledgement.
        master.cli("PUBLISH", "replication", "started")
        offset = int(master.info("replication")["master_repl_offset"])
        wait_until(lambda: int(replica.info("replication")["slave_repl_offset"]) >= offset)
        yield replica


class SentinelServer(RedisServer):
    def __init__(self, folder, master_port, *extra_args, password=None):
        super().__init__(folder, *extra_args, password=password)
        self.config = self.folder / "sentinel.conf"
        self.config.write_text(
            f"sentinel monitor main 127.0.0.1 {master_port} 2\n"
            "sentinel down-after-milliseconds main 2000\n"
            "sentinel failover-timeout main 4000\n" + ("sentinel auth-pass main hush-1\n" if password else "")
        )

    def command(self):
        return [PROGRAM, str(self.config), "--sentinel", *super().command()[1:]]


class SentinelSet(ExitStack):
    """A master, its replica and three Sentinels, with one password for Redis and another for Sentinel."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def __enter__(self):
        with ExitStack() as stack:
            self.master = stack.enter_context(
                RedisServer(self.folder / "master", *QUICK_SYNC, "--masterauth", "hush-1", password="hush-1")
            )
            self.replica = stack.enter_context(replica_of(self.master, self.folder / "replica"))
            self.sentinels = [
                stack.enter_context(
                    SentinelServer(self.folder / f"sentinel-{n}", self.master.port, password="hush-2")
                )
                for n in range(3)
            ]
            wait_until(
                lambda: all(
                    "slaves=1,sentinels=3" in each.info("sentinel")["master0"] for each in self.sentinels
                )
            )
            self.push(stack.pop_all())
        hosts = ",".join(f"127.0.0.1:{each.port}" for each in self.sentinels)
        self.url = f"redis+sentinel://:hush-1@{hosts}/main?sentinel_password=hush-2"
        return self


class Cluster(ExitStack):
    """Three masters, of which each goes on serving when another is lost."""

    def __init__(self, folder, password=None):
        super().__init__()
        self.folder, self.password, self.masters = folder, password, []

    def __enter__(self):
        with ExitStack() as stack:
            for n, slots in enumerate([(0, 5460), (5461, 10922), (10923, 16383)]):
                node = stack.enter_context(self._node(f"master-{n}"))
                node.cli("CLUSTER", "SET-CONFIG-EPOCH", n + 1)
                node.cli("CLUSTER", "ADDSLOTSRANGE", *slots)
                for other in self.masters:
                    node.cli("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus_port)
                self.masters.append(node)
            wait_until(
                lambda: all("cluster_state:ok" in node.cli("CLUSTER", "INFO") for node in self.masters)
            )
            self.push(stack.pop_all())
        login = f":{self.password}@" if self.password else ""
        self.url = f"redis+cluster://{login}" + ",".join(f"127.0.0.1:{n.port}" for n in self.masters[:2])
        return self

    def _node(self, name):
        bus_port = reserve_port()
        options = ("--cluster-enabled", "yes", "--cluster-port", bus_port, "--cluster-node-timeout", 3000)
        options += ("--cluster-require-full-coverage", "no")
        node = RedisServer(self.folder / name, *options, *QUICK_SYNC, password=self.password)
        node.bus_port = bus_port
        return node

    def add_replica(self, master):
        node = self.enter_context(self._node("replica"))
        for other in self.masters:
            node.cli("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus_port)
        master_id, own_id = master.cli("CLUSTER", "MYID"), node.cli("CLUSTER", "MYID")
        wait_until(lambda: master_id in node.cli("CLUSTER", "NODES"))
        node.cli("CLUSTER", "REPLICATE", master_id)
        wait_until(lambda: node.info("replication")["master_link_status"] == "up")
        wait_until(
            lambda: all(own_id in str(each.cli("CLUSTER", "REPLICAS", master_id)) for each in self.masters)
        )
        return node

    def slot_of(self, key):
        return self.masters[0].cli("CLUSTER", "KEYSLOT", key)

    def owner_of(self, key):
        slot = self.slot_of(key)
        ranges = self.masters[0].cli("CLUSTER", "SLOTS")
        port = next(owner[1] for first, last, owner, *_ in ranges if first <= slot <= last)
        return next(node for node in self.masters if node.port == port)

    def key_on(self, master):
        return next(key for key in map("key-{}".format, range(100)) if self.owner_of(key) is master)

    def move_slot(self, key):
        """Moves the slot of `key` to the next master as redis-cli does, yielding after each key."""
        slot, source = self.slot_of(key), self.owner_of(key)
        target = self.masters[(self.masters.index(source) + 1) % 3]
        target_id = target.cli("CLUSTER", "MYID")
        target.cli("CLUSTER", "SETSLOT", slot, "IMPORTING", source.cli("CLUSTER", "MYID"))
        source.cli("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        login = ("AUTH", self.password) if self.password else ()
        while keys := source.cli("CLUSTER", "GETKEYSINSLOT", slot, 1):
            source.cli("MIGRATE", "127.0.0.1", target.port, keys[0], 0, 5000, *login)
            yield keys[0]
        for node in sorted(self.masters, key=lambda node: node is not target):
            node.cli("CLUSTER", "SETSLOT", slot, "NODE", target_id)


@contextmanager
def tls_redis(folder, *extra_args, ask_for_certificate=False):
    """A server with `tls_url`, which trusts its CA, and `client_pem`."""
    folder.mkdir(exist_ok=True)
    ca, port = trustme.CA(), reserve_port()
    ca.cert_pem.write_to_path(folder / "ca.pem")
    for name, subject in [("server", "127.0.0.1"), ("client", "client.test")]:
        ca.issue_cert(subject).private_key_and_cert_chain_pem.write_to_path(folder / f"{name}.pem")
    with RedisServer(
        folder,
        *("--tls-port", port, "--tls-ca-cert-file", folder / "ca.pem"),
        *("--tls-cert-file", folder / "server.pem", "--tls-key-file", folder / "server.pem"),
        *("--tls-auth-clients", "yes" if ask_for_certificate else "no"),
        *extra_args,
    ) as server:
        server.tls_port = port
        server.tls_url = f"rediss://127.0.0.1:{port}?ssl_ca_certs={folder / 'ca.pem'}"
        server.client_pem = folder / "client.pem"
        yield server


class Relay(Background):
    """Passes TCP on to a port. After `go_silent`, the connections of that moment carry nothing more."""

    def __init__(self, to_port):
        self._to_port = to_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._peers, self._silent = {}, set()

    def __exit__(self, *failure):
        super().__exit__(*failure)
        for each in [self._listener, *self._peers]:
            each.close()

    def go_silent(self):
        self._silent = set(self._peers.copy())

    def _run(self):
        while self._open:
            for ready in select.select([self._listener, *self._peers.keys() - self._silent], [], [], 0.05)[0]:
                if ready is self._listener:
                    near, far = ready.accept()[0], socket.create_connection(("127.0.0.1", self._to_port))
                    self._peers |= {near: far, far: near}
                elif ready in self._peers and ready not in self._silent:
                    self._pass_on(ready)

    def _pass_on(self, source):
        with suppress(OSError):
            if data := source.recv(65536):
                return self._peers[source].sendall(data)
        self._peers.pop(self._peers[source]).close()
        self._peers.pop(source).close()
        return None
