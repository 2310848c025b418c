"""Running the real program, as commands and as services."""

import atexit
import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

from testbed.forks import Forks, ForkServer
from testbed.waiting import wait_until

ROOT = Path(__file__).parents[1]
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "OPENSSL_")
_FIRST_ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT)}
_FORK_SERVER = "TESTBED_FORK_SERVER"


def fork_server():
    """This tree's. Processes that are started after the first call share it."""
    if _FORK_SERVER not in os.environ:
        server = ForkServer(sys.executable, _FIRST_ENVIRONMENT)
        atexit.register(server.close)
        os.environ[_FORK_SERVER] = server.address
    return Forks(os.environ[_FORK_SERVER])


def _fixed_at_start(environment):
    """What a fork cannot be given afterwards."""
    variables = {name: value for name, value in environment.items() if name.startswith(READ_AT_START)}
    return variables, os.uname().sysname == "Linux" and os.readlink("/proc/thread-self/ns/net")


_AS_IN_A_FORK = _fixed_at_start(_FIRST_ENVIRONMENT)


class Service:
    def __init__(self, launch, log_path):
        self._launch = launch
        self.log_path, self.name = log_path, log_path.stem
        log_path.write_bytes(b"")
        self.start()

    def start(self):
        """Also after `stop` or `kill`. The log goes on."""
        with self.log_path.open("ab") as log, open(os.devnull) as nothing:
            self.process = self._launch(stdin=nothing, stdout=log, stderr=log)
        self.pid = self.process.pid

    @property
    def running(self):
        return self.process.poll() is None

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log or not self.running)
        assert text in self.log, self.log

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def wake(self):
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        """Its exit status after SIGTERM."""
        self.wake()
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Program:
    """Keyword arguments become URLPULSE_* variables. Without a token, its web role asks for no login unless
    `no_auth` is false. It stays one process however loaded the machine is, unless `processes` says otherwise.

    It runs this tree's code or, given `python`, whichever URLPulse is installed for that interpreter.
    """

    forks = False  # the tests turn it on; a benchmark measures real starts

    def __init__(self, folder, *, python=None, **settings):
        self.folder = Path(folder)
        self.python = python or sys.executable
        self._python_path = "" if python else str(ROOT)
        self.settings = {"data_dir": self.folder / "data", "no_auth": True, "processes": 1, **settings}
        self.services = []

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for service in self.services:
            # Only a service that stops in good order takes the embedded Redis with it.
            service.kill() if self.settings.get("redis_url") else service.stop()
        if failure:
            self.print_logs()

    def print_logs(self):
        for service in self.services:
            print(f"--- {service.name}\n{service.log[-3000:]}")

    def environment(self, extra=None):
        own = {f"URLPULSE_{name.upper()}": str(value) for name, value in self.settings.items() if value}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("URLPULSE_")}
        return {**inherited, "PYTHONPATH": self._python_path, **own, **(extra or {})}

    def run(self, *args, status=0, input=None, env=None):
        """A finished command. Its exit status must be `status`, unless that is None."""
        args = [str(each) for each in args]
        options = {"env": self.environment(env), "cwd": self.folder, "input": input, "timeout": 120}
        if self._may_fork(options["env"]):
            done = fork_server().run(args, **options)
        else:
            command = [self.python, "-m", "urlpulse", *args]
            done = subprocess.run(command, capture_output=True, text=not isinstance(input, bytes), **options)
        assert "Traceback" not in str(done.stderr), done.stderr
        assert status is None or done.returncode == status, (done.returncode, done.stdout, done.stderr)
        return done

    def json(self, *args, **options):
        """The objects that the command prints with --json."""
        return [json.loads(line) for line in self.run(*args, "--json", **options).stdout.splitlines()]

    def start(self, *args, env=None, prefix=(), network=None, wait=True, name=None):
        """A running service. With the web role, give it a `--listen` of its own."""
        launch = self.launcher(*args, env=env, prefix=prefix, network=network)
        name = name or f"service-{len(self.services)}"
        service = Service(launch, self.folder / f"{name}.log")
        self.services.append(service)
        if wait:
            service.wait_for_log(" runs ")
        return service

    def launcher(self, *args, env=None, prefix=(), network=None):
        """Gives a process each time that it is called with `stdin`, `stdout` and `stderr`.

        `network` is the path of a network namespace for it.
        """
        args, place = [str(each) for each in args], {"env": self.environment(env), "cwd": self.folder}
        if not prefix and self._may_fork(place["env"]):
            return partial(fork_server().start, args, network=network, **place)
        if network:
            prefix = ("nsenter", f"--net={network}", *prefix)
        return partial(subprocess.Popen, [*prefix, self.python, "-m", "urlpulse", *args], **place)

    def _may_fork(self, environment):
        """Whether a real start would load the same code in the same way. Python looks in the folder first."""
        return (
            self.forks
            and _fixed_at_start(environment) == _AS_IN_A_FORK
            and not (self.folder / "urlpulse").exists()
        )
