"""Rounds a second, time to the first round, and memory over a long run, beside a hand-written floor.

Machines differ, and a shared one drifts: the share of the floor is the figure that carries over.
"""

import contextlib
import json
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click
import psutil

HERE = Path(__file__).parent


@contextlib.contextmanager
def launched(config: Path | str, *overrides: str) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "run"
        options = [word for override in overrides for word in ("--set", override)]
        command = [sys.executable, "-m", "ldpnet", "run", str(config), "--out", str(out), *options]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            yield process, out


def one_run(*overrides: str) -> tuple[float, float]:
    """Rounds a second, and seconds from the command's start to the end of round 0."""
    began = time.time()
    with launched(HERE / "workload.yaml", *overrides) as (process, out):
        if process.wait():
            raise click.ClickException("the run failed")
        log = [json.loads(line) for line in (out / "log.jsonl").read_text().splitlines()]
        started = next(entry["time"] for entry in log if entry.get("event") == "started")
        rows = [line.split(",") for line in (out / "metrics.csv").read_text().splitlines()]
        first = max(float(row[rows[0].index("seconds")]) for row in rows if row[0] == "1")
        return json.loads((out / "summary.json").read_text())["rounds_per_second"], started + first - began


def floor(mode: str) -> float:
    return float(subprocess.check_output([sys.executable, HERE / "floor.py", mode]))


def memory(rounds: int) -> list[float]:
    """MiB resident in all processes together, every two seconds."""
    samples = []
    with launched("sensors", f"rounds={rounds}", "data.stream.per_round=1") as (process, _):
        while process.poll() is None:
            time.sleep(2)
            with contextlib.suppress(psutil.Error):
                family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
                if len(family) == 8:
                    samples.append(sum(member.memory_info().rss for member in family) / 2**20)
    return samples


@click.command()
@click.option("--repeats", default=5)
@click.option("--memory-rounds", default=1_000_000, help="0 skips the memory run.")
def main(repeats: int, memory_rounds: int) -> None:
    print(f"{platform.platform()}, {psutil.cpu_count()} cores, Python {platform.python_version()}")
    table: dict[str, list[float]] = {}
    for _ in range(repeats):  # Interleaved, so that drift hits every row alike.
        rate, first = one_run()
        row = {
            "bare pyzmq, rounds/s": floor("bare"),
            "least NumPy + pyzmq, rounds/s": floor("numpy"),
            "ldpnet processes, rounds/s": rate,
            "ldpnet inline, rounds/s": one_run("runtime.engine=inline")[0],
            "first round, s": first,
        }
        for name, value in row.items():
            table.setdefault(name, []).append(value)
    for name, values in table.items():
        print(f"{name:32} {statistics.median(values):8.5g}  ({min(values):.5g} to {max(values):.5g})")
    if memory_rounds:
        samples = memory(memory_rounds)
        marks = ", ".join(f"{samples[int(share * (len(samples) - 1))]:.0f}" for share in (0.1, 0.5, 0.95))
        print(f"MiB resident at 10, 50 and 95 % of {memory_rounds:,} rounds: {marks}")


if __name__ == "__main__":
    main()
