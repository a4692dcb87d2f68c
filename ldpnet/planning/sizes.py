"""Refusing a plan that would take too long to account for, or write too much."""

from ldpnet import limits
from ldpnet.accounting.timetable import Timetable
from ldpnet.accounting.unlimited import EARLIEST_TAIL
from ldpnet.accounting.worst_record import ResampledBatches
from ldpnet.planning.observation import reporting_of
from ldpnet.planning.plan import RunPlan
from ldpnet.records import Absent
from ldpnet.schedules import PowerLaw

BYTES_PER_ACCOUNTED_RECORD = 32


def refuse_oversized(plan: RunPlan) -> None:
    """It comes before calibration and the forecast, which walk through every round."""
    _refuse_long_accounting(plan)
    config, agents = plan.config, len(plan.agents)
    if isinstance(plan.agents[0].shard, Absent):
        return  # It never runs.
    parameters, evaluations = agents * len(plan.agents[0].start), config.rounds // reporting_of(plan).every
    limits.NETWORK_PARAMETERS.enforce(parameters, "model")
    limits.METRIC_ROWS.enforce(
        agents * evaluations, "monitor.every" if config.monitor.every else "monitor.evaluations"
    )
    if config.monitor.history:
        limits.HISTORY_NUMBERS.enforce(parameters * evaluations, "monitor.history")


def _refuse_long_accounting(plan: RunPlan) -> None:
    rounds, each = plan.config.rounds, zip(plan.certificates, plan.agents, strict=True)
    # Agents that are alike share one tally.
    tallied = {(certificate, agent.timetable) for certificate, agent in each if not certificate.refusal}
    if not tallied or plan.proof.observed is None:
        return
    if plan.config.algorithm.gradient == "batch" or any(own.block_rounds for own, _ in tallied):
        limits.SLOWLY_ACCOUNTED_ROUNDS.enforce(rounds, "rounds")
    limits.ACCOUNTED_ROUNDS.enforce(rounds, "rounds")
    limits.ACCOUNTED_AGENT_ROUNDS.enforce(rounds * len(tallied), "rounds")
    if resampled := [timetable for _, timetable in tallied if timetable.arrivals.mode == "resample"]:
        limits.ACCOUNTED_DRAWS.enforce(sum(_draws(own, plan) for own in resampled), "data.stream")
        at_once = max((own.arrivals.size or 0) + own.arrivals.received(1) for own in resampled)
        limits.require_memory(
            BYTES_PER_ACCOUNTED_RECORD * at_once, "data.stream", f"δ for {at_once:,} records and draws"
        )


def _draws(timetable: Timetable, plan: RunPlan) -> int:
    """How many draws the accountant follows, and how many records it looks at."""
    rounds, step, scale = timetable.rounds, timetable.step, timetable.noise or timetable.grid
    lead = step.decay - scale.decay if isinstance(step, PowerLaw) and isinstance(scale, PowerLaw) else 0.0
    if lead > 1 / plan.proof.norm:
        rounds = max(rounds, EARLIEST_TAIL)  # The bound over unlimited rounds is finite, and starts there.
    passes = 1 + rounds // ResampledBatches.rounds_at_once if plan.config.algorithm.gradient == "batch" else 1
    return passes * (timetable.arrivals.size or 0) + timetable.arrivals.received(rounds)
