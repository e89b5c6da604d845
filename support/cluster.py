"""Run a real Dask scheduler and its worker processes on this computer."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import psutil

from cbir.util.threads import core_count


@contextmanager
def dask_cluster(workers: int, pinned: bool = False) -> Iterator[tuple[str, list[psutil.Popen]]]:
    """Yield a scheduler's address, and the processes: the scheduler first, then its workers.

    If `pinned`, each worker is held to one core, on Linux.
    """
    from distributed import Client

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    private = "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    commands = [["scheduler", "--host", address, *private]]
    for _ in range(workers):
        commands.append(
            ["worker", address, "--host=127.0.0.1", "--nthreads=1", "--no-nanny", *private]
        )
    with ExitStack() as running:
        processes = []
        for number, command in enumerate(commands):
            process = psutil.Popen(
                [sys.executable, "-m", "dask", *command], stderr=subprocess.DEVNULL
            )
            running.callback(_end, running.enter_context(process))
            if pinned and number > 0 and sys.platform == "linux":
                process.cpu_affinity([psutil.Process().cpu_affinity()[(number - 1) % core_count()]])
            processes.append(process)
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(workers, 60)
        yield address, processes


def _end(process: psutil.Popen) -> None:
    if process.poll() is None:
        process.kill()
