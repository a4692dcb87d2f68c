"""The monitor: reports in, metrics and the summary out. It never holds an agent up for a round."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ldpnet.accounting.loss import Loss
from ldpnet.accounting.tally import Tally
from ldpnet.arrays import Floats
from ldpnet.data.objective import Objective, mean_losses
from ldpnet.runtime.export import export_models, scores_of
from ldpnet.runtime.job import Ending, Job
from ldpnet.runtime.summary import summarize
from ldpnet.runtime.telemetry import Report, Snapshot
from ldpnet.store.checkpoint import write_checkpoint
from ldpnet.store.folder import write_json
from ldpnet.store.journal import as_it_arrived
from ldpnet.store.metrics import FAULTS, Metric, MetricsReader, MetricsWriter
from ldpnet.store.states import StatesWriter
from ldpnet.transport.trace import TraceWriter


def _added(tally: Tally, report: Report, rounds: list[int]) -> tuple[Tally, list[Loss]]:
    """The tally after a report, and its loss at each of these rounds."""
    tally, ledger, losses = tally.copy(), report.ledger.split(tally.rounds - report.start)[1], []
    for round_ in rounds:
        before, ledger = ledger.split(round_ - tally.rounds)
        tally.add(before)
        losses.append(tally.loss())
    tally.add(ledger)
    return tally, losses


class Monitor:
    def __init__(self, job: Job) -> None:
        plans = job.plans
        self.released: list[int | None] = [None] * len(plans)
        self._job = job
        self._model = plans[0].model
        self._honest = np.array([plan.hostility is None for plan in plans])
        self._personal: dict[int, dict[str, float]] = {}
        self._history = job.agents[0].evaluations.history
        shared = {terms: Tally(terms) for terms in set(job.terms)}
        self._tallies = [Tally(terms) if job.first_round else shared[terms] for terms in job.terms]
        tick = job.first_round * plans[0].algorithm.exchanges
        self._traces = [
            TraceWriter(a.folder.trace, a.trace_header, 1 << 20, tick)
            for a in job.agents
            if a.remote and a.trace_header
        ]
        self._entropy_bits = self._entropy_rounds = 0.0
        self.checkpointed = job.first_round
        for plan, tally in zip(plans * bool(job.first_round), self._tallies, strict=False):
            tally.add_expected(as_it_arrived(plan, job.folder), job.first_round)
        self._events = sorted((event for event in job.events if event[0] >= job.first_round), reverse=True)
        self._checkpoints: dict[int, dict[int, dict[str, Any]]] = {}
        self._seen = [-1] * len(plans)
        self._malformed = [0] * len(plans)
        self._waiting: dict[int, dict[int, tuple[Snapshot, Loss]]] = {}
        self._snapshots: list[Snapshot] = []
        self._metrics = MetricsWriter(job.folder.metrics, [plan.name for plan in plans], job.first_round)
        self._latest = self._metrics.kept[-len(plans) :]
        self._objective = Objective(
            self._model,
            [plan.shard for plan in plans if job.solves and not plan.hostility],
            len(plans[0].start),
        )
        self._states = StatesWriter(
            job.folder.states, len(plans), self._objective.optimum, job.first_round * self._history
        )
        if self._objective.warning:
            job.folder.log("warning", self._objective.warning)

    def accept(self, reports: Sequence[Report]) -> None:
        """Agents that share a tally, and report the same, go on sharing it."""
        added: dict[Hashable, tuple[Tally, Tally, list[Loss]]] = {}
        for report in reports:
            agent, tally = report.agent, self._tallies[report.agent]
            # A restarted agent reports some rounds again.
            snapshots = [
                s for s in report.snapshots if s.round > self._seen[agent] and s.round >= tally.rounds
            ]
            rounds = [snapshot.round for snapshot in snapshots]
            alike = (
                id(tally),
                report.start,
                *rounds,
                *(column.tobytes() for column in vars(report.ledger).values()),
            )
            if alike not in added:
                added[alike] = tally, *_added(tally, report, rounds)
            _, self._tallies[agent], losses = added[alike]
            for snapshot, loss in zip(snapshots, losses, strict=True):
                self._seen[agent] = snapshot.round
                entries = self._waiting.setdefault(snapshot.round, {})
                entries[agent] = snapshot, loss
                if len(entries) == len(self._tallies):
                    del self._waiting[snapshot.round]
                    self._evaluate([entries[index] for index in range(len(entries))])
            self._keep(report)

    def _keep(self, report: Report) -> None:
        agent = report.agent
        if report.trace is not None:
            for frames, fates in report.trace:
                self._traces[agent].append(frames, fates)
            (self._traces[agent].flush if report.released is None else self._traces[agent].close)()
        if report.personal:
            self._personal[agent] = report.personal
        if report.checkpoint:
            self._collect(agent, report.checkpoint)
        if report.malformed and not self._malformed[agent]:
            self._job.folder.log(
                "warning", f"agent {self._job.agents[agent].plan.name} dropped a malformed frame"
            )
        self._malformed[agent] = report.malformed
        self.released[agent] = report.released

    def _collect(self, agent: int, saved: dict[str, Any]) -> None:
        if saved["round"] > self.checkpointed:
            parts = self._checkpoints.setdefault(saved["round"], {})
            parts[agent] = saved
            if len(parts) == len(self._tallies):
                write_checkpoint(self._job.folder, [parts[index] for index in range(len(parts))])
                self.checkpointed = saved["round"]
                del self._checkpoints[saved["round"]]

    def _evaluate(self, entries: list[tuple[Snapshot, Loss]]) -> None:
        if entropies := [snapshot.entropy for snapshot, _ in entries if snapshot.entropy is not None]:
            rounds = entries[0][0].round - (
                self._snapshots[0].round if self._snapshots else self._job.first_round
            )
            self._entropy_bits += rounds * sum(entropies) / len(entropies)
            self._entropy_rounds += rounds
        self._snapshots = [snapshot for snapshot, _ in entries]
        theta = np.array([snapshot.theta for snapshot in self._snapshots])
        with np.errstate(all="ignore"):
            columns = {}
            for name, values in self._measure(theta[self._honest]).items():
                columns[name] = np.full(len(theta), np.nan)
                columns[name][self._honest] = values
        self._latest = [
            Metric(
                round=snapshot.round,
                index=index,
                delta=loss.delta if self._honest[index] else math.nan,
                delta_bound=loss.bound if self._honest[index] else math.nan,
                epsilon=math.nan if loss.epsilon is None else loss.epsilon,
                bytes_sent=snapshot.bytes_sent,
                seconds=round(snapshot.seconds, 6),
                **dict(zip(FAULTS, snapshot.faults or (), strict=False)),
                **{name: column.item(index) for name, column in columns.items()},
            )
            for index, (snapshot, loss) in enumerate(entries)
        ]
        self._metrics.write(self._latest)
        while self._events and self._events[-1][0] <= self._latest[0].round:
            self._job.folder.log("warning", self._events.pop()[1])
        if self._history:
            self._keep_states()

    def _measure(self, theta: Floats) -> dict[str, Floats]:
        columns = {"consensus_error": np.linalg.norm(theta - theta.mean(axis=0), axis=1)}
        if self._objective.optimum is not None:
            columns["gap"] = self._objective.gaps(theta)
            if self._job.heterogeneity:
                columns["heterogeneity"] = self._objective.heterogeneity(theta.mean(axis=0))
            columns["squared_distance"] = np.square(theta - self._objective.optimum).sum(axis=1)
        if (test := self._job.test) is not None:
            guesses = None if self._model.task == "regression" else self._model.predict(theta, test.features)
            if guesses is None or self._objective.optimum is None:
                columns["test_loss"] = mean_losses(self._model, theta, test)
            if guesses is not None:
                columns["accuracy"] = (guesses == test.labels).mean(axis=1)
        return columns

    def _keep_states(self) -> None:
        theta, psi = zip(*((snapshot.theta, snapshot.psi) for snapshot in self._snapshots), strict=True)
        self._states.append(
            self._snapshots[0].round, np.array(theta), None if psi[0] is None else np.array(psi)
        )

    def _milestones(self) -> dict[str, float | None]:
        """From the file, as that also has the rounds from before a resumption."""
        job = self._job
        rounds = (
            MetricsReader(job.folder.metrics, len(job.agents)).read()
            if job.heterogeneity or job.target_gap
            else []
        )
        honest = [[metric for metric in own if self._honest[metric.index]] for own in rounds]
        reached = (own[0].round for own in honest if np.mean([m.gap for m in own]) <= (job.target_gap or -1))
        return {
            "rounds_to_gap": next(reached, None),
            "heterogeneity": max((metric.heterogeneity for own in honest for metric in own), default=None),
        }

    def finish(self, ending: Ending) -> None:
        if self._snapshots and not self._history:
            self._keep_states()
        coordinates = sum(snapshot.coordinates_sent for snapshot in self._snapshots)
        bits = 8 * sum(snapshot.bytes_sent for snapshot in self._snapshots)
        traffic = {
            "bits_per_coordinate": bits / coordinates if coordinates else None,
            "entropy_per_coordinate": self._entropy_bits / self._entropy_rounds
            if self._entropy_rounds
            else None,
            **self._milestones(),
            "malformed_frames": sum(self._malformed),
        }
        job = self._job
        with np.errstate(all="ignore"):
            each = [
                scores_of(job, snapshot.theta) | self._personal.get(index, {}) if self._honest[index] else {}
                for index, snapshot in enumerate(self._snapshots)
            ]
            scores = {name: np.array([own.get(name, np.nan) for own in each]) for name in set().union(*each)}
            released = [None if i in ending.restarted else count for i, count in enumerate(self.released)]
            summary = summarize(job, ending, self._tallies, released, self._latest, traffic, scores)
            if self._snapshots:
                summary["export"] = export_models(job, self._snapshots, summary)
        write_json(job.folder.summary, summary)
