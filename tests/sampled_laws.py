"""Lower limits on the loss of Gaussian noise on Poisson batches, by a real test and without an FFT.

The test adds up each round's log odds, rounded to an integer. Whatever it gains, an observer can.
"""

import numpy as np
from scipy import special, stats


def laws_of_evidence(rate, records, lengths, change, levels=200):
    """The laws of that sum under two data sets. In each round, a gradient is `lengths` deviations long."""
    counts = np.arange(records + 1)
    chances = stats.binom.pmf(counts, records, rate)
    means = np.multiply.outer(lengths, counts)
    rivals = {"replace": -means, "remove": 0 * means}[change]
    edges = np.linspace(-1, 1, 2001) * (7 + means.max())
    cells = np.array([chances @ np.diff(special.ndtr(edges - own[..., None])) for own in (means, rivals)])
    odds = np.subtract(*np.log(np.maximum(cells, 1e-300)))
    reach = np.abs(odds[cells[0] > 1e-11]).max() + 1e-9
    scores = np.rint(levels * (1 + np.clip(odds / reach, -1, 1))).astype(int)
    first = second = np.ones(1)
    for score, one, other in zip(scores, *cells, strict=True):
        first, second = (
            np.convolve(first, np.bincount(score, one)),
            np.convolve(second, np.bincount(score, other)),
        )
    return first, second


def least_epsilon(first, second, delta):
    """That which the best threshold on the sum proves. The 1e-10 is for what the laws leave out."""
    hits, false_alarms = first[::-1].cumsum(), second[::-1].cumsum()
    return float(np.log(max(1, ((hits - delta) / (false_alarms + 1e-10)).max())))
