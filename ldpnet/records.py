"""Records, and the norm bounds that are enforced on them."""

import hashlib
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from ldpnet.arrays import Array, Floats, Ints

if TYPE_CHECKING:
    from ldpnet.data.streams import Arrivals

# So that no single record can make a score overflow, and give itself away by ending the run.
LARGEST_VALUE = 1e50
LARGEST_PARAMETER = 1e100
# By how much rounding in single precision may pass a limit.
SINGLE_SLACK = 1 + 1e-5
SMALLEST_NORMAL = np.finfo(float).smallest_normal


class Shard:
    """All that one agent will ever receive."""

    @property
    def held(self) -> "Records | None":
        """Its records, if they all exist before the run."""
        return None

    @property
    def count(self) -> int | None:
        """How many records it has; None if that is endless or unknown."""
        return None

    @property
    def stand_in(self) -> "Records | None":
        """Records whose mean loss is the shard's expected loss, up to a constant."""
        return self.held

    @property
    def may_end(self) -> bool:
        """Whether it can bring fewer records than were planned for."""
        return False

    @property
    def ended_at(self) -> int | None:
        """How many it brought, once it has ended early."""
        return None

    def lasting(self) -> Self:
        """The shard for an agent whose target or budget counts on every planned record."""
        return self

    def batches(self, arrivals: "Arrivals") -> Iterator["Records"]:
        """Each round's new records, from round 0 on."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Records(Shard):
    """Rows of features with one label each. Unlabelled data has zeros for labels."""

    features: Floats
    labels: Array

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: slice | Ints) -> "Records":
        return Records(self.features[rows], self.labels[rows])

    @property
    def held(self) -> "Records":
        return self

    @property
    def count(self) -> int:
        return len(self)

    def batches(self, arrivals: "Arrivals") -> Iterator["Records"]:
        if arrivals.mode == "once":
            return (self[arrivals.received(t) : arrivals.received(t + 1)] for t in itertools.count())
        return (self[draws] for draws in arrivals.draws_by_round())

    @staticmethod
    def join(parts: Sequence["Records"]) -> "Records":
        return Records(
            np.vstack([part.features for part in parts]), np.concatenate([part.labels for part in parts])
        )

    @cached_property
    def targets(self) -> Floats:
        return np.asarray(np.clip(self.labels.astype(float), -LARGEST_PARAMETER, LARGEST_PARAMETER))

    def row_norms(self, p: int) -> Floats:
        return self._l1_norms if p == 1 else self._l2_norms

    @cached_property
    def _l1_norms(self) -> Floats:
        return np.asarray(np.abs(self.features).sum(axis=1, dtype=float))

    @cached_property
    def _l2_norms(self) -> Floats:
        # The floor keeps a tiny row, whose squares underflow, from slipping past a clip.
        return np.asarray(np.sqrt(np.square(self.features, dtype=float).sum(axis=1) + 1e-300))


@dataclass(frozen=True)
class Absent(Shard):
    """A shard of which only the size is known. None is an endless one."""

    size: int | None

    @property
    def count(self) -> int | None:
        return self.size


@dataclass(frozen=True)
class RowBounds:
    """Limits on the ℓ1, ℓ2 and ℓ∞ norm of a row of `features` numbers. Infinite means no limit."""

    features: int
    l1: float = math.inf
    l2: float = math.inf
    box: float = math.inf

    def enforce(self, rows: Floats) -> Floats:
        """Clip to the box, then shrink each row that is too long. No row affects another."""
        rows = rows.astype(_working_type(rows), copy=False)
        box = min(self.box, LARGEST_VALUE, float(np.finfo(rows.dtype).max))
        rows = np.clip(rows, -box, box)
        for p, limit in ((1, self.l1), (2, self.l2)):
            if limit < math.inf:
                rows = rows * shrink_factors(np.linalg.norm(rows, p, axis=1), limit)[:, None]
                if rows.dtype == np.float32:  # Where that underflows, it can miss the limit by any amount.
                    long = np.linalg.norm(rows.astype(float), p, axis=1) > limit * SINGLE_SLACK
                    rows[long] = np.nextafter(clipped(rows[long], limit, p).astype(np.float32), 0)
        return rows

    def as_enforced_on(self, rows: Array) -> Self:
        """The limits that `enforce` achieves on rows of this type."""
        if _working_type(rows) is float:
            return self
        box = max(self.box, float(np.float32(min(self.box, float(np.finfo(np.float32).max)))))
        return type(self)(self.features, self.l1 * SINGLE_SLACK, self.l2 * SINGLE_SLACK, box)

    def tightened(self) -> Self:
        """The same set of rows, with each limit lowered to what the others imply."""
        box = min(self.box, self.l2, self.l1)
        l1 = min(self.l1, math.sqrt(self.features) * self.l2, self.features * box)
        return type(self)(self.features, l1, min(self.l2, math.sqrt(l1 * box)), box)

    def with_intercept(self) -> Self:
        """The limits after a constant 1 joins every row."""
        own = self.tightened()
        return type(self)(self.features + 1, own.l1 + 1, math.hypot(own.l2, 1), max(own.box, 1))

    def norm(self, p: int) -> float:
        return self.l1 if p == 1 else self.l2


def _working_type(rows: Array) -> type:
    """Images stay in single precision, which halves their memory."""
    return np.float32 if rows.dtype == np.float32 else float


def shrink_factors(norms: Floats, limit: float) -> Floats:
    """min(1, limit/norm), or 0 where that has too few bits to be trusted with the limit."""
    factors = limit / np.maximum(norms, limit)
    return np.where(factors < SMALLEST_NORMAL, 0.0, factors)


def clipped(gradients: Floats, limit: float, p: int) -> Floats:
    """Each vector along the last axis, shrunk to the limit. One that is not finite becomes zero."""
    gradients = np.asarray(gradients, float)
    norms = np.linalg.norm(gradients, p, axis=-1, keepdims=True)
    return np.where(np.isfinite(norms), gradients * shrink_factors(norms, limit), 0)


def fingerprint(shards: Iterable[object]) -> str:
    """Of those shards that are records."""
    digest = hashlib.sha256()
    for shard in shards:
        if isinstance(shard, Records):
            digest.update(np.ascontiguousarray(shard.features).data)
            digest.update(np.ascontiguousarray(shard.labels).tobytes())
    return digest.hexdigest()
