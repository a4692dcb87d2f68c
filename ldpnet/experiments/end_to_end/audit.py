"""Pilot runs choose two sides, further runs teach a guess between them, and fresh runs measure that guess.

Only the last runs enter the limits, so nothing that was chosen before them needs a correction.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from itertools import combinations, compress
from pathlib import Path

import numpy as np
from scipy import stats

from ldpnet import limits
from ldpnet.arrays import Floats
from ldpnet.config.source import Source
from ldpnet.errors import AgentError, InputError
from ldpnet.experiments.audit import DEFAULT_ROUNDS, assembled, tally_of
from ldpnet.experiments.confidence import Point, crossed_claims, least_delta, least_epsilon, point_of
from ldpnet.experiments.end_to_end.frames import Eavesdropper, Seen
from ldpnet.experiments.end_to_end.guesses import Contrast, Guess, Innovations
from ldpnet.experiments.end_to_end.sides import (
    Adjacent,
    Side,
    refuse_without_table,
    with_other_file,
    with_worst_cases,
)
from ldpnet.planning.plan import RunPlan
from ldpnet.records import Records
from ldpnet.store.studies import Audit, AuditedAgent, EndToEnd

Advance = Callable[[float], None]
Warn = Callable[[str], None]
Progress = Callable[[str, float], AbstractContextManager[Advance]]
DEFAULT_CONFIDENCE = 0.99
# Of CPU time, for the default number of runs. Full stacks can take twice as long as the runs that are timed.
SECONDS = 50
FEWEST_RUNS, MOST_RUNS = 50, 20_000
# With fewer pilot runs, some rounded number would by chance be constant on each side, and pass for a leak.
PILOT_RUNS, PILOT_SHIFTS, USUAL_RUNS = 16, 4, 48
FEWEST_LESSONS, MOST_LESSONS = 16, 400
NUMBERS_IN_LESSONS = 6_000_000
# Of the runs on either side, the shares that the further thresholds leave below and above them.
TAILS = (0.01, 0.05, 0.2)
# For each number that is kept of a run: those of all pilot runs, and of the fewest lessons.
BYTES_PER_NUMBER = 8 * 400


@dataclass
class Pilots:
    """For each side that was accepted and ran through, a few runs and its shift from the first."""

    seen: dict[Side, Seen] = field(default_factory=dict)
    shifts: dict[Side, Seen] = field(default_factory=dict)
    refused: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def pose(
    source: Source,
    plan: RunPlan,
    rounds: int | None,
    runs: int | None,
    name: str | None,
    other: Path | None,
    warn: Warn,
) -> tuple[Eavesdropper, Adjacent]:
    """What is to be audited, or why it cannot be. `plan` is that of the `source`, and `name` an agent's. The
    `other` file takes the place of the worst cases."""
    refuse_without_table(plan)
    rounds = min(plan.config.rounds, rounds or DEFAULT_ROUNDS)
    agent = None if name is None else plan.network.index_of(name, "--agent")
    if not plan.agents[0].channels:
        raise InputError("there is nothing to audit: nothing is sent")
    _refuse_oversized(Eavesdropper(plan, 0, rounds), runs or FEWEST_RUNS)
    if other:
        adjacent = with_other_file(source, plan, agent, other, warn)
    else:
        adjacent = with_worst_cases(
            source, plan, _least_private(plan, rounds) if agent is None else agent, rounds
        )
    return Eavesdropper(plan, adjacent.agent, rounds), adjacent


def _least_private(plan: RunPlan, rounds: int) -> int:
    honest = [agent.index for agent in plan.agents if agent.is_honest]
    return max(honest, key=lambda index: tally_of(plan, index, rounds).loss().delta)


def _refuse_oversized(observer: Eavesdropper, runs: int) -> None:
    gradients = observer.rounds * observer.public.agents[0].algorithm.gradient_calls
    limits.AUDIT_RUNS.enforce(runs, "--runs")
    limits.AUDIT_ROUNDS.enforce(gradients, "--rounds")
    limits.AUDIT_FRAMES.enforce(observer.numbers_in_a_run, "--rounds")
    limits.AUDIT_WORK.enforce(2 * runs * observer.numbers_in_a_run, "--runs")
    needed = BYTES_PER_NUMBER * observer.numbers_kept
    limits.require_memory(needed, "--rounds", f"an end-to-end audit of {observer.rounds:,} rounds")


@np.errstate(all="ignore")
def audit_end_to_end(
    observer: Eavesdropper,
    adjacent: Adjacent,
    runs: int | None,
    confidence: float,
    progress: Progress,
    warn: Warn,
) -> Audit:
    """`runs` are those that measure, on each side. Only `warn` is told anything that may quote a record."""
    plan, level = observer.public, round(1 - confidence, 15)
    with progress("trying records", len(adjacent.sides)) as advance:
        pilots = _try_sides(observer, adjacent.sides, advance, warn)
    if len(pilots.seen) < 2:
        raise InputError(
            "only one side was accepted and ran to its end, so there is no pair to audit; "
            "δ covers no refused table and no failed run"
        )
    room, started = max(FEWEST_LESSONS, NUMBERS_IN_LESSONS // observer.numbers_kept), time.process_time()
    usual = Seen.join([seen for seen, _ in observer.watch(plan, "usual", min(room, USUAL_RUNS))])
    seconds = max(time.process_time() - started, 1e-3) / len(usual.sent)
    sides = _strongest_pair(observer, pilots, usual)
    first, second = (side.prepare() for side in sides)
    runs = runs or int(np.clip(SECONDS / 2 / seconds, FEWEST_RUNS, MOST_RUNS))
    lessons = max(FEWEST_LESSONS, min(runs // 8, MOST_LESSONS, room))
    with progress("auditing", 2 * (lessons + runs)) as advance:
        guess, thresholds = _learn(observer, first, second, lessons, advance)
        ours, we_failed = _measure(guess, observer.watch(first, "first side", runs), advance)
        theirs, they_failed = _measure(guess, observer.watch(second, "second side", runs), advance)
    pilots.failed += compress([side.name for side in sides], (we_failed, they_failed))
    points = points_of(ours, theirs, thresholds, level)
    tally, lower = tally_of(plan, adjacent.agent, observer.rounds), least_delta(points)
    crossings = crossed_claims(lower, points, tally, plan.conditions.adjacency)
    agent = AuditedAgent(
        id=plan.agents[adjacent.agent].name,
        lower=lower,
        estimate=max(lower, float(np.mean(theirs > thresholds[0]) - np.mean(ours > thresholds[0]))),
        delta=tally.loss().delta,
        crossed=bool(crossings),
        points=points,
        crossings=crossings,
    )
    epsilon_delta = plan.config.mechanism.aims(plan.network.names)[adjacent.agent].epsilon_delta
    found = EndToEnd(
        sides=(sides[0].name, sides[1].name),
        records=adjacent.records,
        other_file=str(adjacent.other_file.absolute()) if adjacent.other_file else None,
        lower_epsilon=least_epsilon(points, epsilon_delta),
        epsilon_delta=epsilon_delta,
        reaches_others=_reaches_others(first, second, adjacent.records),
        refused=pilots.refused,
        failed=pilots.failed,
    )
    perfect = points_of(np.zeros(runs), np.ones(runs), [0.5] * len(thresholds), level)
    result = assembled(plan, [tally], [agent], observer.rounds, runs, level)
    return replace(result, end_to_end=found, reach=least_delta(perfect))


def _try_sides(observer: Eavesdropper, sides: Sequence[Side], advance: Advance, warn: Warn) -> Pilots:
    pilots = Pilots()
    for side in sides:
        advance(1)
        try:
            plan = side.prepare()
        except InputError as error:
            pilots.refused.append(side.name)
            warn(f"refused with {side.name}: {error}")
            continue
        stacks = list(observer.watch(plan, f"pilot {side.name}", PILOT_RUNS))
        failures = [error for _, errors in stacks for error in errors]
        if side is sides[0] and failures:
            raise failures[0]
        if failures:
            pilots.failed.append(side.name)
            warn(f"with {side.name}, {failures[0]}")
            continue
        pilots.seen[side] = Seen.join([seen for seen, _ in stacks])
        pilots.shifts[side] = observer.shift(observer.public, plan, PILOT_SHIFTS)
    return pilots


def _poles(observer: Eavesdropper) -> list[float]:
    own = observer.public.agents[observer.agent]
    return [1 - own.r, 1 - own.c, 0.9]


def _strongest_pair(observer: Eavesdropper, pilots: Pilots, usual: Seen) -> tuple[Side, Side]:
    """Both may be worst cases: from an ordinary record, a gradient is only half as far as δ allows for."""
    innovations = Innovations.fit(usual, _poles(observer))
    moved = {side: innovations.of(shift) for side, shift in pilots.shifts.items()}

    def distance(pair: tuple[Side, Side]) -> float:
        plain = Contrast.fit(pilots.seen[pair[0]], pilots.seen[pair[1]]).distance
        return max(plain, float(np.linalg.norm(moved[pair[1]] - moved[pair[0]])))

    return max(combinations(pilots.seen, 2), key=distance)


def _watch(
    observer: Eavesdropper, plan: RunPlan, purpose: str, runs: int, advance: Advance
) -> Iterator[Seen]:
    for seen, _ in observer.watch(plan, purpose, runs):
        advance(len(seen.sent))
        yield seen


def _measure(
    guess: Guess, stacks: Iterator[tuple[Seen, list[AgentError]]], advance: Advance
) -> tuple[Floats, bool]:
    """Each run's score, and whether any run failed."""
    scores, failed = [], False
    for seen, errors in stacks:
        advance(len(seen.sent))
        scores.append(guess.scores(seen))
        failed = failed or bool(errors)
    return np.concatenate(scores), failed


def _learn(
    observer: Eavesdropper, first: RunPlan, second: RunPlan, runs: int, advance: Advance
) -> tuple[Guess, list[float]]:
    """The better guess, and its thresholds. The first of those lies halfway between the sides."""
    ours, theirs = (
        Seen.join(list(_watch(observer, side, purpose, runs, advance)))
        for side, purpose in ((first, "first lessons"), (second, "second lessons"))
    )
    guess: Guess = Innovations.fit(ours, _poles(observer)).along(observer.shift(first, second, runs))
    if (contrast := Contrast.fit(ours, theirs)).distance:
        guess = max(contrast, guess, key=lambda own: _separation(own.scores(ours), own.scores(theirs)))
    low, high = guess.scores(ours), guess.scores(theirs)
    tails = [*np.quantile(high, TAILS), *np.quantile(low, 1 - np.array(TAILS))]
    return guess, [float(low.mean() + high.mean()) / 2, *map(float, tails)]


def _separation(low: Floats, high: Floats) -> float:
    return float(stats.ks_2samp(low, high, alternative="greater", method="asymp").statistic)


def points_of(ours: Floats, theirs: Floats, thresholds: Sequence[float], level: float) -> list[Point]:
    """Of the guess "the second side, above a threshold". Half of the `level` goes to the first threshold,
    which serves δ, and the rest to those that serve ε."""
    shares = [level / 2, *[level / 2 / (len(thresholds) - 1)] * (len(thresholds) - 1)]
    pairs = zip(thresholds, shares, strict=True)
    return sorted({point_of(ours > threshold, theirs > threshold, share / 2) for threshold, share in pairs})


def _reaches_others(first: RunPlan, second: RunPlan, records: int) -> bool:
    changed = 0
    for ours, theirs in zip(first.problem.shards, second.problem.shards, strict=True):
        assert isinstance(ours, Records) and isinstance(theirs, Records)
        if ours.features.shape != theirs.features.shape:
            return True
        changed += int(
            ((ours.features != theirs.features).any(axis=1) | (ours.labels != theirs.labels)).sum()
        )
    return changed > records or first.problem.classes != second.problem.classes
