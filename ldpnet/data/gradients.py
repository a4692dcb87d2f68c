"""An agent's gradient ∇f_t, from the records it has received."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Literal

import numpy as np

from ldpnet.arrays import Floats
from ldpnet.data.streams import Arrivals
from ldpnet.models.base import Model
from ldpnet.records import Records, Shard

GradientMode = Literal["history", "batch"]
Weighted = tuple[Records, Floats] | None
Combine = Callable[[Floats, Records, Floats, int], Floats]


class LocalGradient:
    """Rounds may repeat or be skipped, but never go back. Once a stream has run dry, the gradient is zero.

    `combine` takes the place of the model's weighted sum of gradients; it also gets the round.
    """

    def __init__(
        self,
        model: Model,
        shard: Shard,
        arrivals: Arrivals,
        mode: GradientMode,
        combine: Combine | None = None,
        each_record: bool = False,
    ) -> None:
        self._model = model
        self._combine = combine
        self._rounds = weighted_records(model, shard, arrivals, mode, each_record or combine is not None)
        self._round = -1
        self._weighted: Weighted = None

    def records(self, t: int) -> Weighted:
        while self._round < t:
            self._weighted, self._round = next(self._rounds), self._round + 1
        return self._weighted

    def __call__(self, theta: Floats, t: int, l2: float) -> Floats:
        weighted = self.records(t)
        if weighted is None:
            return np.zeros_like(theta)
        if not len(weighted[1]):
            gradient = np.zeros_like(theta)
        elif self._combine:
            gradient = self._combine(theta, *weighted, t)
        else:
            gradient = self._model.gradient(theta, *weighted)
        return gradient + l2 * theta if l2 else gradient


def weighted_records(
    model: Model, shard: Shard, arrivals: Arrivals, mode: GradientMode, each_record: bool = False
) -> Iterator[Weighted]:
    """Round by round, the records that f_t averages over and the weight of each."""
    held = shard.held
    if arrivals.mode == "poisson" and held is not None:
        # Dividing by the actual size would let one record change the weight of all others.
        return (
            (held[rows], np.full(len(rows), 1 / arrivals.expected_batch))
            for rows in arrivals.poisson_batches()
        )
    if mode == "batch":
        return (_equally_weighted(batch) for batch in shard.batches(arrivals))
    if model.is_linear_in_records and not each_record:
        return _running_mean(shard.batches(arrivals))
    if held is None:
        return _growing(shard.batches(arrivals))
    return _prefixes(held, arrivals) if arrivals.mode == "once" else _counted(held, arrivals)


def _equally_weighted(records: Records) -> Weighted:
    return (records, np.full(len(records), 1 / len(records))) if len(records) else None


def _running_mean(batches: Iterator[Records]) -> Iterator[Weighted]:
    """The mean model's gradient is linear in the record, so one average record stands for all."""
    total: Floats | float = 0.0
    received = 0
    label, weight = np.zeros(1), np.ones(1)
    for batch in batches:
        total = total + np.add.reduce(batch.features, axis=0, dtype=float, keepdims=True)
        received += len(batch)
        yield Records(total / received, label), weight


def _prefixes(shard: Records, arrivals: Arrivals) -> Iterator[Weighted]:
    held, weighted = 0, None
    for t in count():
        if arrivals.received(t + 1) != held:
            held = arrivals.received(t + 1)
            weighted = _equally_weighted(shard[:held])
        yield weighted


def _counted(shard: Records, arrivals: Arrivals) -> Iterator[Weighted]:
    """Each distinct record once, weighed by how often it was drawn."""
    slots = np.full(len(shard), -1)
    store = Records(np.empty_like(shard.features), np.empty_like(shard.labels))
    times_drawn = np.zeros(len(shard))
    held = store[:0]
    for t, draws in enumerate(arrivals.draws_by_round()):
        if len(held) < len(shard) and len(new := np.unique(draws[slots[draws] < 0])):
            places = np.arange(len(held), len(held) + len(new))
            slots[new] = places
            store.features[places], store.labels[places] = shard.features[new], shard.labels[new]
            held = store[: len(held) + len(new)]
        np.add.at(times_drawn, slots[draws], 1.0)
        yield held, times_drawn[: len(held)] / arrivals.received(t + 1)


def _growing(batches: Iterator[Records]) -> Iterator[Weighted]:
    store = next(batches)
    held = len(store)
    while True:
        yield _equally_weighted(store[:held])
        batch = next(batches)
        if held + len(batch) > len(store):
            store = store[np.arange(2 * (held + len(batch))) % held]
        place = slice(held, held + len(batch))
        store.features[place], store.labels[place] = batch.features, batch.labels
        held += len(batch)
