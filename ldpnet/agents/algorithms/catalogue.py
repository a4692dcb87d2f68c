"""The built-in algorithms, by the names that configs use."""

from ldpnet.agents.algorithms import (
    alone,
    choco,
    fedavg,
    gossip,
    phases,
    push_pull,
    push_sum,
    robust,
    tracking,
)
from ldpnet.agents.algorithms.base import Algorithm

ALGORITHMS: dict[str, type[Algorithm]] = {
    "tracking": tracking.Tracking,
    "push_pull": push_pull.PushPull,
    "push_sum": push_sum.PushSum,
    "dsgd": gossip.DecentralizedSgd,
    "weakening": gossip.Weakening,
    "choco": choco.Choco,
    "fedavg": fedavg.FedAvg,
    "alone": alone.Alone,
    "rsa": robust.Rsa,
    "rsa_decentralized": robust.DecentralizedRsa,
    "robust_sgd": robust.RobustSgd,
    "phases": phases.AnyPhases,
    "fedchain": phases.FedChain,
}
