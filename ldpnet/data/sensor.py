"""One agent's endless readings."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from ldpnet.arrays import Floats
from ldpnet.data.streams import Arrivals
from ldpnet.randomness import rounds_per_block
from ldpnet.records import Records, Shard


@dataclass(frozen=True, eq=False)
class Sensor(Shard):
    """Readings uniform on `centre` ± `noise`, a range inside the box, so that their mean is `centre`."""

    centre: Floats
    noise: float

    @property
    def stand_in(self) -> Records:
        return Records(self.centre[None], np.zeros(1))

    def batches(self, arrivals: Arrivals) -> Iterator[Records]:
        length = rounds_per_block(arrivals.per_round * len(self.centre) // 4)
        labels = np.zeros(arrivals.per_round)
        for block in count():
            readings = self._read(arrivals, "readings", block, length, arrivals.per_round)
            for position, rows in enumerate(readings):
                if block == position == 0 and arrivals.initial:
                    first = np.vstack(
                        [self._read(arrivals, "initial readings", 0, 1, arrivals.initial)[0], rows]
                    )
                    yield Records(first, np.zeros(len(first)))
                else:
                    yield Records(rows, labels)

    def block_sums(self, arrivals: Arrivals) -> Iterator[Floats]:
        """The sum of each of the `batches`, for a block of rounds at a time."""
        length = rounds_per_block(arrivals.per_round * len(self.centre) // 4)
        for block in count():
            sums = np.add.reduce(self._read(arrivals, "readings", block, length, arrivals.per_round), axis=1)
            if block == 0 and arrivals.initial:
                sums[0] = np.add.reduce(next(self.batches(arrivals)).features, axis=0)
            yield sums

    def _read(self, arrivals: Arrivals, purpose: str, block: int, rounds: int, per_round: int) -> Floats:
        # Coordinates lie outermost in memory, which makes sums over readings several times faster.
        values = arrivals.key.uniform(arrivals.agent, purpose, block, (rounds, len(self.centre), per_round))
        values *= 2 * self.noise
        values += (self.centre - self.noise)[:, None]
        return values.transpose(0, 2, 1)
