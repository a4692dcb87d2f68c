"""What can be said about a run before it starts."""

from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ldpnet.accounting.assessment import assess, likeness
from ldpnet.agents.local import LocalMechanism
from ldpnet.agents.mechanisms import Encoder, Rounding
from ldpnet.agents.noise import STEPS_PER_SCALE, Gaussian, MessageNoise
from ldpnet.agents.plan import Plan
from ldpnet.agents.tracking import Tracking
from ldpnet.config.schema import Config
from ldpnet.config.validate import to_plain
from ldpnet.planning.setup import Setup
from ldpnet.planning.targets import mechanism_option
from ldpnet.schedules import Tabulated
from ldpnet.store.folder import FORMAT
from ldpnet.transport.outbox import audiences
from ldpnet.transport.records import record
from ldpnet.transport.wire import encode, pack_part

SIZE_SAMPLES = 16
SIZED_AGENTS = 32


def forecast(setup: Setup) -> dict[str, Any]:
    network, config, problem = setup.network, setup.config, setup.problem
    return {
        "format": FORMAT,
        **describe_method(config),
        "rounds": config.rounds,
        "parameters": len(setup.plans[0].start),
        "edges": {"theta": network.theta.nnz, "psi": network.psi.nnz},
        "roots": [network.names[index] for index in network.roots],
        "spectral_gap": network.spectral_gap(),
        "step": setup.plans[0].step.initial,
        "largest_gain": max(
            p.gain.table.max().item() if isinstance(p.gain, Tabulated) else p.gain.initial
            for p in setup.plans
        ),
        "trace_bytes": 0 if config.trace == "none" else _trace_bytes(setup.plans),
        "warnings": setup.warnings,
        "caveats": [caveat.text for caveat in problem.caveats],
        "graph_notes": network.notes,
        "data": {
            "training_rows": sum(size or 0 for size in problem.sizes),
            "test_rows": len(problem.test or ()),
            "features": problem.bounds.features,
            "classes": problem.classes,
            "notes": problem.notes,
        },
        "agents": list(_agents(setup)),
    }


def _agents(setup: Setup) -> Iterator[dict[str, Any]]:
    assessed: dict[Hashable, dict[str, Any]] = {}
    for plan, terms, budget in zip(setup.plans, setup.terms, mechanism_option(setup, "budget"), strict=True):
        alike = likeness(plan, terms), budget
        assessed[alike] = assessed.get(alike) or assess(plan, terms, budget, setup.tallies.get(plan.index))
        yield {
            "id": plan.name,
            "hostile": plan.hostility is not None,
            "in_degree": {graph: len(links.senders) for graph, links in plan.links.items()},
            "out_degree": {graph: len(links.receivers) for graph, links in plan.links.items()},
            "records": plan.arrivals.size,
            "gain": plan.gain.values(plan.rounds - 1, plan.rounds).item(),
            "grid": plan.grid.initial if plan.grid else None,
            "noise": _noise(plan),
            "epsilon_per_use": 1 / plan.noise.initial
            if plan.noise and isinstance(plan.mechanism, LocalMechanism)
            else None,
            **assessed[alike],
        }


def _noise(plan: Plan) -> float | None:
    if plan.grid and isinstance(plan.mechanism, MessageNoise):
        return plan.grid.initial * STEPS_PER_SCALE
    return plan.noise.initial if plan.noise and isinstance(plan.mechanism, Gaussian) else None


def describe_method(config: Config) -> dict[str, Any]:
    """What δ is about. Only the unchanged method is named as the paper's."""
    algorithm = config.algorithm
    papers = (
        type(config.mechanism) is Rounding
        and type(algorithm) is Tracking
        and (
            (algorithm.gradient, algorithm.gradient_at, algorithm.eigenvector) == ("history", "own", "online")
        )
    )
    plain = to_plain(config.algorithm), to_plain(config.mechanism)
    point = ", gradient at the broadcast" if algorithm.at_broadcast else ""
    return {
        "method": "the paper's method"
        if papers
        else f"{plain[0]['kind']}, mechanism {plain[1]['kind']}{point}",
        "records_per_person": config.data.records_per_person,
        "epsilon_adjacency": getattr(config.mechanism, "adjacency", None),
    }


def _trace_bytes(plans: list[Plan]) -> int:
    """An estimate from sample frames. It takes θ and ψ to reach about 1 in size."""
    sample = plans[:: max(1, len(plans) // SIZED_AGENTS)]
    return round(sum(_agent_trace_bytes(plan) for plan in sample) * len(plans) / len(sample))


def _agent_trace_bytes(plan: Plan) -> float:
    header_bytes = 600
    breaks = [channel.rounds for channel in plan.channels if channel.rounds and channel.rounds < plan.rounds]
    edges = np.unique([*np.linspace(0, plan.rounds, SIZE_SAMPLES + 1).astype(int), *breaks]).tolist()
    total = 0.0
    for start, stop in pairwise(edges):
        t = (start + stop) // 2
        parts = []
        for number, channel in enumerate(plan.channels):
            if channel.is_open(t, channel.exchange) and channel.senders != (
                "leaves" if plan.index == plan.hub else "hub"
            ):
                quantized = channel.private and isinstance(plan.mechanism, Encoder)
                grid = plan.grids(channel, t, t + 1).item() if quantized else None
                parts.append(pack_part(number, grid, np.full(channel.width, min(1 / (grid or 1), 2.0**40))))
        frames = [encode(plan.index, t, [p for p in parts if p[0] in a.channels]) for a in audiences(plan)]
        total += (stop - start) * len(record((t, frames)))
    return header_bytes + total
