"""What can be said about a run before it starts."""

from itertools import pairwise
from typing import Any

import numpy as np

from ldpnet.accounting.tally import predict, predict_per_draw
from ldpnet.agents.mechanisms import Quantizer
from ldpnet.agents.plan import Plan
from ldpnet.config.setup import Setup
from ldpnet.runtime.folder import FORMAT
from ldpnet.transport.records import record
from ldpnet.transport.wire import audiences, encode, pack_part

SIZE_SAMPLES = 16
SIZED_AGENTS = 32


def forecast(setup: Setup) -> dict[str, Any]:
    network, config = setup.network, setup.config
    return {
        "format": FORMAT,
        "rounds": config.rounds,
        "parameters": len(setup.plans[0].start),
        "edges": {"theta": network.theta.nnz, "psi": network.psi.nnz},
        "roots": [network.names[index] for index in network.roots],
        "spectral_gap": network.spectral_gap(),
        "step": config.algorithm.step.initial,
        "largest_gain": float(setup.gains.max()),
        "trace_bytes": 0 if config.trace == "none" else _trace_bytes(setup.plans),
        "warnings": setup.warnings,
        "caveats": setup.caveats,
        "agents": [_agent(setup, plan) for plan in setup.plans],
    }


def _agent(setup: Setup, plan: Plan) -> dict[str, Any]:
    terms = setup.terms[plan.index]
    loss, per_draw = predict(plan, terms, plan.rounds), predict_per_draw(plan, terms, plan.rounds)
    return {
        "id": plan.name,
        "in_degree": {graph: len(links.senders) for graph, links in plan.links.items()},
        "out_degree": {graph: len(links.receivers) for graph, links in plan.links.items()},
        "records": plan.arrivals.size,
        "gain": float(setup.gains[-1, plan.index]),
        "grid": plan.grid.initial if plan.grid else None,
        "delta": loss.delta,
        "delta_bound": loss.bound,
        "delta_reason": loss.reason,
        "delta_per_draw": per_draw.delta if per_draw else None,
        "delta_unlimited": None,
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
            if channel.is_open(t):
                quantized = channel.private and isinstance(plan.mechanism, Quantizer)
                grid = plan.grids(channel, t, t + 1).item() if quantized else None
                parts.append(pack_part(number, grid, np.full(channel.width, min(1 / (grid or 1), 2.0**40))))
        frames = [encode(plan.index, t, [p for p in parts if p[0] in a.channels]) for a in audiences(plan)]
        total += (stop - start) * len(record((t, frames)))
    return header_bytes + total
