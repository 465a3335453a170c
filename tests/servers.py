"""Real Graphkin and Redis servers on private loopback ports, for tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import redis

DURABLE = {"appendonly": "yes", "appendfsync": "always", "requirepass": "open-sesame"}
"""Options for a Redis that is fit to be a store."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {condition} after {seconds} s"
        time.sleep(pause)
    return value


def has_ended(process):
    """For a psutil.Process, which as an orphan may never be reaped."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def small_disk(folder, megabytes):
    """A file system of its own at `folder`. The test is skipped where none can be mounted."""
    import pytest

    folder.mkdir(parents=True, exist_ok=True)
    command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("a tmpfs cannot be mounted here")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    """Take all the free space of a `small_disk`. Deleting the file returned gives it back."""
    with (disk / "filler").open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(2**16))
    assert shutil.disk_usage(disk).free == 0
    return disk / "filler"


class Process:
    """A server that can be killed and started again on the same port and folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.log = self.folder / f"{self.port}.log"
        self.environment = {k: v for k, v in os.environ.items() if not k.endswith("_KEY")}

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, env=self.environment, cwd=self.folder
            )
        wait_until(lambda: self.process.poll() is not None or self.answers())
        assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def spawned(self):
        """Its workers, or the processes of its jobs."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if "--multiprocessing-fork" in child.cmdline():
                    found.append(child)
        return found

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Graphkin(Process):
    """`graphkin serve`; `settings` go to it as environment variables."""

    def __init__(self, folder, *arguments, program=None, **settings):
        super().__init__(folder)
        self.program = program or Path(sys.executable).parent / "graphkin"
        self.arguments = arguments
        settings = {"compile_ahead": False, "job_niceness": 0} | settings
        self.environment |= {f"GRAPHKIN_{key.upper()}": str(v) for key, v in settings.items()}
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120)

    def command(self):
        return [self.program, "serve", "--port", str(self.port), *self.arguments]

    def answers(self):
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def call(self, verb, path, body=None, *, status=None, **options):
        """The answer's JSON, once its status is as expected: by default, any success."""
        response = self.http.request(verb, path, json=body, **options)
        expected = response.status_code == status if status else response.is_success
        assert expected, f"{response.status_code} {response.text[:500]}\n{self.log.read_text()}"
        return response.json() if response.content else None

    def post(self, path, *, status=None, **body):
        return self.call("POST", path, body, status=status)

    def upsert(self, collection, graphs, *, status=None, **body):
        path = f"/collections/{collection}/graphs"
        return self.call("PUT", path, {"graphs": graphs, **body}, status=status)

    def finished(self, job):
        def outcome():
            state = self.call("GET", f"/jobs/{job['id']}")
            return state["status"] not in ("queued", "running") and state

        return wait_until(outcome, seconds=300, pause=0.05)

    def fit(self, name, **body):
        job = self.finished(self.call("PUT", f"/models/{name}", body, status=202))
        assert job["status"] == "succeeded", (job, self.log.read_text())
        return job["result"]


class Redis(Process):
    """`options` are redis.conf directives, with underscores for dashes."""

    def __init__(self, folder, **options):
        super().__init__(folder)
        self.options = {"bind": "127.0.0.1", "port": self.port, "save": "", **options}
        password = f":{options['requirepass']}@" if "requirepass" in options else ""
        self.url = f"redis://{password}127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, socket_timeout=5)

    def command(self):
        program = shutil.which("redis-server")
        assert program, "redis-server is not on PATH: `make test` installs it"
        pairs = ((f"--{key.replace('_', '-')}", str(value)) for key, value in self.options.items())
        return [program, *(word for pair in pairs for word in pair)]

    def answers(self):
        try:
            return self.client.ping()
        except redis.RedisError:
            return False


class DaskScheduler(Process):
    def __init__(self, folder):
        super().__init__(folder)
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.environment["DASK_DISTRIBUTED__SCHEDULER__REUSE_BROADCAST_COMM"] = "True"

    def command(self):
        return [*_dask("scheduler"), "--port", str(self.port)]

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class DaskWorker(Process):
    """A nanny and its worker, with the options that the docs and the compose file give."""

    OPTIONS = ("--nthreads", "1", "--memory-limit", "1.0")

    def __init__(self, folder, scheduler, *, nanny=True):
        super().__init__(folder)
        self.scheduler = scheduler
        self.options = self.OPTIONS if nanny else (*self.OPTIONS, "--no-nanny")
        self.address = f"tcp://127.0.0.1:{self.port}"

    def command(self):
        places = ["--worker-port", str(self.port), "--local-directory", self.folder]
        return [*_dask("worker"), self.scheduler.address, *self.options, *places]

    def answers(self):
        return "Registered to" in self.log.read_text()

    def kill(self):
        """The nanny first, so that the worker stays dead."""
        workers = self.spawned()
        super().kill()
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.kill()


def _dask(role):
    # Without a dashboard Dask still serves HTTP, by default on every address.
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    return [Path(sys.executable).parent / "dask", role, *loopback]
