"""A lower limit on δ, measured: the mean of max(0, 1 - q/p) over runs on one of two adjacent streams.

p and q are the chances of an agent's messages under either stream, given the rest of the transcript.
The runs use the agents' own code and none of the accountant's.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from ldpnet.accounting.tally import predict
from ldpnet.accounting.terms import Terms, Uncovered
from ldpnet.agents.local import UNIFORMS, LocalMechanism, sampled_coordinates
from ldpnet.agents.mechanisms import OnMessages
from ldpnet.agents.mixing import Mixers
from ldpnet.agents.plan import Plan
from ldpnet.agents.stack import Release, Stack
from ldpnet.arrays import Floats
from ldpnet.errors import InputError
from ldpnet.experiments.adjacent import AdjacentGradient, extreme_records, replaced_weights
from ldpnet.planning.setup import Setup
from ldpnet.randomness import Key
from ldpnet.runtime.provenance import versions

FORMAT = 1
LEVEL = 1e-6
DEFAULT_ROUNDS = 200
DEFAULT_RUNS = 20_000
FEWEST_RUNS = 200
DEFAULT_WORK = 150_000_000
NUMBERS_AT_ONCE = 20_000


def audit_size(setup: Setup, rounds: int | None, runs: int | None) -> tuple[int, int]:
    """The rounds and runs to use: by default the start of the run, as often as takes about a minute."""
    rounds = min(setup.config.rounds, rounds or DEFAULT_ROUNDS)
    work = rounds * len(setup.plans) * len(setup.plans[0].start)
    return rounds, runs or max(FEWEST_RUNS, min(DEFAULT_RUNS, DEFAULT_WORK // work))


def lower_limit(samples: Floats, level: float) -> float:
    """The empirical Bernstein limit for the mean of values in [0, 1]; it fails with probability `level`."""
    n, log_odds = len(samples), math.log(2 / level)
    margin = math.sqrt(2 * samples.var(ddof=1) * log_odds / n) + 7 * log_odds / (3 * (n - 1))
    return max(0.0, float(samples.mean()) - margin)


def audit(
    setup: Setup, rounds: int, runs: int, progress: Callable[[float], None] = lambda done: None
) -> dict[str, Any]:
    """`progress` is told how many runs have just been finished."""
    if setup.plans[0].wary:
        raise InputError("δ holds whatever the other agents send, so audit it without `byzantine`")
    for terms in setup.terms:
        if isinstance(terms, Uncovered):
            raise InputError(f"there is no δ to audit: {terms.reason}")
    if not setup.plans[0].channels:
        raise InputError("there is no δ to audit: nothing is sent")
    at_once = max(16, NUMBERS_AT_ONCE // (len(setup.plans) * len(setup.plans[0].start)))
    log_ratios = _local_log_ratios if isinstance(setup.config.mechanism, LocalMechanism) else _log_ratios
    batches = []
    with np.errstate(all="ignore"):
        for first in range(0, runs, at_once):
            key = Key.from_seed(setup.config.seed, f"audit {first}")
            batches.append(log_ratios(setup, rounds, min(at_once, runs - first), key, progress))
    advantages = -np.expm1(np.minimum(np.vstack(batches), 0))
    agents = []
    for plan, terms, samples in zip(setup.plans, setup.terms, advantages.T, strict=True):
        lower, certified = lower_limit(samples, LEVEL / len(setup.plans)), predict(plan, terms, rounds).delta
        figures = {"lower": lower, "estimate": float(samples.mean()), "delta": certified}
        agents.append({"id": plan.name, **figures, "crossed": lower > certified})
    return {
        "format": FORMAT,
        "rounds": rounds,
        "planned_rounds": setup.config.rounds,
        "runs": runs,
        "level": LEVEL,
        "versions": versions(),
        "crossed": any(agent["crossed"] for agent in agents),
        "agents": agents,
    }


def _log_ratios(setup: Setup, rounds: int, runs: int, key: Key, progress: Callable[[float], None]) -> Floats:
    """ln q/p by run and agent. Each agent has a twin on the other stream that hears the same transcript."""
    plans = [replace(plan, key=key) for plan in setup.plans]
    terms, people = setup.terms[0], setup.config.data.records_per_person
    assert isinstance(terms, Terms)
    pair = extreme_records(plans[0], setup.problem.bounds, terms.norm)
    weights = [replaced_weights(plan, rounds, people) for plan in plans]
    rng = key.generator(0, "batches")
    own, other = (
        [AdjacentGradient(plan, pair, w, side, people, rng) for plan, w in zip(plans, weights, strict=True)]
        for side in (0, 1)
    )
    real, twin = Stack(plans, own, runs), Stack(plans, other, runs)
    mix, mechanism = Mixers(plans), plans[0].mechanism
    total = np.zeros((runs, len(plans)))
    while (t := real.round) < rounds:
        releases = real.release()
        mixed = mix(releases)
        if isinstance(mechanism, OnMessages):
            for release in releases:
                total += _message_log_ratio(mechanism, release, real, twin)
            twin.release()
            twin.releases = dict(real.releases)
            twin.advance(mixed)
        real.advance(mixed)
        if not real.exchange:
            for row, (plan, source) in enumerate(zip(plans, own, strict=True)):
                for noisy, parts in zip(real.gradients_used, source.parts, strict=False):
                    total[:, row] += _gradient_log_ratio(plan, t, noisy[:, row], parts, people)
                source.parts.clear()
            progress(runs / rounds)
    return total


def _local_log_ratios(
    setup: Setup, rounds: int, runs: int, key: Key, progress: Callable[[float], None]
) -> Floats:
    """The observer is shown each perturbed gradient of a record that is +limit or -limit everywhere."""
    total = np.zeros((runs, len(setup.plans)))
    for plan in setup.plans:
        mechanism, arrivals = plan.mechanism, plan.arrivals
        assert isinstance(mechanism, LocalMechanism)
        active, people = (
            min(rounds, plan.stops_at if plan.stops_at is not None else rounds),
            setup.config.data.records_per_person,
        )
        present = plan.active(0, active)
        uses = people * int(
            present.sum()
            if plan.algorithm.gradient == "history"
            else (present & (arrivals.counts(0, active) > 0)).any()
        )
        if plan.algorithm.gradient == "batch" and arrivals.mode == "resample":
            uses = int(
                np.sort(
                    np.bincount(arrivals.draws(0, active), np.repeat(present, arrivals.counts(0, active)))
                )[-people:].sum()
            )
        epsilon = 1 / plan.deviations(0, 1).item()
        coordinates = sampled_coordinates(epsilon, len(plan.start))
        ones, share = np.ones((runs, coordinates)), epsilon / coordinates
        for use in range(uses * plan.algorithm.gradient_calls):
            outputs = mechanism.perturb(
                ones, share, key.uniform(plan.index, "audit", use, (UNIFORMS, *ones.shape))
            )
            ratios = mechanism.likelihood(-ones, share, outputs) / mechanism.likelihood(ones, share, outputs)
            total[:, plan.index] += np.log(ratios).sum(axis=1)
        progress(runs / len(setup.plans))
    return total


def _message_log_ratio(quantizer: OnMessages, release: Release, real: Stack, twin: Stack) -> Floats:
    if release.grid is None:
        return np.zeros(1)
    channel = real.channels[release.channel]
    p, q = (
        quantizer.probability(s.state[channel.name] / release.grid, release.numbers) for s in (real, twin)
    )
    seen = np.array([len(plan.links[channel.graph].receivers) > 0 for plan in real.plans])
    if channel.name == "theta":
        seen |= real.plans[0].shows_theta
    if release.senders is not None:
        seen &= release.senders
    return np.where(seen, np.log(np.where(p > 0, q / p, 1)).sum(axis=-1), 0)


def _gradient_log_ratio(plan: Plan, t: int, noisy: Floats, parts: Sequence[Floats], people: int) -> Floats:
    """The state is hidden here, so the observer is shown the noisy gradients, which it follows from."""
    deviation, rate = plan.deviations(t, t + 1).item(), plan.arrivals.rate
    units = np.arange(people + 1) if plan.arrivals.mode == "poisson" else np.ones(1)
    chances = (
        special.comb(people, units) * rate**units * (1 - rate) ** (people - units)
        if len(units) > 1
        else units
    )

    def log_density(option: Floats) -> Floats:
        squares = np.square(noisy - parts[0] - units[:, None, None] * option).sum(axis=-1)
        return np.asarray(
            np.logaddexp.reduce(np.log(chances)[:, None] - squares / (2 * deviation**2), axis=0)
        )

    return log_density(parts[2]) - log_density(parts[1])
