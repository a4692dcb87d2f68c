"""A lower limit on δ, measured: the mean of max(0, 1 - q/p) over runs on one of two adjacent streams.

p and q are the chances of an agent's messages under either stream, given the rest of the transcript.
The runs use the agents' own code and none of the accountant's.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from ldpnet.accounting.tally import predict
from ldpnet.accounting.terms import Terms, Uncovered
from ldpnet.agents.mechanisms import PrivateQuantizer
from ldpnet.agents.mixing import Mixer
from ldpnet.agents.plan import Plan
from ldpnet.agents.stack import Release, Stack
from ldpnet.arrays import Floats
from ldpnet.config.setup import Setup
from ldpnet.errors import InputError
from ldpnet.experiments.adjacent import AdjacentGradient, extreme_records, replaced_weights
from ldpnet.randomness import Key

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
    for terms in setup.terms:
        if isinstance(terms, Uncovered):
            raise InputError(f"there is no δ to audit: {terms.reason}")
    at_once = max(16, NUMBERS_AT_ONCE // (len(setup.plans) * len(setup.plans[0].start)))
    batches = []
    with np.errstate(all="ignore"):
        for first in range(0, runs, at_once):
            key = Key.from_seed(setup.config.seed, f"audit {first}")
            batches.append(_log_ratios(setup, rounds, min(at_once, runs - first), key, progress))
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
    mixers = [Mixer([plan.links[channel.graph] for plan in plans]) for channel in real.channels]
    mechanism = plans[0].mechanism
    total = np.zeros((runs, len(plans)))
    for t in range(rounds):
        releases = real.release()
        mixed = {name: mixers[r.channel](r.numbers, r.grid) for name, r in real.releases.items()}
        if isinstance(mechanism, PrivateQuantizer):
            for release in releases:
                total += _message_log_ratio(mechanism, release, real, twin)
            twin.release()
            twin.releases = real.releases
            twin.advance(mixed)
        real.advance(mixed)
        for row, plan in enumerate(plans):
            if plan.noise and (plan.stops_at is None or t < plan.stops_at):
                total[:, row] += _gradient_log_ratio(plan, t, real.last_gradient[:, row], own[row], people)
        progress(runs / rounds)
    return total


def _message_log_ratio(quantizer: PrivateQuantizer, release: Release, real: Stack, twin: Stack) -> Floats:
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


def _gradient_log_ratio(plan: Plan, t: int, noisy: Floats, source: AdjacentGradient, people: int) -> Floats:
    """The state is hidden here, so the observer is shown the noisy gradients, which it follows from."""
    deviation, rate = plan.deviations(t, t + 1).item(), plan.arrivals.rate
    units = np.arange(people + 1) if plan.arrivals.mode == "poisson" else np.ones(1)
    chances = (
        special.comb(people, units) * rate**units * (1 - rate) ** (people - units)
        if len(units) > 1
        else units
    )

    def log_density(option: Floats) -> Floats:
        squares = np.square(noisy - source.common - units[:, None, None] * option).sum(axis=-1)
        return np.asarray(
            np.logaddexp.reduce(np.log(chances)[:, None] - squares / (2 * deviation**2), axis=0)
        )

    return log_density(source.options[1]) - log_density(source.options[0])
