"""The gain κ that offsets an unbalanced graph, worked out before a run."""

from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from ldpnet import limits
from ldpnet.arrays import Floats
from ldpnet.errors import SettingError

if TYPE_CHECKING:
    from ldpnet.topology.network import Network

GainKind = Literal["online", "exact", "none"]

MAX_ONLINE_AGENTS = limits.ONLINE_AGENTS.most
MAX_ONLINE_ROUNDS = 2000
SETTLED = 1e-10
HOPELESS_GAIN = 1e100


@lru_cache(maxsize=2)
def gain_table(network: "Network", kind: GainKind) -> Floats:
    """κ by round and agent. The last row holds for all later rounds.

    `online` is κ_t = 1/(m z_t[i]), where z_t = (I + R)^t, until z has settled; `exact` is 1/u_i; `none`
    is 1. Under the first two an agent that is no root of R has κ = 0.
    """
    m = network.size
    if kind == "none":
        return np.ones((1, m))
    u = network.left_eigenvector
    is_root = np.isin(np.arange(m), network.theta_roots)
    if kind == "exact":
        return (is_root / np.maximum(u, 1 / HOPELESS_GAIN))[None]
    if m > MAX_ONLINE_AGENTS:
        raise SettingError(
            "algorithm.eigenvector",
            f"`online` sends {m} extra numbers a message and is limited to {MAX_ONLINE_AGENTS} agents; "
            "use `none`, which has the same optimum",
        )
    z = np.eye(m)
    rows = []
    for _ in range(MAX_ONLINE_ROUNDS):
        rows.append(is_root / np.maximum(m * z.diagonal(), 1e-300))
        if (np.abs(m * z - u)[:, is_root] <= SETTLED * u[is_root]).all() or rows[-1].max() > HOPELESS_GAIN:
            break
        z = network.theta_mixing @ z
    return np.array(rows)
