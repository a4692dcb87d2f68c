"""The named data sets, and the problem that a data section turns into."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

from ldpnet.arrays import AgentName, Array, Floats
from ldpnet.errors import SettingError
from ldpnet.options import MAX_PARAMETERS, Fraction, NonNegative, Options, Positive, PositiveCount
from ldpnet.problems.gradients import Shard
from ldpnet.problems.models import Mean, Model
from ldpnet.problems.partition import Iid, Partition
from ldpnet.problems.records import Absent, Records, RowBounds
from ldpnet.problems.sensor import Sensor
from ldpnet.problems.streams import Stream
from ldpnet.randomness import Key


@dataclass(frozen=True)
class Problem:
    """Each agent's records, within `bounds` and prepared for the model.

    `caveats` name the steps that read the data outside the mechanism, which δ does not cover.
    """

    shards: Sequence[Shard]
    test: Records | None
    bounds: RowBounds
    classes: list[Any] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)

    @property
    def sizes(self) -> list[int | None]:
        return [
            len(s) if isinstance(s, Records) else s.size if isinstance(s, Absent) else None
            for s in self.shards
        ]


@dataclass(frozen=True, kw_only=True)
class DataSource(Options):
    """With `records_per_person`, δ covers replacing that many of an agent's records at once."""

    stream: Stream = field(default_factory=Stream)
    records_per_person: PositiveCount = 1

    def load(self, model: Model, agents: list[AgentName], key: Key) -> Problem:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Sensors(DataSource):
    """Endless readings of one quantity, `bound`/2 in every coordinate.

    Each agent is off by its own bias of at most `spread`; the biases cancel over the network.
    Readings add uniform noise of half-width `noise`. Both default to `bound`/4.
    """

    dimension: Annotated[int, Ge(1), Le(MAX_PARAMETERS)] = 2
    bound: Positive = 2.0
    spread: NonNegative | None = None
    noise: NonNegative | None = None

    def load(self, model: Model, agents: list[AgentName], key: Key) -> Problem:
        if not isinstance(model, Mean):
            raise SettingError("model.kind", "`sensors` has no labels, so its model is `mean`")
        spread, noise = (self.bound / 4 if value is None else value for value in (self.spread, self.noise))
        if spread + noise > self.bound / 2:
            raise SettingError("data", f"`spread` + `noise` must not exceed `bound`/2 = {self.bound / 2:g}")
        bounds = RowBounds(self.dimension, box=self.bound)
        turns = np.arange(len(agents))[:, None] / len(agents) + np.arange(self.dimension) / 4
        centres = self.bound / 2 + spread * np.cos(2 * np.pi * turns)
        return Problem([Sensor(centre, noise) for centre in centres], None, bounds)


@dataclass(frozen=True, kw_only=True)
class BoundedSource(DataSource):
    """Rows that are forced inside [-`bound`, `bound`] and under the norms `row_l1` and `row_l2`."""

    bound: Positive | None = None
    row_l1: Positive | None = None
    row_l2: Positive | None = None

    def bounds(self, features: int) -> RowBounds:
        return RowBounds(features, self.row_l1 or math.inf, self.row_l2 or math.inf, self.bound or math.inf)

    def assemble(
        self, model: Model, shards: list[Records], test: Records | None, classes: list[Any]
    ) -> Problem:
        bounds = self.bounds(shards[0].features.shape[1])

        def ready(records: Records) -> Records:
            features = np.ascontiguousarray(model.prepare(bounds.enforce(records.features)))
            return Records(features, records.labels)

        return Problem([ready(shard) for shard in shards], ready(test) if test else None, bounds, classes)


@dataclass(frozen=True, kw_only=True)
class Table(BoundedSource):
    """One table, split into test rows and one shard per agent."""

    test_fraction: Fraction = 0.2
    partition: Partition = field(default_factory=Iid)

    def read(self) -> tuple[Floats, Array]:
        raise NotImplementedError

    def rescale(self, features: Floats, training: Floats) -> tuple[Floats, list[str]]:
        """The features after any scaling that is fitted on the training rows, with its caveats."""
        return features, []

    def load(self, model: Model, agents: list[AgentName], key: Key) -> Problem:
        features, labels = self.read()
        classes, numbers = np.unique(labels, return_inverse=True)
        rng = key.generator(0, "split")
        order = rng.permutation(len(features))
        test, train = np.split(order, [round(self.test_fraction * len(order))])
        if len(train) < len(agents):
            raise SettingError("data", f"{len(train)} training rows are too few for {len(agents)} agents")
        features, caveats = self.rescale(features, features[train])
        records = Records(features, numbers)
        shards = [records[train[rows]] for rows in self.partition.deal(numbers[train], len(agents), rng)]
        return replace(self.assemble(model, shards, records[test], classes.tolist()), caveats=caveats)


@dataclass(frozen=True, kw_only=True)
class Mushroom(Table):
    """UCI Mushroom (donor J. Schlimmer, CC BY 4.0): 22 categorical columns as 117 indicators."""

    bound: Positive | None = 1.0
    row_l1: Positive | None = 22.0

    def read(self) -> tuple[Floats, Array]:
        from ldpnet.problems.downloads import fetch

        path = fetch(
            "mushroom/agaricus-lepiota.data",
            "https://archive.ics.uci.edu/ml/machine-learning-databases/mushroom/agaricus-lepiota.data",
            "e65d082030501a3ebcbcd7c9f7c71aa9d28fdfff463bf4cf4716a3fe13ac360e",
        )
        cells = np.loadtxt(path, dtype="U1", delimiter=",")
        indicators = [column[:, None] == np.unique(column) for column in cells.T[1:]]
        return np.hstack(indicators).astype(float), cells[:, 0]

    def rescale(self, features: Floats, training: Floats) -> tuple[Floats, list[str]]:
        return features, ["The list of categories comes from the whole published table and counts as public."]


@dataclass(frozen=True, kw_only=True)
class Digits(Table):
    """scikit-learn's 8 × 8 digits, divided by their fixed maximum of 16."""

    bound: Positive | None = 1.0

    def read(self) -> tuple[Floats, Array]:
        from sklearn.datasets import load_digits

        features, labels = load_digits(return_X_y=True)
        return features / 16, labels


@dataclass(frozen=True, kw_only=True)
class BreastCancer(Table):
    """scikit-learn's Wisconsin diagnostic data, standardized."""

    bound: Positive | None = 4.0
    row_l2: Positive | None = 8.0

    def read(self) -> tuple[Floats, Array]:
        from sklearn.datasets import load_breast_cancer

        features, labels = load_breast_cancer(return_X_y=True)
        return features, labels

    def rescale(self, features: Floats, training: Floats) -> tuple[Floats, list[str]]:
        scaled = (features - training.mean(axis=0)) / training.std(axis=0)
        return scaled, ["Scaling read the training rows' means and deviations; δ does not cover that."]


DATASETS: dict[str, type[DataSource]] = {
    "sensors": Sensors,
    "mushroom": Mushroom,
    "digits": Digits,
    "breast_cancer": BreastCancer,
}
