"""Running cells on all cores, and keeping each outcome as it comes."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any

from ldpnet import limits
from ldpnet.experiments.cells import Cell, run_cell, run_in_folder
from ldpnet.experiments.stacking import run_family
from ldpnet.planning.plan import RunPlan
from ldpnet.runtime.environment import environment
from ldpnet.runtime.scratch import sweep_scratch
from ldpnet.store.studies import Outcome, StudyFolder
from ldpnet.threads import ONE_BLAS_THREAD

Runner = Callable[[Sequence[Cell]], Iterator[tuple[Cell, Outcome]]]
MOST_CELLS_AT_ONCE = 64
WORKER_BYTES = 80 << 20


def refuse_too_many_jobs(jobs: int) -> None:
    limits.require_memory(WORKER_BYTES * jobs, "--jobs", f"{jobs:,} jobs", limits.machine_memory())


class Outcomes:
    """By cell. What the folder has is not run again, except failures."""

    def __init__(self, folder: StudyFolder, runner: Runner, progress: Callable[[float], None]) -> None:
        self._folder = folder
        self._runner = runner
        self._progress = progress
        self._manifest = folder.read()
        self._outcomes = {id_: own for id_, own in folder.outcomes(self._manifest).items() if not own.error}

    def run(self, cells: Sequence[Cell]) -> None:
        missing = list({cell.id: cell for cell in cells if cell.id not in self._outcomes}.values())
        self._progress(len(cells) - len(missing))
        for cell, outcome in self._runner(missing):
            self._folder.append(self._manifest.study, cell.id, outcome)
            self._outcomes[cell.id] = outcome
            self._progress(1)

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
            for cell, outcome in run_family(connection.recv()):
                connection.send((cell.id, outcome))


@contextlib.contextmanager
def _main_hidden() -> Iterator[None]:
    """A spawned process runs the main module again, which may be a script without a `__main__` guard."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _batches(cells: Sequence[Cell], jobs: int) -> deque[list[Cell]]:
    """Cells of one family, in batches that are small enough to keep every job busy."""
    families: dict[str, list[Cell]] = {}
    for cell in cells:
        families.setdefault(cell.family, []).append(cell)
    size = min(MOST_CELLS_AT_ONCE, max(1, -(-len(cells) // jobs)))
    return deque(own[first : first + size] for own in families.values() for first in range(0, len(own), size))


class Workers:
    """A process for each job. Unlike the standard pools, it knows which cell a dead one had, and goes on."""

    def __init__(self, jobs: int | None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._jobs = jobs or cores or 1
        if sys.platform == "win32":
            self._jobs = min(self._jobs, 61)  # As in the standard pools: one wait takes no more pipes there.
        self._processes: dict[Any, Any] = {}

    def _hire(self) -> Any:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_work, args=(theirs,), daemon=True)
        # Without a safe path it imports from the current folder as it starts.
        with environment({"PYTHONSAFEPATH": "1", **ONE_BLAS_THREAD}), _main_hidden():
            process.start()
        self._processes[ours] = process
        theirs.close()
        return ours

    def __call__(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Outcome]]:
        waiting, busy = _batches(cells, self._jobs), dict[Any, dict[str, Cell]]()
        while waiting or busy:
            while waiting and len(busy) < self._jobs:
                connection = next((c for c in self._processes if c not in busy), None) or self._hire()
                busy[connection] = {cell.id: cell for cell in waiting.popleft()}
                with contextlib.suppress(OSError):
                    connection.send(list(busy[connection].values()))
            ready: list[Any] = wait(list(busy))
            for connection in ready:
                try:
                    id_, outcome = connection.recv()
                except (EOFError, OSError):
                    process, left = self._processes.pop(connection), list(busy.pop(connection).values())
                    process.join()
                    if len(left) == 1:
                        yield left[0], Outcome(error=f"its process died with status {process.exitcode}")
                    else:
                        waiting.extend([cell] for cell in left)  # To find the one that is to blame.
                    continue
                cell = busy[connection].pop(id_)
                if not busy[connection]:
                    del busy[connection]
                yield cell, outcome

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
            process.join()
        sweep_scratch()


class RayWorkers:
    """Cells as Ray tasks. Each is prepared here and sent with its data, as nodes may not have the files."""

    def __init__(self, address: str | None, jobs: int | None, warn: Callable[[str], None]) -> None:
        from ldpnet.runtime.engines.cluster import connected_to_ray

        self._cleanup = contextlib.ExitStack()
        self._ray = self._cleanup.enter_context(connected_to_ray(address, warn))
        self._task = self._ray.remote(run_in_folder).options(scheduling_strategy="SPREAD")
        self._threads = ThreadPoolExecutor(jobs or int(self._ray.cluster_resources().get("CPU", 1)) + 1)
        self._preparing = threading.Lock()

    def _run(self, cell: Cell) -> Outcome:
        # Only waiting for a task overlaps: caches and imports are not made for threads.
        with self._preparing:
            return run_cell(cell, self._remotely)

    def _remotely(self, plan: RunPlan, keep: bool) -> Any:
        result = self._task.remote(plan, keep)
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
