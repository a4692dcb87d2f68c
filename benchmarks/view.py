"""What the terminal view costs: a seek in a run folder, or else a run with and without the view.

python benchmarks/view.py [FOLDER]
"""

import asyncio
import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from ldpnet.store.replay import Replay
from ldpnet.views.terminal.app import ReplayView
from ldpnet.views.terminal.playhead import Playhead

TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
ROUNDS = {"processes": 12_000, "inline": 50_000}
PAIRS = 3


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


def run_in_terminal(engine: str, log_format: str) -> tuple[float, float]:
    """Its rounds a second, and the share of a processor that the view took once it was open."""
    ours, theirs = os.openpty()
    looks = []
    with tempfile.TemporaryDirectory() as folder:
        options = ["--engine", engine, "--log-format", log_format, "--set", f"rounds={ROUNDS[engine]}"]
        command = [sys.executable, "-c", TAKE_TERMINAL, "-m", "ldpnet", "run", "sensors", "--out", folder]
        environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "120", "LINES": "40"}
        with subprocess.Popen([*command, *options], stdin=theirs, env=environment) as run:
            os.close(theirs)
            with contextlib.suppress(OSError):
                while shown := os.read(ours, 65536):
                    if "━".encode() in shown:
                        looks += _view_seconds(run.pid)
        os.close(ours)
        rate = json.loads((Path(folder) / "summary.json").read_bytes())["rounds_per_second"]
    return rate, (looks[-1][1] - looks[0][1]) / (looks[-1][0] - looks[0][0]) if len(looks) > 1 else 0


def _view_seconds(launcher: int) -> list[tuple[float, float]]:
    with contextlib.suppress(psutil.Error):
        views = [
            own for own in psutil.Process(launcher).children() if "ldpnet.views.terminal" in own.cmdline()
        ]
        return [(time.monotonic(), sum(view.cpu_times()[:2])) for view in views]
    return []


def time_runs() -> None:
    for engine in ROUNDS:
        pairs = [[run_in_terminal(engine, form) for form in ("plain", "auto")] for _ in range(PAIRS)]
        plain, viewed = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
        share = statistics.median(pair[1][1] for pair in pairs)
        print(f"{engine}: {plain:,.0f}/s in lines, {viewed:,.0f} in the view, at {share:.1%} of a core")


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(time_seeks(Path(sys.argv[1])))
    else:
        time_runs()
