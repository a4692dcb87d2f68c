"""Predicting a blow-up before any process starts, from the graph, the schedules and a curvature."""

from dataclasses import replace

import numpy as np

from ldpnet.agents.algorithm import Algorithm, Position, Round
from ldpnet.arrays import Floats
from ldpnet.schedules import PowerLaw, Schedule, Tabulated
from ldpnet.topology.network import Network

HARMLESS_GROWTH = 3.0
WORRYING_GROWTH = 1e3
FATAL_GROWTH = 1e6
CHUNK = 100
MOST_ROUNDS = 20_000
MOST_WORK = 30_000_000


def error_growth(
    algorithm: Algorithm,
    network: Network,
    gains: list[Schedule],
    step: Schedule,
    curvature: Floats,
    rounds: int,
) -> float:
    """The factor by which an error in θ grows at its peak, if every loss is a parabola of this curvature.

    It runs the update itself on one coordinate, until the error is falling for good.
    """
    if algorithm.hears_each:
        return 1.0  # Such rules are not linear, so one parabola says nothing about them.
    size = network.size
    weights = {"theta": network.theta, "psi": network.psi}
    weights = {graph: matrix.toarray() if size <= 128 else matrix for graph, matrix in weights.items()}
    channels = algorithm.channels(1, size, gain_rounds=0)  # The gains are known, so nothing estimates them.
    position = Position(np.arange(size), size, network.r[:, None], network.c[:, None], network.hub)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], size) * np.linspace(0.5, 1, size)
    state = algorithm.start(signs[:, None], position)
    peak = previous = 1.0
    last = min(rounds, MOST_ROUNDS, max(2 * CHUNK, MOST_WORK // (network.theta.nnz + network.psi.nnz)))
    settled = len(gains[0].table) if isinstance(gains[0], Tabulated) else 0
    may_stop = max(2 * CHUNK, settled, 4 * size) if isinstance(step, PowerLaw) else last

    def gradient(theta: Floats) -> Floats:
        return curvature[:, None] * theta

    with np.errstate(all="ignore"):
        for start in range(0, last, CHUNK):
            span, path = (start, min(last, start + CHUNK)), []
            values = {gain: gain.values(*span) for gain in set(gains)}
            table = np.array([values[gain] for gain in gains]).T[:, :, None]
            for t, length, gain in zip(range(*span), step.values(*span), table, strict=True):
                for exchange in range(algorithm.exchanges):
                    mixed = {
                        c.name: weights[c.graph] @ state[c.name] for c in channels if c.is_open(t, exchange)
                    }
                    inputs = Round(length, gain, state.__getitem__, mixed, gradient, t, exchange)
                    state = algorithm.update(state, position, inputs)[0]
                path.append(state["theta"])
            largest = float(np.abs(path).max())
            if not largest < 1e100:
                return np.inf
            peak = max(peak, largest)
            if start >= may_stop and largest <= max(previous, 1e-9):
                break
            previous = largest
    return peak


def bearable_step(
    algorithm: Algorithm,
    network: Network,
    gains: list[Schedule],
    step: Schedule,
    curvature: Floats,
    rounds: int,
) -> float | None:
    """The first of `step.initial`, its half, its quarter, ... under which errors hardly grow."""
    for halvings in range(24):
        trial = replace(step, initial=float(f"{step.initial / 2**halvings:.2g}"))
        if error_growth(algorithm, network, gains, trial, curvature, rounds) <= HARMLESS_GROWTH:
            return trial.initial
    return None
