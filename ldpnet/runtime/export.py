"""Writing the trained model, with a statement of whether δ covers it. docs/formats.md specifies it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ldpnet.accounting.terms import Terms
from ldpnet.arrays import AgentName, Floats
from ldpnet.models.scores import score
from ldpnet.runtime.job import Job
from ldpnet.runtime.telemetry import Snapshot
from ldpnet.store.folder import FORMAT, write_json

MOST_NUMBERS = 2_000_000


def scores_of(job: Job, theta: Floats) -> dict[str, float]:
    target = (job.blueprint["preprocessing"] or {}).get("target") or {}
    return score(job.plans[0].model, theta, job.test, target.get("scale", 1.0)) if job.test else {}


def export_models(job: Job, snapshots: Sequence[Snapshot], summary: dict[str, Any]) -> dict[str, Any]:
    """Write the exact model among the private files, and the one to take away. Returns the latter's facts."""
    plans = [plan for plan in job.plans if not plan.hostility]
    snapshots = [snapshots[plan.index] for plan in plans]
    worst = max((summary["agents"][plan.index] for plan in plans), key=lambda agent: agent["delta"])
    exact = {plan.name: snapshot.theta for plan, snapshot in zip(plans, snapshots, strict=True)}
    source, reason, shown = "final θ", "the final θ did not pass through the mechanism", exact
    if worst["delta"] >= 1:
        reason = f"agent {worst['id']} has no guarantee"
    elif plans[0].wire_view or all(
        isinstance(terms := job.terms[plan.index], Terms) and terms.on_gradient for plan in plans
    ):
        reason = ""  # Then all that the monitor saw is post-processing.
    _write(job, exact, source, reason, worst["delta"], exact=True)
    if reason and worst["delta"] < 1 and plans[0].channels:
        pairs = zip(plans, snapshots, strict=True)
        shown = {
            p.name: s.broadcast for p, s in pairs if s.broadcast is not None and p.discloses(p.channels[0])
        }
        source, reason = "last broadcasts", ""
    facts = _write(job, shown, source, reason, worst["delta"], exact=False)
    return facts | scores_of(job, np.mean(list(shown.values()), axis=0))


def _write(
    job: Job, thetas: dict[AgentName, Floats], source: str, reason: str, delta: float, exact: bool
) -> dict[str, Any]:
    if not reason and job.uncovered:
        reason = "the private data was read outside the mechanism"
    facts = {
        "source": source,
        "covered": not reason,
        "reason": reason or None,
        "delta": 1.0 if reason else delta,
    }
    stacked = np.array(list(thetas.values()))
    own = {str(name): theta.tolist() for name, theta in thetas.items() if stacked.size <= MOST_NUMBERS}
    privacy = facts | {key: job.facts[key] for key in ("simulation", "records_per_person", "caveats")}
    content = {"format": FORMAT, "privacy": privacy, **job.blueprint}
    write_json(
        job.folder.model(exact), content | {"theta": stacked.mean(axis=0).tolist(), "agents": own}, None
    )
    return facts
