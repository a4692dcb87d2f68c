"""A lower limit on δ, measured. The runs use the agents' own code, and none of the accountant's.

p and q are the chances of an agent's messages under two adjacent streams, given the rest of the transcript.
The mean of max(0, 1 - q/p) over runs on the first stream estimates their total variation.

A claim from outside may be wrong about those chances too. So there q/p only makes a guess between the
streams, both are run, and the estimate is by how much the guess depends on the stream.

The runs meet only some of a quantizer's inputs, and a flaw may lie between those. So its claim is also tested
on a single draw, at the two inputs where it looks weakest.
"""

import math
from collections.abc import Callable

import numpy as np

from ldpnet import limits
from ldpnet.accounting.proofs.messages import MessageBound
from ldpnet.agents.mechanisms.base import Aims
from ldpnet.arrays import Floats
from ldpnet.assumptions import is_built_in
from ldpnet.errors import InputError
from ldpnet.experiments.likelihoods import TABLE_INPUTS, Trial, drawn_columns, log_ratios, measured_table
from ldpnet.planning.plan import RunPlan
from ldpnet.planning.provenance import versions
from ldpnet.randomness import Key
from ldpnet.store.studies import Audit, AuditedAgent, AuditedDraw

LEVEL = 1e-6
DEFAULT_ROUNDS = 200
DEFAULT_RUNS = 20_000
FEWEST_RUNS = 200
DEFAULT_WORK = 150_000_000
WORK_OF_A_CLAIM = 3
NUMBERS_AT_ONCE = 20_000
DRAWS = 1 << 19
FEWEST_AT_ONCE = 16
BYTES_PER_COORDINATE = 100
BYTES_PER_SAMPLE = 16


def audit_size(plan: RunPlan, rounds: int | None, runs: int | None) -> tuple[int, int]:
    """The rounds and runs to use: by default the start of the run, as often as takes about a minute."""
    rounds = min(plan.config.rounds, rounds or DEFAULT_ROUNDS)
    work = rounds * len(plan.agents) * len(plan.agents[0].start) * (WORK_OF_A_CLAIM if plan.claims else 1)
    runs = runs or max(FEWEST_RUNS, min(DEFAULT_RUNS, DEFAULT_WORK // work))
    _refuse_oversized(plan, rounds, runs)
    return rounds, runs


def _refuse_oversized(plan: RunPlan, rounds: int, runs: int) -> None:
    first, agents = plan.agents[0], len(plan.agents)
    limits.AUDIT_RUNS.enforce(runs, "--runs")
    limits.AUDIT_ROUNDS.enforce(rounds, "--rounds")
    gradients = rounds * first.algorithm.gradient_calls
    limits.AUDIT_ROUNDS.enforce(gradients, "algorithm.local_steps")
    # Only there is each of a person's records followed on its own.
    if plan.proof.observed == "records" or first.arrivals.mode == "poisson":
        limits.AUDIT_PERSON.enforce(plan.conditions.records_per_person, "data.records_per_person")
    coordinates = agents * len(first.start)
    limits.AUDIT_WORK.enforce(runs * gradients * coordinates, "--runs")
    at_once = min(runs, FEWEST_AT_ONCE) * max(agents, plan.network.theta.nnz // 2) * len(first.start)
    limits.require_memory(
        BYTES_PER_COORDINATE * at_once, "model", f"an audit of {at_once:,} coordinates at once"
    )
    limits.require_memory(BYTES_PER_SAMPLE * runs * agents, "--runs", f"{runs:,} runs of {agents:,} agents")


def lower_limit(samples: Floats, level: float, span: float = 1.0) -> float:
    """The empirical Bernstein limit for the mean of values in a range of length `span`.

    It fails with probability `level`.
    """
    n, log_odds = len(samples), math.log(2 / level)
    margin = math.sqrt(2 * samples.var(ddof=1) * log_odds / n) + 7 * span * log_odds / (3 * (n - 1))
    return max(0.0, float(samples.mean()) - margin)


def _advantages(trial: Trial, progress: Callable[[float], None]) -> Floats:
    """By run and agent."""
    if not trial.plan.claims:
        return np.asarray(-np.expm1(np.minimum(log_ratios(trial, 0, progress), 0)))
    # The two sides share their draws, which narrows the limit. Ties go to the second stream on both.
    first, second = (log_ratios(trial, side, lambda runs: progress(runs / 2)) for side in (0, 1))
    return np.asarray((first < 0).astype(float) - (second > 0))


def _audit_draw(plan: RunPlan, level: float) -> AuditedDraw | None:
    """The table chooses the inputs and the guess between them, and fresh draws measure how good that is."""
    mechanism, proof = plan.config.mechanism, plan.proof
    if is_built_in(mechanism) or not isinstance(proof, MessageBound):
        return None
    table, candidates = measured_table(mechanism), []
    for apart in range(1, TABLE_INPUTS + 1):
        claimed = proof.loss_at((apart / TABLE_INPUTS) ** proof.norm, Aims.epsilon_delta).delta
        variations = np.abs(table[apart:] - table[:-apart]).sum(axis=1) / 2
        row = int(variations.argmax())
        candidates.append((variations[row] - claimed, row, row + apart, claimed))
    _, low, high, claimed = max(candidates)
    uniform = Key.from_seed(plan.config.seed, "audit").uniform(0, "draw", 0, (mechanism.uniforms, DRAWS))
    inputs, guesses = (low / TABLE_INPUTS, high / TABLE_INPUTS), (table[low] > table[high]).astype(float)
    first, second = (guesses[drawn_columns(mechanism, scaled, uniform)] for scaled in inputs)
    lower = lower_limit(first - second, level, span=2)
    return AuditedDraw(inputs=inputs, lower=lower, delta=claimed, crossed=lower > claimed)


def audit(
    plan: RunPlan, rounds: int, runs: int, progress: Callable[[float], None] = lambda done: None
) -> Audit:
    """`progress` is told how many runs have just been finished."""
    if not all(agent.is_honest for agent in plan.agents):
        raise InputError("δ holds whatever the other agents send, so audit it without `byzantine`")
    if reason := next(
        (certificate.refusal for certificate in plan.certificates if certificate.refusal), None
    ):
        raise InputError(f"there is no δ to audit: {reason}")
    if plan.proof.observed is None:
        raise InputError("there is no δ to audit: nothing is sent")
    at_once = max(FEWEST_AT_ONCE, NUMBERS_AT_ONCE // (len(plan.agents) * len(plan.agents[0].start)))
    batches = []
    with np.errstate(all="ignore"):
        for first in range(0, runs, at_once):
            key, others = (
                Key.from_seed(plan.config.seed, f"{role} {first}") for role in ("audit", "neighbours")
            )
            trial = Trial(plan, rounds, min(at_once, runs - first), key, others if plan.claims else None)
            batches.append(_advantages(trial, progress))
    if any(np.isnan(batch).any() for batch in batches):  # It would pass for an estimate of 0.
        raise InputError(
            "the audit cannot measure this δ: its bounds, grid or noise overflow the likelihoods"
        )
    losses = [
        certificate.open_tally().until(agent.timetable, rounds).loss()
        for agent, certificate in zip(plan.agents, plan.certificates, strict=True)
    ]
    agents, level = [], LEVEL / (len(losses) + bool(plan.claims))
    draw = _audit_draw(plan, level)
    for agent, loss, samples in zip(plan.agents, losses, np.vstack(batches).T, strict=True):
        lower = lower_limit(samples, level, span=2 if plan.claims else 1)
        estimate = max(0.0, float(samples.mean()))
        agents.append(
            AuditedAgent(
                id=agent.name, lower=lower, estimate=estimate, delta=loss.delta, crossed=lower > loss.delta
            )
        )
    return Audit(
        rounds=rounds,
        planned_rounds=plan.config.rounds,
        runs=runs,
        level=LEVEL,
        versions=versions(),
        crossed=any(own.crossed for own in (*agents, draw) if own),
        guarantee=plan.conditions.with_worst(losses),
        agents=agents,
        draw=draw,
    )
