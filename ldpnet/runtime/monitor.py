"""The monitor: reports in, metrics and the summary out. It never holds an agent up for a round."""

import math

import numpy as np

from ldpnet.accounting.loss import Loss
from ldpnet.accounting.tally import Tally
from ldpnet.arrays import Floats
from ldpnet.problems.objective import Objective, mean_losses
from ldpnet.runtime.export import export_models, scores_of
from ldpnet.runtime.folder import write_json
from ldpnet.runtime.job import Ending, Job
from ldpnet.runtime.metrics import Metric, MetricsWriter
from ldpnet.runtime.states import StatesWriter
from ldpnet.runtime.summary import summarize
from ldpnet.runtime.telemetry import Report, Snapshot


class Monitor:
    def __init__(self, job: Job) -> None:
        plans = job.plans
        self.released: list[int | None] = [None] * len(plans)
        self._job = job
        self._model = plans[0].model
        self._history = job.agents[0].evaluations.history
        self._tallies = [Tally(terms) for terms in job.terms]
        self._stops = sorted(((p.stops_at, p.index) for p in plans if p.stops_at is not None), reverse=True)
        self._malformed = [0] * len(plans)
        self._waiting: dict[int, dict[int, tuple[Snapshot, Loss]]] = {}
        self._latest: list[Metric] = []
        self._snapshots: list[Snapshot] = []
        self._metrics = MetricsWriter(job.folder.metrics, [plan.name for plan in plans])
        self._objective = Objective(self._model, [plan.shard for plan in plans], len(plans[0].start))
        self._states = StatesWriter(job.folder.states, len(plans), self._objective.optimum)
        if self._objective.warning:
            job.folder.log("warning", self._objective.warning)

    def accept(self, report: Report) -> None:
        agent, ledger, tally = report.agent, report.ledger, self._tallies[report.agent]
        for snapshot in report.snapshots:
            before, ledger = ledger.split(snapshot.round - tally.rounds)
            tally.add(before)
            entries = self._waiting.setdefault(snapshot.round, {})
            entries[agent] = snapshot, tally.loss()
            if len(entries) == len(self._tallies):
                del self._waiting[snapshot.round]
                self._evaluate([entries[index] for index in range(len(entries))])
        tally.add(ledger)
        if report.malformed and not self._malformed[agent]:
            self._job.folder.log(
                "warning", f"agent {self._job.agents[agent].plan.name} dropped a malformed frame"
            )
        self._malformed[agent] = report.malformed
        self.released[agent] = report.released

    def _evaluate(self, entries: list[tuple[Snapshot, Loss]]) -> None:
        self._snapshots = [snapshot for snapshot, _ in entries]
        theta = np.array([snapshot.theta for snapshot in self._snapshots])
        with np.errstate(all="ignore"):
            columns = self._measure(theta)
        self._latest = [
            Metric(
                round=snapshot.round,
                index=index,
                delta=loss.delta,
                delta_bound=loss.bound,
                epsilon=math.nan if loss.epsilon is None else loss.epsilon,
                bytes_sent=snapshot.bytes_sent,
                seconds=round(snapshot.seconds, 6),
                **{name: column.item(index) for name, column in columns.items()},
            )
            for index, (snapshot, loss) in enumerate(entries)
        ]
        self._metrics.write(self._latest)
        while self._stops and self._stops[-1][0] <= self._latest[0].round:
            round_, index = self._stops.pop()
            name = self._job.agents[index].plan.name
            self._job.folder.log(
                "warning", f"agent {name} has spent its budget and is silent from round {round_}"
            )
        if self._history:
            self._keep_states()

    def _measure(self, theta: Floats) -> dict[str, Floats]:
        columns = {"consensus_error": np.linalg.norm(theta - theta.mean(axis=0), axis=1)}
        if self._objective.optimum is not None:
            columns["gap"] = self._objective.gaps(theta)
            columns["squared_distance"] = np.square(theta - self._objective.optimum).sum(axis=1)
        if (test := self._job.test) is not None:
            guesses = None if self._model.task == "regression" else self._model.predict(theta, test.features)
            if guesses is None:
                columns["test_loss"] = mean_losses(self._model, theta, test)
            else:
                columns["accuracy"] = (guesses == test.labels).mean(axis=1)
        return columns

    def _keep_states(self) -> None:
        theta, psi = zip(*((snapshot.theta, snapshot.psi) for snapshot in self._snapshots), strict=True)
        self._states.append(
            self._snapshots[0].round, np.array(theta), None if psi[0] is None else np.array(psi)
        )

    def finish(self, ending: Ending) -> None:
        if self._snapshots and not self._history:
            self._keep_states()
        coordinates = sum(snapshot.coordinates_sent for snapshot in self._snapshots)
        bits = 8 * sum(snapshot.bytes_sent for snapshot in self._snapshots)
        traffic = {
            "bits_per_coordinate": bits / coordinates if coordinates else None,
            "malformed_frames": sum(self._malformed),
        }
        job = self._job
        with np.errstate(all="ignore"):
            each = [scores_of(job, snapshot.theta) for snapshot in self._snapshots]
            scores = {name: np.array([own[name] for own in each]) for name in (each[0] if each else ())}
            summary = summarize(job, ending, self._tallies, self.released, self._latest, traffic, scores)
            if self._snapshots:
                summary["export"] = export_models(job, self._snapshots, summary)
        write_json(job.folder.summary, summary)
