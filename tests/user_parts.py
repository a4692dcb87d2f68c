"""Parts as a user would write them. A config names one as `kind(Part)`."""

from dataclasses import dataclass

import numpy as np

from ldpnet.extend import (
    Algorithm,
    FisherBound,
    GossipDynamics,
    Metric,
    Quantizer,
    Tracking,
    TrackingDynamics,
    VariationBound,
)


def kind(part, **options):
    return {"kind": f"{__file__}:{part.__name__}", **options}


@dataclass(frozen=True, kw_only=True)
class TwoUniforms(Quantizer):
    """The law of `smooth`, whose information is at most 6."""

    information: float = 6.0

    uniforms = 2

    @property
    def proof(self):
        return FisherBound(self.information)

    def dither(self, uniform):
        return uniform[0] + uniform[1] - 0.5


@dataclass(frozen=True, kw_only=True)
class Damped(Quantizer):
    """Its slope is 1/`randomness`, so the claim holds only if that is 1."""

    randomness: float = 1.0

    proof = VariationBound(slope=1)

    def quantize(self, scaled, dither):
        return np.floor(scaled + 0.5 + self.randomness * (dither - 0.5))


@dataclass(frozen=True, kw_only=True)
class Gossip(Algorithm):
    """The claim holds only without a `boost`. In round `strays_at` it doubles its gain, and says so."""

    boost: float = 1.0
    strays_at: int | None = None
    fails_at: int | None = None

    needs = "balanced"
    bears_stale = True
    dynamics = GossipDynamics(at_broadcast=True)

    def update(self, state, position, inputs):
        if inputs.round == self.fails_at and state["theta"].shape[-1] > 1:  # Planning tries one coordinate.
            raise ValueError("a slip")
        theta, gain = state["theta"], inputs.gain * (2 if inputs.round == self.strays_at else 1)
        descent = self.boost * inputs.step * inputs.gradient(inputs.sent("theta"))
        return {"theta": theta + gain * (inputs.mixed["theta"] - position.r * theta) - descent}, gain


@dataclass(frozen=True, kw_only=True)
class Tracker(Tracking):
    """The claim holds only without a `boost`."""

    boost: float = 1.0

    @property
    def dynamics(self):
        return TrackingDynamics(at_broadcast=self.at_broadcast, exact=True)

    def descent(self, theta, inputs):
        return self.boost * super().descent(theta, inputs)


@dataclass(frozen=True, kw_only=True)
class FirstCoordinate(Metric):
    times: float = 1.0

    def measure(self, moment):
        return self.times * moment.theta[:, 0]


@dataclass(frozen=True, kw_only=True)
class Broken(Metric):
    def measure(self, moment):
        raise ZeroDivisionError("no figure today")
