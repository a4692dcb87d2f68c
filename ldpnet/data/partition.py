"""Ways to deal training rows out to agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ldpnet.arrays import Array, Ints
from ldpnet.assumptions import ABOUT_DATA, Assumption
from ldpnet.errors import SettingError
from ldpnet.options import Options, Positive, PositiveCount

DEALT_BY_LABEL = (
    "Rows were dealt out by their labels, so one label changes who holds the other rows, which δ does not "
    "cover. Use `partition: iid`, or a file for each agent, to avoid it."
)


class Partition(Options):
    """Each class states in its own `keeps` which assumptions about data it keeps; none is inherited."""

    keeps: ClassVar[frozenset[Assumption]]

    def deal(self, labels: Array, agents: int, rng: np.random.Generator) -> list[Ints]:
        """Each agent's row numbers. The rows come already shuffled."""
        raise NotImplementedError


def dealt(partition: Partition, labels: Array, agents: int, rng: np.random.Generator) -> list[Ints]:
    """The partition's deal, checked: a row that is held twice would cost more than the δ of one record."""
    name, count = type(partition).__name__, len(labels)
    shards = [_row_numbers(own, count, name) for own in partition.deal(labels, agents, rng)]
    if len(shards) != agents:
        raise SettingError("data.partition", f"{name} dealt {len(shards)} shards for {agents} agents")
    times = np.bincount(np.concatenate(shards), minlength=count)
    if times.max() > 1:
        raise SettingError(
            "data.partition",
            f"{name} dealt row {times.argmax()} out {times.max()} times, so its δ would add up; "
            "give each row to one agent, once",
        )
    return shards


def _row_numbers(own: Array | slice, count: int, name: str) -> Ints:
    rows = np.arange(count)[own] if isinstance(own, slice) else np.asarray(own)
    if rows.dtype == bool and rows.shape == (count,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
        raise SettingError("data.partition", f"{name} must give each agent a list of whole row numbers")
    outside = rows[(rows < 0) | (rows >= count)]
    if len(outside):
        raise SettingError(
            "data.partition", f"{name} dealt row {outside[0]}, and the rows are 0 to {count - 1}"
        )
    return rows.astype(np.int64)


@dataclass(frozen=True)
class Iid(Partition):
    keeps: ClassVar[frozenset[Assumption]] = ABOUT_DATA

    def deal(self, labels: Array, agents: int, rng: np.random.Generator) -> list[Ints]:
        return np.array_split(np.arange(len(labels)), agents)


@dataclass(frozen=True)
class Dirichlet(Partition):
    """Each class is split by shares drawn from Dirichlet(`alpha`). A smaller `alpha` is more skewed."""

    alpha: Positive = 0.5

    keeps: ClassVar[frozenset[Assumption]] = frozenset({Assumption.PUBLIC_PREPROCESSING})
    reasons: ClassVar[Mapping[Assumption, str]] = {Assumption.PUBLIC_SIZES: DEALT_BY_LABEL}

    def deal(self, labels: Array, agents: int, rng: np.random.Generator) -> list[Ints]:
        if labels.dtype.kind == "f":
            raise SettingError("data.partition", "`dirichlet` needs class labels; use `iid` or `by_label`")
        classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        for _ in range(200):
            owner = np.empty(len(labels), np.int64)
            for rows in classes:
                sizes = rng.multinomial(len(rows), rng.dirichlet(np.full(agents, self.alpha)))
                owner[rows] = np.repeat(np.arange(agents), sizes)
            sizes = np.bincount(owner, minlength=agents)
            if sizes.all():
                return np.split(np.argsort(owner, kind="stable"), np.cumsum(sizes)[:-1])
        raise SettingError("data.partition", "some agent is always left without records; raise `alpha`")


@dataclass(frozen=True)
class ByLabel(Partition):
    """Rows sorted by label are cut into equal pieces, and each agent gets `pieces` of them."""

    pieces: PositiveCount = 1

    keeps: ClassVar[frozenset[Assumption]] = frozenset({Assumption.PUBLIC_PREPROCESSING})
    reasons: ClassVar[Mapping[Assumption, str]] = {Assumption.PUBLIC_SIZES: DEALT_BY_LABEL}

    def deal(self, labels: Array, agents: int, rng: np.random.Generator) -> list[Ints]:
        if agents * self.pieces > len(labels):
            raise SettingError("data.partition.pieces", f"there are only {len(labels)} rows to cut")
        pieces = np.array_split(np.argsort(labels, kind="stable"), agents * self.pieces)
        return [np.sort(np.concatenate(pieces[agent::agents])) for agent in range(agents)]


@dataclass(frozen=True)
class Deal:
    """Who got which of so many `rows`."""

    rows: int
    shards: Sequence[Ints]


@dataclass
class Remembering(Partition):
    """It deals as before, for NumPy's draws change between its versions."""

    partition: Partition
    last: Deal | None

    def deal(self, labels: Array, agents: int, rng: np.random.Generator) -> list[Ints]:
        if self.last is None or (self.last.rows, len(self.last.shards)) != (len(labels), agents):
            self.last = Deal(len(labels), dealt(self.partition, labels, agents, rng))
        return list(self.last.shards)


PARTITIONS: dict[str, type[Partition]] = {"iid": Iid, "dirichlet": Dirichlet, "by_label": ByLabel}
