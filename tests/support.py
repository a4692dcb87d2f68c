"""Configs and process helpers that tests share."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

import ldpnet
from ldpnet.agents.group import Group
from ldpnet.cli import cli
from ldpnet.planning.arguments import interpret
from ldpnet.planning.prepare import prepare
from ldpnet.transport.trace import TraceReader

ROOT = Path(__file__).parents[1]
FIVE = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
REFERENCE = {
    "rounds": 2000,
    "topology": {"edges": FIVE},
    "data": {"name": "sensors", "dimension": 2, "bound": 2, "stream": {"per_round": 1000}},
    "model": {"kind": "mean"},
    "algorithm": {"step": {"initial": 0.2, "decay": 0.7}, "eigenvector": "online"},
    "mechanism": {"kind": "rounding", "grid": {"initial": 2, "decay": 0.6}},
}
SMALL = REFERENCE | {"rounds": 60, "data": {"name": "sensors", "stream": {"per_round": 200}}}
COMMAND = [sys.executable, "-m", "ldpnet"]


def data_file(relative):
    path = Path(os.environ.get("LDPNET_DATA", "absent")) / relative
    if not path.exists():
        pytest.skip(f"LDPNET_DATA has no {relative}")
    return path.absolute()


def plan_of(config=None, settings=None, **arguments):
    return prepare(*interpret(config, arguments | (settings or {})))


def rounds_of(plans, rounds):
    """Drive a group by hand, yielding it and its releases before each update."""
    group = Group(plans)
    for _ in range(rounds * group.exchanges):
        releases = group.release()
        group.hear(releases)
        yield group, releases
        group.advance()


def write_config(folder, config):
    path = folder / "config.yaml"
    path.write_text(json.dumps(config, indent=1))
    return path


def invoke(*arguments):
    return CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def trace_bytes(folder):
    return [path.read_bytes() for path in sorted((folder / "trace").iterdir())]


def traced_rounds(folder):
    return [sum(1 for _ in TraceReader(path)) for path in sorted((folder / "trace").iterdir())]


def assert_delta_covers_the_trace(folder):
    for index, (agent, rounds) in enumerate(
        zip(summary_of(folder)["agents"], traced_rounds(folder), strict=True)
    ):
        assert agent["delta"] >= ldpnet.check(SMALL, rounds=rounds)["agents"][index]["delta"] - 1e-12


def eventually(probe, seconds=60):
    """The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


class Launched:
    """`ldpnet run` in a process of its own, which is ended on leaving the block."""

    def __init__(self, folder, config, *options, **popen):
        self.out = folder / "out"
        command = [*COMMAND, "run", write_config(folder, config), "--out", self.out, *options]
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(command, **(streams | popen))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def under_way(self):
        """Wait until metrics flow, and return the log's record of the processes."""
        metrics = self.out / "metrics.csv"
        eventually(lambda: metrics.exists() and metrics.read_text().count("\n") > 30)
        entries = map(json.loads, (self.out / "log.jsonl").read_text().splitlines())
        self.started = [entry for entry in entries if entry.get("event") == "started"][-1]
        return self.started

    def finish(self):
        self.process.wait(timeout=120)
        return self.process.returncode, self.process.stderr.read(), summary_of(self.out)

    def assert_nothing_left(self):
        pids = [*self.started["pids"], self.started["monitor_pid"], self.started["supervisor_pid"]]
        eventually(lambda: not any(map(is_alive, pids)))
        sockets = [Path(a[6:]).parents[1] for a in self.started["addresses"] if a.startswith("ipc://")]
        assert not any(path.exists() for path in sockets)
