"""Many agents, long runs, wide models and large traces. Name the parts to run; the default is all."""

import contextlib
import json
import subprocess
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import psutil
from speed import HERE, command, first_round, workload

from ldpnet.transport.header import NamedAudience, TraceHeader
from ldpnet.transport.trace import TraceReader, TraceWriter
from ldpnet.transport.wire import decode, encode, pack_part


def measured(label: str, config: Path | str, settings: list[str], every: float = 0.5) -> list[int]:
    """Returns the memory over time: the proportional set size of all the run's processes together."""
    with tempfile.TemporaryDirectory() as scratch:
        began, sizes = time.time(), []
        with subprocess.Popen(command(config, Path(scratch), settings), stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
                    family = [
                        psutil.Process(process.pid),
                        *psutil.Process(process.pid).children(recursive=True),
                    ]
                    sizes.append(sum(member.memory_full_info().pss for member in family))
                    process.wait(every)
        whole, summary = time.time() - began, json.loads(Path(scratch, "summary.json").read_text())
        times = (
            f"first round {first_round(Path(scratch), began):.1f} s, rounds "
            f"{summary['seconds']:.1f} s, all {whole:.1f} s"
        )
        print(f"{label}: {summary['status']}, {times}, {max(sizes) / 2**20:,.0f} MiB", flush=True)
        return sizes


def sensors(agents: int, rounds: int) -> list[str]:
    network = f"topology={{kind: exponential, agents: {agents}}}"
    return [network, f"rounds={rounds}", "data.stream.per_round=1", "algorithm.eigenvector=none"]


def processes() -> None:
    ring = "topology={kind: ring_with_chords, agents: 1024}"
    measured("1,024 processes", "sensors", [*sensors(1024, 100), ring, "algorithm.step=1e-4"], every=15)


def inline() -> None:
    measured(
        "10,000 agents inline",
        "sensors",
        [*sensors(10_000, 1000), "runtime.engine=inline", "trace=none"],
        every=2,
    )


def growth() -> None:
    usual = [*workload(12, 1000), "monitor.evaluations=20"]
    chords = "topology={{kind: ring_with_chords, agents: 12, chords: {}}}"
    for label, more in {
        "12 agents, 13 edges, 117 features, 1,000 rounds": [],
        "130 edges": [chords.format(118)],
        "1,170 features": ["data.features=1170"],
        "10,000 rounds": ["rounds=10000"],
    }.items():
        measured(label, HERE / "workload.yaml", [*usual, *more])


def memory() -> None:
    sizes = measured("a million rounds", "sensors", ["rounds=1000000", "data.stream.per_round=1"], every=5)
    marks = ", ".join(f"{sizes[int(share * len(sizes))] / 2**20:.0f}" for share in (0.1, 0.5, 0.9))
    print(f"MiB at 10, 50 and 90 % of its time: {marks}")


def wire() -> None:
    numbers = np.random.default_rng(0).normal(0, 4, 10**6).round()
    for packed in (False, True):
        times = []
        for _ in range(20):
            began = time.perf_counter()
            frame = encode(0, 0, [pack_part(0, 0.1, numbers, packed)])
            middle = time.perf_counter()
            decode(frame)
            times.append((middle - began, time.perf_counter() - middle))
        there, back = 1 / np.median(times, axis=0)
        print(
            f"packed={packed}: {len(frame) / 125_000:.2f} bits; million coordinates "
            f"a second: {there:,.0f} encoding, {back:,.0f} decoding"
        )


def seek() -> None:
    header = TraceHeader(0, 0, 2, 0, 1, ["theta"], [NamedAudience([0], [1], [1])], {}, None)
    parts, rounds = [pack_part(0, 0.1, np.ones(236))], 3_700_000
    with tempfile.TemporaryDirectory() as scratch:
        writer = TraceWriter(Path(scratch, "trace"), header, 1 << 24)
        for tick in range(rounds):
            writer.append([encode(0, tick, parts)])
        writer.close()
        (path,) = Path(scratch).iterdir()
        began = time.perf_counter()
        (reader := TraceReader(path)).seek(rounds - 10)
        found = decode(next(iter(reader))[0]).round
        print(
            f"round {found:,} of a trace of {path.stat().st_size / 1e9:.2f} "
            f"GB: {1e3 * (time.perf_counter() - began):.1f} ms"
        )


PARTS = {part.__name__: part for part in (processes, inline, growth, memory, wire, seek)}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    for name in parts or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
