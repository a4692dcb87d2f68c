"""What a Byzantine agent sends in place of its own values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ldpnet.arrays import Floats
from ldpnet.randomness import Key

Behaviour = Literal["same_value", "sign_flip", "gaussian", "duplicate", "garbage"]
SCALES = {"same_value": 100.0, "sign_flip": 4.0, "gaussian": 1e4}
# Where some agents are hostile, a value beyond this is dropped, so that none can overflow an honest one.
LARGEST_PAYLOAD = 1e9


@dataclass(frozen=True)
class Hostility:
    behaviour: Behaviour
    scale: float

    def forge(self, honest: Floats, key: Key, agent: int, channel: str, tick: int) -> Floats:
        """`duplicate` works on another agent's data, and `garbage` on the frame, so they change nothing
        here."""
        if self.behaviour == "gaussian":
            return self.scale * key.generator(agent, f"forged {channel}", tick).standard_normal(honest.shape)
        if self.behaviour == "same_value":
            return np.full_like(honest, self.scale)
        return -self.scale * honest if self.behaviour == "sign_flip" else honest


def garbage(width: int, tick: int) -> Floats:
    """In turn NaN, infinite, huge, and of the wrong length."""
    return np.full(width + (tick % 4 == 3), (np.nan, np.inf, 1e300, 0.0)[tick % 4])
