"""A real Dask scheduler and workers, as processes on the loopback address."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


class Processes:
    """They start in a folder of their own, so they see none of a test's files."""

    def __init__(self, folder):
        self.folder, self.started = folder, []
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"tcp://127.0.0.1:{self.port}"

    def dask(self, *words, **environment):
        with (self.folder / f"{len(self.started)}.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *words],
                cwd=self.folder,
                env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.started.append(process)
        return process

    def scheduler(self, **environment):
        return self.dask("scheduler", "--port", str(self.port), *LOOPBACK, **environment)

    def worker(self, *options, **environment):
        return self.dask("worker", self.address, *LOOPBACK, *options, **environment)

    @staticmethod
    def kill(process):
        """With no warning, and its nanny too."""
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            self.kill(process)
