"""Ways to deal training rows out to agents."""

from dataclasses import dataclass

import numpy as np

from ldpnet.arrays import Array, Ints
from ldpnet.errors import SettingError
from ldpnet.options import Options, Positive, PositiveCount


class Partition(Options):
    def deal(self, labels: Array, agents: int, rng: np.random.Generator) -> list[Ints]:
        """Each agent's row numbers. The rows come already shuffled."""
        raise NotImplementedError


@dataclass(frozen=True)
class Iid(Partition):
    def deal(self, labels: Array, agents: int, rng: np.random.Generator) -> list[Ints]:
        return np.array_split(np.arange(len(labels)), agents)


@dataclass(frozen=True)
class Dirichlet(Partition):
    """Each class is split by shares drawn from Dirichlet(`alpha`). A smaller `alpha` is more skewed."""

    alpha: Positive = 0.5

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

    def deal(self, labels: Array, agents: int, rng: np.random.Generator) -> list[Ints]:
        if agents * self.pieces > len(labels):
            raise SettingError("data.partition.pieces", f"there are only {len(labels)} rows to cut")
        pieces = np.array_split(np.argsort(labels, kind="stable"), agents * self.pieces)
        return [np.sort(np.concatenate(pieces[agent::agents])) for agent in range(agents)]


PARTITIONS: dict[str, type[Partition]] = {"iid": Iid, "dirichlet": Dirichlet, "by_label": ByLabel}
