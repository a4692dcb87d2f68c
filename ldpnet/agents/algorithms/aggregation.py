"""Rules that combine n messages, of which up to f may be hostile. Messages lie along the last axis but
one."""

from typing import Literal

import numpy as np

from ldpnet.arrays import Floats

Rule = Literal["median", "trimmed_mean", "geometric_median", "krum"]
WEISZFELD_STEPS = 100


def fewest_messages(rule: str, f: int) -> int:
    return {"trimmed_mean": 2 * f + 1, "krum": 2 * f + 3}.get(rule, 1)


def aggregate(rule: str, messages: Floats, f: int) -> Floats:
    """
    >>> points = np.array([[0, 0], [2, 0], [0, 1], [3, 3], [1, 1.5], [4, 1], [100, -100]])
    >>> [aggregate(rule, points, 1).round(6).tolist() for rule in ("median", "trimmed_mean", "krum")]
    [[2.0, 1.0], [2.0, 0.7], [1.0, 1.5]]
    >>> aggregate("geometric_median", points, 1).round(6).tolist()
    [1.718817, 0.652697]
    """
    if rule == "krum":
        return _krum(messages, f)
    if rule == "geometric_median":
        return _geometric_median(messages)
    count = messages.shape[-2]
    cut = f if rule == "trimmed_mean" else (count - 1) // 2
    return np.asarray(np.sort(messages, axis=-2)[..., cut : count - cut, :].mean(axis=-2))


def _krum(messages: Floats, f: int) -> Floats:
    """The message that is closest, in summed squares, to its n - f - 2 nearest others."""
    count = messages.shape[-2]
    squares = np.stack(
        [np.square(messages - messages[..., [i], :]).sum(axis=-1) for i in range(count)], axis=-2
    )
    best = np.sort(squares, axis=-1)[..., : count - f - 1].sum(axis=-1).argmin(axis=-1)
    return np.take_along_axis(messages, best[..., None, None], axis=-2)[..., 0, :]


def _geometric_median(messages: Floats) -> Floats:
    """Weiszfeld's iteration, from the coordinate median."""
    point = aggregate("median", messages, 0)
    for _ in range(WEISZFELD_STEPS):
        distances = np.linalg.norm(messages - point[..., None, :], axis=-1)
        weights = 1 / np.maximum(distances, 1e-12)[..., None, :]
        before, point = point, (weights @ messages)[..., 0, :] / weights.sum(axis=-1)
        if np.linalg.norm(point - before, axis=-1).max() <= 1e-8 * np.median(distances):
            break
    return point
