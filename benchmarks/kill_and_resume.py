"""Kills a random process of a real run at a random moment, resumes it, and compares the ending."""

import contextlib
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import psutil

COMMAND = [sys.executable, "-m", "ldpnet"]
SETTINGS = [
    "rounds=600",
    "data.stream.per_round=300",
    "algorithm.eigenvector=none",
    "faults={loss: 0.2, jitter: 3}",
]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def launch(out: Path) -> subprocess.Popen[bytes]:
    options = [word for setting in SETTINGS for word in ("--set", setting)]
    return subprocess.Popen([*COMMAND, "run", "sensors", "--out", str(out), *options], **QUIET)


def ending(out: Path) -> tuple[object, ...]:
    """The status, each δ, each final θ and every message."""
    summary = json.loads((out / "summary.json").read_text())
    thetas = json.loads((out / "private/model.json").read_text())["agents"]
    traces = [path.read_bytes() for path in sorted((out / "trace").iterdir())]
    return summary["status"], [agent["delta"] for agent in summary["agents"]], thetas, traces


def trial(seed: int, expected: tuple[object, ...]) -> tuple[str, bool]:
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "run"
        with launch(out) as process:
            # The moment goes by the size of a trace, so that it lies inside the run on any machine.
            trace, size = out / "trace/agent-00000.trace", rng.uniform(-0.05, 0.98) * len(expected[3][0])
            while not (
                (out / "run.json").exists() if size < 0 else trace.exists() and trace.stat().st_size >= size
            ):
                time.sleep(0.002)
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            kind = rng.choice(["one process", "one process", "one process", "all processes", "Ctrl-C"])
            for victim in {
                "one process": [rng.choice(family)],
                "all processes": family,
                "Ctrl-C": family[:1],
            }[kind]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    victim.send_signal(signal.SIGINT if kind == "Ctrl-C" else signal.SIGKILL)
        resumed = subprocess.run([*COMMAND, "resume", str(out)], capture_output=True, text=True)
        same = resumed.returncode == 0 and ending(out) == expected
        if not same:
            print(f"seed {seed} ({kind}) ended otherwise: {resumed.stderr}", flush=True)
        return kind if "resumed from" in resumed.stdout else "had finished", same


@click.command()
@click.option("--trials", default=200)
@click.option("--first-seed", default=0)
@click.option("--jobs", default=2)
def main(trials: int, first_seed: int, jobs: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        launch(Path(scratch)).wait()
        expected = ending(Path(scratch))
    with ThreadPoolExecutor(jobs) as pool:
        outcomes = list(pool.map(lambda seed: trial(seed, expected), range(first_seed, first_seed + trials)))
    identical = sum(same for _, same in outcomes)
    print(f"{identical} of {trials} endings identical; {dict(Counter(kind for kind, _ in outcomes))}")
    sys.exit(identical != trials)


if __name__ == "__main__":
    main()
