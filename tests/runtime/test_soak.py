"""Random graphs, faults, schedules and crashes, in one process. SOAK_SEEDS=0:5000 runs more, or one again."""

import os
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from support import setup_of, trace_bytes

import ldpnet
from ldpnet.accounting.tally import Tally
from ldpnet.runtime.crew import Crew
from ldpnet.runtime.forecast import forecast
from ldpnet.runtime.launch import open_run
from ldpnet.runtime.telemetry import Report
from ldpnet.store.folder import RunFolder, claim_folder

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


class Simulation:
    """Agents move in random order, frames arrive in random order, and at times everything crashes."""

    def __init__(self, job):
        self.job, self.saved, self.sent = job, defaultdict(dict), {}
        self.restart()

    def restart(self):
        whole = max(
            (t for t, parts in self.saved.items() if len(parts) == len(self.job.agents)), default=None
        )
        self.crews = [
            Crew([replace(a, saved=self.saved[whole].get(i))], lambda: False)
            for i, a in enumerate(self.job.agents)
        ]
        self.tallies = [Tally(terms) for terms in self.job.terms]
        for plan, tally in zip(self.job.plans, self.tallies, strict=True):
            tally.add_expected(plan, whole or 0)
        self.waiting, self.in_transit = set(), []

    def step(self, index):
        crew, plan = self.crews[index], self.job.plans[index]
        if index not in self.waiting and crew.stack.round < ROUNDS:
            tick, frames = crew.stack.tick, crew.release()[1][0]
            assert self.sent.setdefault((index, tick), frames) == frames, "a round was drawn twice"
            for audience, frame in zip(crew.outbox.audiences[0], frames, strict=True):
                self.in_transit += [(receiver, frame) for receiver in audience.receivers]
            self.waiting.add(index)
        elif index in self.waiting and crew.inboxes[0].is_complete():
            self.waiting.remove(index)
            if crew.advance(crew.inboxes[0].mix()):
                self.account(index, crew.reports()[0])
        delay = (
            max(
                (
                    link.delay + link.jitter + bool(link.reorder) + bool(link.duplicate)
                    for link in plan.incoming.values()
                ),
                default=0,
            )
            * plan.algorithm.exchanges
        )
        assert crew.inboxes[0].queued <= len(plan.in_neighbours) * (plan.agents + 2 * delay), "a queue grew"
        assert crew.inboxes[0].malformed == 0

    def account(self, index, report):
        report, before = Report.decode(report.encode()), self.tallies[index].loss().bound
        self.tallies[index].add(report.ledger)
        assert self.tallies[index].loss().bound >= before * (1 - 1e-12), "δ fell"
        if report.checkpoint:
            self.saved[report.checkpoint["round"]][index] = report.checkpoint


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("SOAK_SEEDS", "0:25").split(":"))))
def test_soak(tmp_path, seed):
    print(f"To repeat: SOAK_SEEDS={seed}:{seed + 1}")
    rng = np.random.default_rng(seed)
    config = random_config(rng)
    expected, setup = ldpnet.run(config, out=tmp_path / "inline", engine="inline"), setup_of(config)
    run = Simulation(open_run(setup, forecast(setup), RunFolder(claim_folder(tmp_path / "soak", ""))))
    crashes = rng.integers(100 * len(run.crews), size=3).tolist()
    for move in range(10**6):
        if all(crew.stack.round == ROUNDS for crew in run.crews):
            break
        if move in crashes:
            run.restart()
        if run.in_transit:
            receiver, frame = run.in_transit.pop(rng.integers(len(run.in_transit)))
            run.crews[receiver].inboxes[0].accept(frame)
        run.step(int(rng.integers(len(run.crews))))
    for index, crew in enumerate(run.crews):
        crew.close()
        run.account(index, crew.reports(final=True)[0])
    assert trace_bytes(tmp_path / "soak") == trace_bytes(tmp_path / "inline")
    assert [crew.stack.state["theta"][0].tolist() for crew in run.crews] == expected.theta.tolist()
    assert [tally.loss().delta for tally in run.tallies] == pytest.approx(expected.delta)
