"""Predicting a blow-up before any process starts, from the graph, the schedules and a curvature."""

from dataclasses import replace

import numpy as np

from ldpnet.agents.schedules import PowerLaw, Schedule
from ldpnet.arrays import Floats
from ldpnet.topology.network import Network

HARMLESS_GROWTH = 3.0
WORRYING_GROWTH = 1e3
FATAL_GROWTH = 1e6
CHUNK = 100
MOST_ROUNDS = 20_000
MOST_WORK = 30_000_000


def error_growth(network: Network, gains: Floats, step: Schedule, curvature: Floats, rounds: int) -> float:
    """The factor by which an error in θ grows at its peak, if every loss is a parabola of this curvature.

    It runs the update itself on one coordinate, until the error is falling for good.
    """
    theta_mixing, psi_mixing = network.theta_mixing, network.psi_mixing
    if network.size <= 128:
        theta_mixing, psi_mixing = theta_mixing.toarray(), psi_mixing.toarray()
    theta = np.random.default_rng(0).choice([-1.0, 1.0], network.size) * np.linspace(0.5, 1, network.size)
    psi = np.zeros(network.size)
    peak = previous = 1.0
    last = min(rounds, MOST_ROUNDS, max(2 * CHUNK, MOST_WORK // (network.theta.nnz + network.psi.nnz)))
    may_stop = max(2 * CHUNK, len(gains), 4 * network.size) if isinstance(step, PowerLaw) else last
    with np.errstate(all="ignore"):
        for start in range(0, last, CHUNK):
            path = []
            for t, size in enumerate(step.values(start, min(last, start + CHUNK)), start):
                following = psi_mixing @ psi + size * curvature * theta
                theta = theta_mixing @ theta - gains[min(t, len(gains) - 1)] * (following - psi)
                psi = following
                path.append(theta)
            largest = float(np.abs(path).max())
            if not largest < 1e100:
                return np.inf
            peak = max(peak, largest)
            if start >= may_stop and largest <= max(previous, 1e-9):
                break
            previous = largest
    return peak


def bearable_step(
    network: Network, gains: Floats, step: Schedule, curvature: Floats, rounds: int
) -> float | None:
    """The first of `step.initial`, its half, its quarter, ... under which errors hardly grow."""
    for halvings in range(24):
        initial = float(f"{step.initial / 2**halvings:.2g}")
        if error_growth(network, gains, replace(step, initial=initial), curvature, rounds) <= HARMLESS_GROWTH:
            return initial
    return None
