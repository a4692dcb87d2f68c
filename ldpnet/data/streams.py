"""Which records reach an agent in which round. None of it depends on what the records hold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from typing import Annotated, Literal

import numpy as np
from annotated_types import Gt, Le

from ldpnet import limits
from ldpnet.arrays import Ints
from ldpnet.errors import SettingError
from ldpnet.options import Count, Options
from ldpnet.randomness import Key, rounds_per_block

StreamMode = Literal["once", "resample", "poisson"]


@dataclass(frozen=True)
class Arrivals:
    """One agent's stream: `initial` records ahead of round 0, and `per_round` in every round.

    `once` walks through a shard of `size` records, or through fresh ones if `size` is None. `resample`
    draws from the shard with replacement; with `whole_shard_first` the initial records are the shard.
    `poisson` puts each record in each batch with probability `rate`; its batches are secret.
    """

    mode: StreamMode
    size: int | None
    initial: int
    per_round: int
    key: Key
    agent: int
    whole_shard_first: bool = False
    rate: float = 1.0

    @property
    def expected_batch(self) -> float:
        return self.rate * (self.size or 0)

    def anonymous(self) -> "Arrivals":
        """Without the key and the agent, unless δ depends on what they draw."""
        return self if self.mode == "resample" else replace(self, key=Key(b""), agent=0)

    def poisson_batches(self) -> Iterator[Ints]:
        for t in count():
            yield np.flatnonzero(self.key.uniform(self.agent, "poisson", t, (self.size or 0,)) < self.rate)

    def received(self, rounds: int) -> int:
        """How many records arrive in the first `rounds` rounds."""
        total = self.initial + self.per_round * rounds if rounds else 0
        return min(total, self.size) if self.mode == "once" and self.size is not None else total

    def counts(self, start: int, stop: int) -> Ints:
        """How many records arrive in each of these rounds."""
        totals = self.initial + self.per_round * np.arange(start, stop + 1)
        if start == 0:
            totals[0] = 0
        if self.mode == "once" and self.size is not None:
            totals = np.minimum(totals, self.size)
        return np.diff(totals)

    def draws(self, start: int, stop: int) -> Ints:
        """The shard rows that `resample` draws in these rounds, in order. Empty in other modes."""
        if self.mode != "resample" or start == stop:
            return np.empty(0, np.int64)
        length = rounds_per_block(self.per_round, most=1024)
        parts = [self._initial_draws()] if start == 0 else []
        for block in range(start // length, (stop - 1) // length + 1):
            first = block * length
            parts.append(_block_draws(self, block, length)[max(start - first, 0) : stop - first].ravel())
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def draws_by_round(self) -> Iterator[Ints]:
        length = rounds_per_block(self.per_round, most=1024)
        yield self.draws(0, 1)
        for block in count():
            yield from _block_draws(self, block, length)[int(block == 0) :]

    def _initial_draws(self) -> Ints:
        if self.whole_shard_first:
            return np.arange(self.initial)
        return self.key.generator(self.agent, "initial draws").integers(self.size or 0, size=self.initial)


@lru_cache(maxsize=32)
def _block_draws(arrivals: Arrivals, block: int, length: int) -> Ints:
    rng = arrivals.key.generator(arrivals.agent, "draws", block)
    return rng.integers(arrivals.size or 0, size=(length, arrivals.per_round))


@dataclass(frozen=True)
class Stream(Options):
    """`initial` records arrive ahead of round 0, and `per_round` in every round.

    `once` walks through the shard, `resample` draws from it with replacement, and `poisson` puts each record
    in each batch with probability `rate`. With no counts given, a shard is there from the start and
    generated data gives one record a round.
    """

    mode: StreamMode = "once"
    initial: Count | Literal["all"] | None = None
    per_round: Count | None = None
    rate: Annotated[float, Gt(0), Le(1)] | None = None

    def arrivals(self, size: int | None, features: int, key: Key, agent: int) -> Arrivals:
        if self.mode == "poisson":
            if self.rate is None or self.initial is not None or self.per_round is not None or size is None:
                raise SettingError(
                    "data.stream", "`poisson` samples a finite shard, and takes a `rate` and no counts"
                )
            return Arrivals("poisson", size, 0, 0, key, agent, rate=self.rate)
        if self.rate is not None:
            raise SettingError("data.stream.rate", "goes with `mode: poisson`")
        mode = "once" if size is None else self.mode  # Generated data is always fresh.
        unset = self.initial is None and self.per_round is None
        whole = self.initial == "all" or (unset and mode == "once" and size is not None)
        if whole and size is None:
            raise SettingError("data.stream.initial", "generated data is endless, so it has no `all`")
        initial = int((size if whole else self.initial) or 0)
        per_round = self.per_round if self.per_round is not None else int(not whole or mode != "once")
        if initial + per_round == 0:
            raise SettingError("data.stream", "no record ever arrives; raise `initial` or `per_round`")
        if size is None or mode != "once":
            limits.NUMBERS_PER_ROUND.enforce((initial + per_round) * features, "data.stream")
        return Arrivals(mode, size, initial, per_round, key, agent, whole)
