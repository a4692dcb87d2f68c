"""The built-in algorithms and mechanisms, by the names that configs use."""

from ldpnet.agents import compressors, local, mechanisms, noise, phases, rivals, robust
from ldpnet.agents.algorithm import Algorithm
from ldpnet.agents.tracking import Tracking

ALGORITHMS: dict[str, type[Algorithm]] = {
    "tracking": Tracking,
    "push_pull": rivals.PushPull,
    "push_sum": rivals.PushSum,
    "dsgd": rivals.DecentralizedSgd,
    "weakening": rivals.Weakening,
    "choco": rivals.Choco,
    "fedavg": rivals.FedAvg,
    "alone": rivals.Alone,
    "rsa": robust.Rsa,
    "rsa_decentralized": robust.DecentralizedRsa,
    "robust_sgd": robust.RobustSgd,
    "phases": phases.AnyPhases,
    "fedchain": phases.FedChain,
}

MECHANISMS: dict[str, type[mechanisms.Mechanism]] = {
    "none": mechanisms.NoMechanism,
    "rounding": mechanisms.Rounding,
    "smooth": mechanisms.Smooth,
    "static": mechanisms.Static,
    "ternary": mechanisms.Ternary,
    "gaussian": noise.Gaussian,
    "gaussian_messages": noise.GaussianMessages,
    "laplace": noise.Laplace,
    "piecewise": local.Piecewise,
    "hybrid": local.Hybrid,
    "duchi": local.Duchi,
    "scdf": local.Scdf,
    "staircase": local.Staircase,
    "qsgd": compressors.Qsgd,
    "top_k": compressors.TopK,
    "rand_k": compressors.RandK,
}
