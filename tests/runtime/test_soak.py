"""Random graphs, faults, schedules and crashes, in one process. SOAK_SEEDS=0:5000 runs more, or one again."""

import os

import numpy as np
import pytest
from support import plan_of, trace_bytes

import ldpnet
from ldpnet.runtime.launch import new_run
from ldpnet.runtime.loop import RoundLoop
from ldpnet.runtime.monitor import Monitor
from ldpnet.runtime.resume import resumed_run
from ldpnet.runtime.session import Ending
from ldpnet.runtime.telemetry import Report

ROUNDS = 40


def random_config(rng):
    agents = int(rng.integers(2, 7))
    graph = {"kind": "random", "agents": agents}
    kind = str(rng.choice(["tracking", "tracking", "push_sum", "fedavg"]))
    if kind == "fedavg" or rng.random() < 0.3:
        graph = (
            {"kind": "star", "agents": agents}
            if kind == "fedavg"
            else {"kind": "switching", "graphs": [graph] * 2, "every": 3}
        )
    start = int(rng.integers(ROUNDS))
    outage = {
        "start": start,
        "stop": start + int(rng.integers(1, 20)),
        str(rng.choice(["agents", "partition"])): [1],
    }
    faults = {
        name: rng.random() / 2
        for name in ("loss", "duplicate", "reorder", "stragglers")
        if rng.random() < 0.6
    }
    mechanism = {
        "kind": str(rng.choice(["rounding", "smooth", "gaussian"]) if kind == "tracking" else "gaussian")
    }
    return {
        "seed": int(rng.integers(1000)),
        "rounds": ROUNDS,
        "topology": graph,
        "data": {"name": "sensors", "stream": {"per_round": 50}},
        "model": "mean",
        "algorithm": {"kind": kind, "step": 0.02, "gradient": str(rng.choice(["history", "batch"]))}
        | {"gradient_at": "broadcast"}
        if kind == "tracking"
        else {"kind": kind, "step": 0.02},
        "mechanism": mechanism | ({"budget": 0.03} if kind == "tracking" and rng.random() < 0.3 else {}),
        "faults": faults | {"jitter": int(rng.integers(5)), "outages": [outage]},
        "runtime": {"checkpoint_every": int(rng.integers(1, 15))},
    }


class Attempt:
    """The engines' own loop and monitor. Agents move in random order, and frames arrive in random order."""

    def __init__(self, session, sent):
        self.monitor, self.sent = Monitor(session), sent
        self.loops = [RoundLoop([start], lambda: False) for start in session.starts()]
        self.running = {i: loop.exchanges(lambda _: True, self.report) for i, loop in enumerate(self.loops)}
        self.waiting, self.in_transit = set(), []

    def report(self, report):
        self.monitor.accept(Report.decode(report.encode()))

    def move(self, rng):
        if self.in_transit:
            receiver, frame = self.in_transit.pop(rng.integers(len(self.in_transit)))
            self.loops[receiver].mailbox.accept(frame)
        index = list(self.running)[rng.integers(len(self.running))]
        loop = self.loops[index]
        assert loop.mailbox.queued <= len(self.loops) * len(loop.group.plans[0].in_neighbours), "a queue grew"
        if index in self.waiting:
            if not loop.mailbox.is_complete():
                return
            loop.mailbox.deliver()
        if (exchange := next(self.running[index], None)) is None:
            del self.running[index]
            loop.close()
            self.report(loop.final_report())
            return
        _, (frames,) = exchange
        assert self.sent.setdefault((index, loop.group.tick), frames) == frames, "a round was drawn twice"
        for audience, frame in zip(loop.outbox.audiences[0], frames, strict=True):
            self.in_transit += [(receiver, frame) for receiver in audience.receivers]
        self.waiting.add(index)

    def run(self, rng, moves):
        while self.running and moves:
            self.move(rng)
            moves -= 1


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("SOAK_SEEDS", "0:25").split(":"))))
def test_soak(tmp_path, seed):
    print(f"To repeat: SOAK_SEEDS={seed}:{seed + 1}")
    rng, sent = np.random.default_rng(seed), {}
    config = random_config(rng)
    expected = ldpnet.run(config, out=tmp_path / "inline", engine="inline")
    with new_run(plan_of(config), tmp_path / "soak", "") as launch:
        folder = launch.folder
    for moves in (*rng.integers(40 * len(expected.agents), size=3), 10**6):  # All but the last crash.
        with resumed_run(folder) as launch:
            attempt = Attempt(launch.session, sent)
            attempt.run(rng, moves)
    summary = attempt.monitor.finish(Ending("complete"))
    result = ldpnet.load(folder.path)
    assert trace_bytes(folder.path) == trace_bytes(tmp_path / "inline")
    assert (result.theta.tolist(), summary.malformed_frames) == (expected.theta.tolist(), 0)
    assert result.delta == pytest.approx(expected.delta)
    assert (np.diff(result.metrics["delta"], axis=0) >= -1e-12).all(), "δ fell"
    for name in ("lost", "late", "skipped", "bytes_sent"):
        assert result.metrics[name].tolist() == expected.metrics[name].tolist()
