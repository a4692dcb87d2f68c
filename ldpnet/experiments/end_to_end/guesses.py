"""Scores that tell two sides apart from their frames. Each is higher on the second side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy import signal, stats

from ldpnet.arrays import Floats
from ldpnet.experiments.end_to_end.frames import Seen

RIDGE = 1e-9
# No residual counts as smaller than this share of its message, as float error is no signal.
FLOOR = 1e-6
# The chance that `Contrast` takes any mere noise for a difference.
FALSE_LEADS = 1e-3


class Guess(Protocol):
    def scores(self, seen: Seen) -> Floats: ...


def _filtered(series: Floats, pole: float) -> Floats:
    """The sum over all earlier exchanges, which fade by `pole` in each."""
    return np.asarray(signal.lfilter([0, 1], [1, -pole], series, axis=0))


def _pasts(series: Floats, poles: Sequence[float]) -> Iterator[Floats]:
    """An agent keeps a share of each variable, and may pass what it kept of one into the other."""
    last = _filtered(series, 0)
    yield last
    yield _filtered(last, 0)
    for pole in poles:
        faded = _filtered(series, pole)
        yield faded
        yield _filtered(faded, poles[0])


def _explaining(sent: Floats, heard: Floats, poles: Sequence[float]) -> Floats:
    """[exchange, term, run × coordinate]: the pasts of all that was sent and heard, then what was sent."""
    own, others = (a.transpose(1, 2, 0, 3).reshape(*a.shape[1:3], -1) for a in (sent, heard))
    return np.concatenate([*_pasts(np.concatenate([own, others], axis=1), poles), own], axis=1)


@dataclass(frozen=True)
class Innovations:
    """What is new in each of the agent's messages: the residual of a regression on all that it sent and heard
    before, pooled over coordinates, in units of its deviation. `weights` are [exchange, channel, term]."""

    poles: Sequence[float]
    weights: Floats

    @classmethod
    def fit(cls, seen: Seen, poles: Sequence[float]) -> Self:
        runs, _, channels, width = seen.sent.shape
        sent, heard = (part - part.mean(axis=0) for part in (seen.sent, seen.heard))
        terms = (_explaining(sent[[run]], heard[[run]], poles) for run in range(runs))
        moments = np.asarray(sum(own @ own.swapaxes(1, 2) for own in terms)) / (runs * width)
        first, weights = moments.shape[1] - channels, np.zeros((len(moments), channels, moments.shape[1]))
        scales = np.sqrt(moments.diagonal(axis1=1, axis2=2))
        scales = np.where(scales > 0, scales, np.inf)
        correlations = moments / scales[:, :, None] / scales[:, None, :]
        for channel, place in enumerate(range(first, first + channels)):
            before, with_it = correlations[:, :place, :place], correlations[:, :place, [place]]
            slopes = np.linalg.solve(before + RIDGE * np.eye(place), with_it)[..., 0]
            left = np.maximum(1 - (slopes * with_it[..., 0]).sum(axis=1), FLOOR**2)
            weights[:, channel, :place], weights[:, channel, place] = -slopes, 1
            weights[:, channel] /= scales * np.sqrt(left)[:, None]
            weights[np.isinf(scales[:, place]), channel] = 0  # It never varied, which is for `Contrast`.
        return cls(poles, weights)

    def of(self, shift: Seen) -> Floats:
        """[exchange, channel, coordinate]. Its length is the distance between the sides, in deviations."""
        return self.weights @ _explaining(shift.sent, shift.heard, self.poles)

    def along(self, shift: Seen) -> "Projection":
        """The product of the innovations with those of the shift, as weights on the messages themselves."""
        channels, direction = shift.sent.shape[2], self.of(shift)
        on_terms = self.weights.swapaxes(1, 2) @ direction
        # A filter's transpose is the same filter, backwards in time.
        parts = np.split(on_terms[::-1, :-channels], 2 + 2 * len(self.poles), axis=1)
        on_both = sum(list(_pasts(part, self.poles))[place] for place, part in enumerate(parts))
        on_sent, on_heard = np.split(np.asarray(on_both)[::-1], 2, axis=1)
        return Projection(on_sent + on_terms[:, -channels:], on_heard)


@dataclass(frozen=True)
class Projection:
    on_sent: Floats
    on_heard: Floats

    def scores(self, seen: Seen) -> Floats:
        return np.tensordot(seen.sent, self.on_sent, 3) + np.tensordot(seen.heard, self.on_heard, 3)


def _flat(seen: Seen) -> Floats:
    return np.hstack([part.reshape(len(part), -1) for part in (seen.sent, seen.outline)])


@dataclass(frozen=True)
class Contrast:
    """For what differs plainly, such as a size, a grid or a silence: the numbers whose means lie apart beyond
    doubt. `distance` is the largest such gap, in deviations."""

    weights: Floats
    distance: float

    @classmethod
    def fit(cls, first: Seen, second: Seen) -> Self:
        ours, theirs = _flat(first), _flat(second)
        apart, runs = theirs.mean(axis=0) - ours.mean(axis=0), len(ours)
        floor = FLOOR * np.maximum(np.abs(ours).max(axis=0), np.abs(theirs).max(axis=0))
        deviations = np.maximum(np.sqrt((ours.var(axis=0, ddof=1) + theirs.var(axis=0, ddof=1)) / 2), floor)
        deviations[deviations == 0] = 1
        gaps = apart / deviations
        gaps[np.abs(gaps) * np.sqrt(runs / 2) < stats.t.isf(FALSE_LEADS / len(gaps), runs - 1)] = 0
        return cls(gaps / deviations, float(np.abs(gaps).max()))

    def scores(self, seen: Seen) -> Floats:
        return _flat(seen) @ self.weights
