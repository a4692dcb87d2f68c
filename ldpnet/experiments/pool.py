"""Running cells on all cores, and keeping each outcome as it comes."""

import contextlib
import json
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from ldpnet.experiments.cells import Cell, Outcome, run_cell, run_setup
from ldpnet.planning.setup import Setup
from ldpnet.store.folder import to_json
from ldpnet.store.metrics import Tail

Runner = Callable[[Sequence[Cell]], Iterator[tuple[Cell, Outcome]]]


def read_outcomes(path: Path) -> dict[str, Outcome]:
    outcomes = {}
    for line in Tail(path).lines():
        with contextlib.suppress(ValueError, KeyError, TypeError):  # A kill can cut a line short.
            outcome = json.loads(line)
            outcomes[outcome["id"]] = outcome
    return outcomes


class Store:
    """Outcomes by cell. What the file has is not run again, except failures."""

    def __init__(self, path: Path, runner: Runner, progress: Callable[[float], None]) -> None:
        self._path = path
        self._runner = runner
        self._progress = progress
        self._outcomes = {id_: own for id_, own in read_outcomes(path).items() if "error" not in own}

    def run(self, cells: Sequence[Cell]) -> None:
        missing = list({cell.id: cell for cell in cells if cell.id not in self._outcomes}.values())
        self._progress(len(cells) - len(missing))
        for cell, outcome in self._runner(missing):
            line = to_json({"id": cell.id, **outcome})
            with self._path.open("ab") as file:
                file.write(f"\n{line}\n".encode() if self._is_cut() else f"{line}\n".encode())
            self._outcomes[cell.id] = json.loads(line)
            self._progress(1)

    def _is_cut(self) -> bool:
        with self._path.open("rb") as file:
            return bool(file.seek(0, 2)) and file.seek(-1, 2) >= 0 and file.read() != b"\n"

    def __getitem__(self, cell: Cell) -> Outcome:
        return self._outcomes[cell.id]


def _work(connection: Connection) -> None:
    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    with contextlib.suppress(EOFError, OSError):
        while True:
            connection.send_bytes(to_json(run_cell(connection.recv())).encode())


class Workers:
    """A process for each job. Unlike the standard pools, it knows which cell a dead one had, and goes on."""

    def __init__(self, jobs: int | None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._jobs = jobs or cores or 1
        self._processes: dict[Any, Any] = {}

    def _hire(self) -> Any:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_work, args=(theirs,), daemon=True)
        process.start()
        self._processes[ours] = process
        theirs.close()
        return ours

    def __call__(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Outcome]]:
        waiting, busy = deque(cells), dict[Any, Cell]()
        while waiting or busy:
            while waiting and len(busy) < self._jobs:
                connection = next((c for c in self._processes if c not in busy), None) or self._hire()
                busy[connection] = waiting.popleft()
                with contextlib.suppress(OSError):
                    connection.send(busy[connection])
            ready: list[Any] = wait(list(busy))
            for connection in ready:
                try:
                    outcome = json.loads(connection.recv_bytes())
                except (EOFError, OSError):
                    process = self._processes.pop(connection)
                    process.join()
                    outcome = {"error": f"its process died with status {process.exitcode}"}
                yield busy.pop(connection), outcome

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
            process.join()


class RayWorkers:
    """Cells as Ray tasks. Each is prepared here and sent with its data, as nodes may not have the files."""

    def __init__(self, address: str | None, jobs: int | None) -> None:
        from ldpnet.runtime.engines.cluster import connected_to_ray

        self._cleanup = contextlib.ExitStack()
        self._ray = self._cleanup.enter_context(connected_to_ray(address))
        self._task = self._ray.remote(run_setup).options(scheduling_strategy="SPREAD")
        self._threads = ThreadPoolExecutor(jobs or int(self._ray.cluster_resources().get("CPU", 1)) + 1)
        self._preparing = threading.Lock()

    def _run(self, cell: Cell) -> Outcome:
        with (
            self._preparing
        ):  # Only waiting for a task overlaps: caches and imports are not made for threads.
            return run_cell(cell, self._remotely)

    def _remotely(self, setup: Setup, keep: bool) -> Any:
        result = self._task.remote(setup, keep)
        self._preparing.release()
        try:
            return self._ray.get(result)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from None
        finally:
            self._preparing.acquire()

    def __call__(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Outcome]]:
        futures = {self._threads.submit(self._run, cell): cell for cell in cells}
        return ((futures[future], future.result()) for future in as_completed(futures))

    def close(self) -> None:
        self._threads.shutdown(wait=True, cancel_futures=True)
        self._cleanup.close()
