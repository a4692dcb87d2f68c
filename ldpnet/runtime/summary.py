"""summary.json."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ldpnet.accounting.assessment import loss_figures, per_draw_delta
from ldpnet.accounting.loss import no_guarantee
from ldpnet.accounting.tally import Tally
from ldpnet.arrays import Floats
from ldpnet.runtime.job import Ending, Job
from ldpnet.store.folder import FORMAT
from ldpnet.store.journal import as_it_arrived
from ldpnet.store.metrics import FAULTS, Metric
from ldpnet.transport.trace import TraceReader, trace_path

MEASURES = ("gap", "squared_distance", "consensus_error", "accuracy", "test_loss", "bytes_sent", *FAULTS)
EXPOSED = "a record may have caused a failure, which shows on the wire"
SCORES = ("balanced_accuracy", "auc", "rmse", "own_accuracy", "personal_accuracy", "personal_mix")


def most_rounds_released(job: Job, known: Sequence[int | None]) -> list[int]:
    """An upper limit for each agent whose final report is missing, so that δ never counts too few rounds.

    A frame is in the trace before it is sent. Without a trace: an agent is at most one round ahead of
    each in-neighbour.
    """
    limits = [
        agent.plan.rounds if count is None else count for agent, count in zip(job.agents, known, strict=True)
    ]
    silent = [agent for agent in job.agents if known[agent.plan.index] is None]
    for agent in silent:
        path = trace_path(agent.folder.trace, agent.plan.index)
        if agent.remote:
            continue  # Its trace comes later than its frames.
        if agent.trace_header is not None and not path.is_file():
            limits[agent.plan.index] = 0
        elif agent.trace_header is not None:
            reader = TraceReader(path)
            traced = -(-sum(1 for _ in reader) // agent.plan.algorithm.exchanges)
            limits[agent.plan.index] = agent.plan.rounds if reader.damaged else traced
    changed = True
    while changed:
        changed = False
        for plan in (agent.plan for agent in silent):
            limit = 1 + min((limits[j] for j in plan.in_neighbours), default=plan.rounds)
            if limit < limits[plan.index]:
                limits[plan.index], changed = limit, True
    return limits


def summarize(
    job: Job,
    ending: Ending,
    tallies: Sequence[Tally],
    released: Sequence[int | None],
    latest: Sequence[Metric],
    facts: dict[str, Any],
    scores: dict[str, Floats],
) -> dict[str, Any]:
    """`latest` is the last round that was evaluated for all agents, and empty if there is none."""
    latest = latest or [Metric(0, index) for index in range(len(job.agents))]
    agents, tallies = [], list(tallies)
    for plan, tally, rounds, metric in zip(
        job.plans, tallies, most_rounds_released(job, released), latest, strict=True
    ):
        rounds = max(rounds, metric.round, job.released_before[plan.index])
        if tally.rounds < rounds:
            tally = tallies[plan.index] = tally.copy()  # Other agents may share it.
            tally.add_expected(as_it_arrived(plan, job.folder), rounds)
        loss, forecast = tally.loss(), job.forecasts[plan.index]
        if plan.index in (*ending.exposed, *job.exposed_before) and loss.delta < 1:
            loss = no_guarantee(EXPOSED)
        whole = tally.rounds == plan.rounds
        # The last digits of a sum depend on where reports cut it; this keeps them the same in every run.
        foreseen = math.inf if forecast["delta_bound"] is None else forecast["delta_bound"]
        as_forecast = whole and loss.reason != EXPOSED and math.isclose(loss.bound, foreseen, rel_tol=1e-10)
        agents.append(
            {
                **forecast,
                "pid": ending.pids[plan.index] if ending.pids else None,
                **({} if as_forecast else loss_figures(loss)),
                "delta_unlimited": max(
                    forecast["delta"] if as_forecast else loss.delta, forecast["delta_unlimited"]
                ),
                "delta_per_draw": forecast["delta_per_draw"]
                if whole
                else per_draw_delta(plan, tally.terms, tally.rounds),
                "rounds_released": min(
                    tally.rounds, tally.rounds if plan.stops_at is None else plan.stops_at
                ),
                **{name: getattr(metric, name) for name in MEASURES},
                **{name: scores[name].item(plan.index) if name in scores else None for name in SCORES},
            }
        )
    honest = [plan.hostility is None for plan in job.plans]
    seconds = max(metric.seconds for metric in latest)
    failure = _failure(job, ending, tallies)
    if ending.status == "failed":
        job.folder.log("error", failure["error"])
    return {
        "format": FORMAT,
        "status": ending.status,
        **failure,
        "rounds": latest[0].round,
        "seconds": seconds,
        "rounds_per_second": latest[0].round / seconds if seconds else math.nan,
        "bits_per_coordinate": None,
        "entropy_per_coordinate": None,
        "rounds_to_gap": None,
        "heterogeneity": None,
        "malformed_frames": None,
        "export": None,
        **facts,
        **{
            name: float(np.mean([getattr(m, name) for m in latest if honest[m.index]]))
            for name in ("gap", "accuracy", "test_loss")
        },
        **{name: float(scores[name][honest].mean()) if name in scores else None for name in SCORES},
        **job.facts,
        "agents": agents,
    }


def _failure(job: Job, ending: Ending, tallies: Sequence[Tally]) -> dict[str, Any]:
    if ending.culprit is None:
        return {"error": ending.cause, "failed_agent": None, "failed_round": None}
    culprit = job.agents[ending.culprit]
    name, sent = culprit.plan.name, tallies[ending.culprit].rounds
    if culprit.trace_header is None:  # Its count is only an upper limit; its receivers show where it stopped.
        sent = min(
            sent, *(tallies[j].rounds - 1 for links in culprit.plan.links.values() for j in links.receivers)
        )
    round_ = max(0, sent - 1) if ending.round is None else ending.round
    error = f"agent {name} {ending.verb} in round {round_}: {ending.cause}"
    return {"error": error, "failed_agent": name, "failed_round": round_}
