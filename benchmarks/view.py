"""What the terminal view costs: a seek in a run folder, or else a run with and without the view.

python benchmarks/view.py [FOLDER]
"""

import asyncio
import contextlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil

from ldpnet.store.folder import RunFolder
from ldpnet.store.follow import Follower
from ldpnet.store.replay import Replay
from ldpnet.views.terminal.app import ReplayView
from ldpnet.views.terminal.playhead import Playhead

TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
SECONDS = 3
PAIRS = 15


async def time_seeks(path: Path) -> None:
    """From the request to the drawn screen, at 120 × 40."""
    began = time.perf_counter()
    head = Playhead(Replay(path), path, None, 0, None)
    head.go_to(0)
    print(f"{len(head.agents):,} agents, {head.total:,} rounds: opens in {time.perf_counter() - began:.2f} s")
    async with (view := ReplayView(head)).run_test(size=(120, 40)) as pilot:
        seconds = []
        for _ in range(20):
            began = time.perf_counter()
            view.visit(random.randrange(head.total))
            await pilot.pause()
            seconds.append(time.perf_counter() - began)
    print(f"a seek takes {statistics.median(seconds):.3f} s, and at most {max(seconds):.3f} s")


def time_run(engine: str) -> None:
    """Runs differ by more than the view costs, so in one run the view is stopped and continued in turn."""
    ours, theirs = os.openpty()
    with tempfile.TemporaryDirectory() as folder:
        options = [
            "--out",
            folder,
            "--engine",
            engine,
            "--set",
            "rounds=3000000",
            "--set",
            "monitor.every=200",
        ]
        command = [sys.executable, "-c", TAKE_TERMINAL, "-m", "ldpnet", "run", "sensors", *options]
        environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "40"}
        with subprocess.Popen(command, stdin=theirs, env=environment) as run:
            while b" left" not in os.read(ours, 65536):
                pass
            threading.Thread(target=_drain, args=(ours,), daemon=True).start()
            children = psutil.Process(run.pid).children()
            (view,) = [own for own in children if "ldpnet.views.terminal" in own.cmdline()]
            moments, used = _take_turns(view)
            run.terminate()
        update = Follower(RunFolder.open(Path(folder))).poll()
    started = next(entry.time for entry in update.log if entry.fields.get("event") == "started")
    clock = [started + own["seconds"].max() for own in update.rounds]
    rates = np.diff(np.interp(moments, clock, [own.round for own in update.rounds])) / np.diff(moments)
    ratios = rates[0::2] / rates[1::2]
    margin = 2 * ratios.std(ddof=1) / np.sqrt(PAIRS)
    print(f"{engine}: {ratios.mean():.1%} ± {margin:.1%} of the speed; the view takes {used:.1%} of a core")


def _take_turns(view: psutil.Process) -> tuple[list[float], float]:
    """When each turn began, and the share of a core that the view took in its own."""
    before, moments = sum(view.cpu_times()[:2]), [time.time()]
    for _ in range(PAIRS):
        for change in (view.suspend, view.resume):
            time.sleep(SECONDS)
            change()
            moments.append(time.time())
    return moments, (sum(view.cpu_times()[:2]) - before) / (PAIRS * SECONDS)


def _drain(terminal: int) -> None:
    with contextlib.suppress(OSError):
        while os.read(terminal, 65536):
            pass


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(time_seeks(Path(sys.argv[1])))
    else:
        time_run("processes")
        time_run("inline")
