"""kNN-Per (Marfoq et al., arXiv 2111.09360): the shared model, mixed with a vote of an agent's own
records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldpnet.arrays import Floats, Ints
from ldpnet.errors import SettingError
from ldpnet.models.base import Model
from ldpnet.options import Options, Positive, PositiveCount, Probability
from ldpnet.randomness import Key
from ldpnet.records import Records

MIXES = np.linspace(0, 1, 101)
DISTANCES_AT_ONCE = 4_000_000


def vote(keys: Floats, labels: Ints, queries: Floats, classes: int, k: int, scale: float) -> Floats:
    """Each class's share of the k nearest keys, which weigh exp(-d²/(p·`scale`)) at distance d in p
    dimensions."""
    k, lengths, shares = min(k, len(keys)), np.square(keys).sum(axis=1), []
    for part in np.array_split(queries, min(len(queries), 1 + len(queries) * len(keys) // DISTANCES_AT_ONCE)):
        squares = lengths - 2 * part @ keys.T  # Less the query's own length, which cancels.
        nearest = np.argpartition(squares, k - 1, axis=1)[:, :k]
        squares = np.take_along_axis(squares, nearest, axis=1)
        weights = np.exp((squares.min(axis=1, keepdims=True) - squares) / (keys.shape[1] * scale))
        totals = np.einsum("qk,qkc->qc", weights, np.eye(classes)[labels[nearest]])
        shares.append(totals / totals.sum(axis=1, keepdims=True))
    return np.vstack(shares)


@dataclass(frozen=True, kw_only=True)
class Personalize(Options):
    """After training, each agent mixes the model with a vote of its `k` nearest records, of at most
    `capacity`.

    It sets two shares of its records aside, and trains on neither: one to choose the mix, and one to test on.
    """

    k: PositiveCount = 10
    scale: Positive = 1.0
    capacity: PositiveCount = 20_000
    validation_fraction: Probability = 0.1
    test_fraction: Probability = 0.1

    def set_aside(
        self, held: Sequence[object], model: Model, key: Key
    ) -> tuple[list[Records], list["Personal"]]:
        """What is left of each shard to train on, and what is set aside."""
        shards, personal = [], []
        for agent, shard in enumerate(held):
            if not isinstance(shard, Records) or model.task != "classification":
                raise SettingError(
                    "personalize", "needs a classifier, and records that are there from the start"
                )
            cuts = np.cumsum(
                [
                    max(1, round(share * len(shard)))
                    for share in (self.validation_fraction, self.test_fraction)
                ]
            )
            if cuts[-1] >= len(shard):
                raise SettingError(
                    "personalize", f"an agent with {len(shard)} records would have none left to train on"
                )
            validation, test, rest = np.split(key.generator(agent, "personal").permutation(len(shard)), cuts)
            shards.append(shard[np.sort(rest)])
            personal.append(
                Personal(self, shard[validation], shard[test], np.argsort(np.argsort(rest))[: self.capacity])
            )
        return shards, personal


@dataclass(frozen=True, eq=False)
class Personal:
    """One agent's records that are set aside. `stored` are the rows of its shard that vote."""

    options: Personalize
    validation: Records
    test: Records
    stored: Ints

    def opinions(
        self, model: Model, theta: Floats, shard: Records, features: Floats
    ) -> tuple[Floats, Floats]:
        """The class probabilities by the shared model, and by the vote."""
        if (shared := model.probabilities(theta[None], features)) is None:
            raise SettingError("personalize", "needs a model that has `probabilities`")
        store = shard[self.stored]
        keys, queries = (model.embed(theta, rows) for rows in (store.features, features))
        return shared[0], vote(
            keys, store.labels, queries, shared.shape[-1], self.options.k, self.options.scale
        )

    def assess(self, model: Model, theta: Floats, shard: Records) -> dict[str, float]:
        both = Records.join([self.validation, self.test])
        shared, voted = self.opinions(model, theta, shard, both.features)
        right = np.array([(mix * voted + (1 - mix) * shared).argmax(axis=1) == both.labels for mix in MIXES])
        scores = right[:, : len(self.validation)].sum(axis=1)
        ties = np.flatnonzero(scores == scores.max())
        best, on_test = ties[len(ties) // 2], right[:, len(self.validation) :].mean(axis=1)
        return {
            "own_accuracy": float(on_test[0]),
            "personal_accuracy": float(on_test[best]),
            "personal_mix": float(MIXES[best]),
        }
