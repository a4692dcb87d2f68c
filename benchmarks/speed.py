"""Rounds a second on both engines, side by side with hand-written floors and with peers.

Machines differ, and a shared one drifts: only ratios carry over. Peers go into environments of their own.
"""

import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click

HERE = Path(__file__).parent
ROUNDS = {5: 20_000, 32: 3000}
FLOOR, DECENT = "least NumPy + pyzmq", "decent-bench"
PROCESSES, INLINE, LOSSY = "ldpnet, processes", "ldpnet, inline", "the same, 30 % loss"
RATIOS = ((PROCESSES, FLOOR), (INLINE, DECENT), (LOSSY, INLINE))


def workload(agents: int, rounds: int) -> list[str]:
    edges = [*([i, (i + 1) % agents] for i in range(agents)), [0, 2]]
    return [f"topology.edges={edges}", f"data.agents={agents}", f"rounds={rounds}"]


def command(config: Path | str, out: Path, settings: list[str]) -> list[str]:
    options = [word for setting in settings for word in ("--set", setting)]
    return [sys.executable, "-m", "ldpnet", "run", str(config), "--out", str(out), *options]


def first_round(out: Path, began: float) -> float:
    """Seconds from `began` until every agent had finished round 0."""
    log = [json.loads(line) for line in (out / "log.jsonl").read_text().splitlines()]
    started = next(entry["time"] for entry in log if entry.get("event") == "started")
    rows = [line.split(",") for line in (out / "metrics.csv").read_text().splitlines()]
    return started + max(float(row[rows[0].index("seconds")]) for row in rows if row[0] == "1") - began


def ldpnet(settings: list[str], firsts: list[float]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        began = time.time()
        subprocess.run(
            command(HERE / "workload.yaml", Path(scratch), settings), stdout=subprocess.DEVNULL, check=True
        )
        firsts.append(first_round(Path(scratch), began))
        return json.loads(Path(scratch, "summary.json").read_text())["rounds_per_second"]


def printed(*words: object) -> float:
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return float(subprocess.check_output(list(map(str, words)), env=environment, timeout=600).split()[-1])


def peer_python(home: Path, requirement: str, python: str | None) -> Path | None:
    """None, with a note, if the peer cannot be had."""
    folder = home / requirement.partition("==")[0]
    try:
        if not (folder / "ready").exists():
            subprocess.run([python or "python3.13", "-m", "venv", folder], check=True, capture_output=True)
            subprocess.run(
                [folder / "bin/pip", "install", "-q", requirement], check=True, capture_output=True
            )
            (folder / "ready").touch()
        return folder / "bin/python"
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"Skipping {requirement}: {error}")
        return None


def contenders(
    agents: int, disropt: Path | None, decent: Path | None, firsts: list[float]
) -> dict[str, Callable[[], float]]:
    rounds = ROUNDS[agents]
    settings = workload(agents, rounds)
    table = {
        "bare pyzmq": lambda: printed(sys.executable, HERE / "floor.py", agents, rounds // 2, "bare"),
        FLOOR: lambda: printed(sys.executable, HERE / "floor.py", agents, rounds // 2, "numpy"),
        PROCESSES: lambda: ldpnet(settings, firsts),
        "the same, no trace or evaluations": lambda: ldpnet(
            [*settings, "trace=none", "monitor.evaluations=5"], []
        ),
        INLINE: lambda: ldpnet([*settings, "runtime.engine=inline"], []),
        LOSSY: lambda: ldpnet([*settings, "runtime.engine=inline", "faults.loss=0.3"], []),
    }
    if decent:
        table[DECENT] = lambda: printed(decent, HERE / "peers/run_decent_bench.py", agents, rounds // 8)
    if disropt:
        local = [
            "--oversubscribe",
            "--mca",
            "btl",
            "self,vader",
            "--mca",
            "oob_tcp_if_include",
            "lo",
            "--mca",
            "mpi_yield_when_idle",
            "1",
        ]
        local += ["--allow-run-as-root"] * (os.geteuid() == 0)
        script = HERE / "peers/run_disropt.py"
        table["DISROPT"] = lambda: printed("mpiexec", *local, "-n", agents, disropt, script, rounds // 20)
    return table


@click.command()
@click.option("--repeats", default=3)
@click.option("--peers", type=Path, default=HERE / ".environments", help="Where the peers are installed.")
@click.option("--python313", help="For decent-bench. Default: python3.13 on the PATH.")
def main(repeats: int, peers: Path, python313: str | None) -> None:
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    if not shutil.which("mpiexec"):
        print("Skipping disropt: it needs Open MPI's mpiexec")
    disropt = peer_python(peers, "disropt==0.1.9", sys.executable) if shutil.which("mpiexec") else None
    decent = peer_python(peers, "decent-bench==0.3.0", python313)
    for agents in ROUNDS:
        firsts: list[float] = []
        table = contenders(agents, disropt, decent, firsts)
        rates: dict[str, list[float]] = {name: [] for name in table}
        for _ in range(repeats):  # Interleaved, so that drift hits every row alike.
            for name, run in table.items():
                rates[name].append(run())
        medians = {name: statistics.median(own) for name, own in rates.items()}
        print(f"\n{agents} agents: median rounds a second, and range")
        for name, own in rates.items():
            print(f"{name:34} {medians[name]:7,.0f}  ({min(own):,.0f} to {max(own):,.0f})")
        for above, below in RATIOS:
            if below in medians:
                print(f"{above} ÷ {below}: {medians[above] / medians[below]:.2f}")
        print(f"first round after {statistics.median(firsts):.1f} s", flush=True)
    print()
    subprocess.run([sys.executable, HERE / "seeds.py"], check=True)


if __name__ == "__main__":
    main()
