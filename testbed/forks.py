"""Starts the program as a fork of a process that has imported it already, which saves a second each time.

A fork has its own pid, environment, folder, standard streams and exit status. This file is also the server,
and imports nothing else of this repository, so that it can run in the Python of another release.
"""

import atexit
import ctypes
import gc
import importlib
import io
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

# The notifier notes at import when its process began, and the others are programs of their own.
NOT_PRELOADED = ("urlpulse.notify.role", "urlpulse.__main__", "urlpulse.channels.apprise.child")
CLONE_NEWNET = 0x40000000
IMPORTED_LATE = ("uvloop", "jinja2", "rich.progress", "rich.table", "prometheus_client", "yaml")


class Forks:
    """Asks the server at that address. Any number of processes may."""

    def __init__(self, address):
        self.address = address

    def start(self, args, *, env, cwd, stdin, stdout, stderr, network=None):
        ours, theirs = socket.socketpair()
        with theirs, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as door:
            door.connect(self.address)
            socket.send_fds(door, [b"."], [each.fileno() for each in (theirs, stdin, stdout, stderr)])
        ours.sendall(json.dumps([args, env, str(cwd), network]).encode() + b"\n")
        return Fork(args, ours)

    def run(self, args, *, env, cwd, input=None, timeout=120):
        """As `subprocess.run` with `capture_output`. The output is text unless the input is bytes."""
        mode = "b" if isinstance(input, bytes) else ""
        (stdin, feed), (output, stdout), (errors, stderr) = (os.pipe() for _ in range(3))

        def write():
            with suppress(BrokenPipeError), open(feed, f"w{mode}") as file:
                file.write("" if input is None else input)

        def read(pipe):
            with open(pipe, f"r{mode}") as file:
                return file.read()

        with ThreadPoolExecutor(3) as threads:
            _, *texts = threads.submit(write), threads.submit(read, output), threads.submit(read, errors)
            with open(stdin) as stdin, open(stdout, "w") as stdout, open(stderr, "w") as stderr:
                fork = self.start(args, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)
            try:
                status = fork.wait(timeout)
            finally:
                fork.kill()
            return subprocess.CompletedProcess(args, status, *(each.result() for each in texts))


class ForkServer(Forks):
    """Ends when it is closed, or with the process that made it."""

    def __init__(self, python, environment):
        self._folder = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path must be short
        super().__init__(f"{self._folder.name}/forks")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as door:
            door.bind(self.address)
            self._process = subprocess.Popen(
                [python, "-P", __file__, str(door.fileno())],
                env=environment,
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[door.fileno()],
            )

    def close(self):
        self._process.communicate()
        self._folder.cleanup()


class Fork:
    """As much of `subprocess.Popen` as a service needs."""

    def __init__(self, args, line):
        self.args, self.returncode, self._turn = args, None, threading.Lock()
        with line:
            self._news = line.makefile("rb", buffering=0)
        self.pid = int(self._news.readline())

    def poll(self):
        with self._turn:
            if self.returncode is None and _is_readable(self._news, 0):
                with self._news:
                    self.returncode = int(self._news.readline())
        return self.returncode

    def wait(self, timeout=None):
        if self.poll() is None and not _is_readable(self._news, timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _is_readable(file, seconds):
    watch = select.poll()
    watch.register(file, select.POLLIN)
    return bool(watch.poll(None if seconds is None else seconds * 1000))


def _serve(door):
    """Returns only in a fork, with its arguments."""
    gc.disable()
    package = importlib.import_module("urlpulse")
    modules = [each.name for each in pkgutil.walk_packages(package.__path__, "urlpulse.")]
    for name in (*modules, *IMPORTED_LATE):
        if name not in NOT_PRELOADED:
            importlib.import_module(name)
    with suppress(AttributeError):  # an older release is not prepared
        _prepare()
    gc.freeze()  # or each fork's collector would touch, and so copy, every page
    gc.enable()
    while sys.stdin not in select.select([sys.stdin, door], [], [])[0]:
        files = socket.recv_fds(door, 1, 4)[1]
        if not os.fork():
            door.close()
            return _become_program(socket.socket(fileno=files[0]), files[1:])
        for each in files:
            os.close(each)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


def _prepare():
    """What the program leaves to its first use, and each fork would do again."""
    sys.modules["urlpulse.cli"].whole_parser()
    models = [sys.modules["pydantic"].BaseModel]
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith("urlpulse."):
            model.model_rebuild()
    rendering = sys.modules["urlpulse.web.rendering"]
    for name in rendering._environment().list_templates():
        rendering._templates[name] = rendering._environment().get_template(name)
    sys.modules["urlpulse.model.causes"].public_suffixes()


def _become_program(line, streams):
    """Forks once more: the parent stays to tell the exit status."""
    with line.makefile("rb") as request:
        args, environment, folder, network = json.loads(request.readline())
    pid = os.fork()
    for number, stream in enumerate(streams):
        if not pid:
            os.dup2(stream, number)
        os.close(stream)
    if pid:
        with suppress(OSError, KeyboardInterrupt):
            line.sendall(b"%d\n" % pid)
            line.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    line.close()
    sys.stdin, sys.stdout, sys.stderr = map(_reopened, (sys.stdin, sys.stdout, sys.stderr))
    if network:
        with open(network) as namespace:
            if ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET):
                raise OSError(f"{network} cannot be entered")
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    return args


def _reopened(stream):
    """The old object remembers whether the server's stream could seek."""
    buffering = 0 if isinstance(stream.buffer, io.RawIOBase) else -1
    raw = open(stream.fileno(), f"{stream.mode}b", buffering, closefd=False)  # noqa: SIM115
    flushing = {"line_buffering": stream.line_buffering, "write_through": stream.write_through}
    return io.TextIOWrapper(raw, stream.encoding, stream.errors, "\n", **flushing)


def _main():
    status = 1

    @atexit.register  # first, so it runs last: taking every module apart would cost more than most commands
    def leave():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    sys.argv[1:] = _serve(socket.socket(fileno=int(sys.argv[1])))
    try:
        runpy.run_module("urlpulse", run_name="__main__")
    except SystemExit as stop:
        status = stop.code or 0


if __name__ == "__main__":
    _main()
