"""A run's update rule on parabolas, which shows what its step, gain and delays do without its noise."""

from typing import TYPE_CHECKING

import numpy as np

from ldpnet.arrays import Floats, Ints
from ldpnet.assumptions import is_built_in
from ldpnet.runtime.diagnosis.case import Case

if TYPE_CHECKING:
    from ldpnet.planning.stability import Parabolas


def trial_of(case: Case) -> "Parabolas | None":
    """None for a rule that is not linear, or is from outside and so must not get a private curvature."""
    # These load the graph library, which the monitor of a sound run is spared.
    from scipy import sparse

    from ldpnet.planning.stability import Parabolas
    from ldpnet.topology.network import Network

    agents, algorithm = case.plan.agents, case.first.algorithm
    if case.curvatures is None or algorithm.hears_each or not is_built_in(algorithm, *algorithm.phases):
        return None
    names = [agent.name for agent in agents]
    theta, psi = (sparse.csr_array(_rows(case, graph), (len(agents),) * 2) for graph in ("theta", "psi"))
    network = Network(names, theta, psi, [], [], [], case.first.hub)
    gains, curvatures = tuple(agent.gain for agent in agents), tuple(case.curvatures.tolist())
    return Parabolas(algorithm, network, gains, case.first.step, curvatures, case.first.rounds)


def _rows(case: Case, graph: str) -> tuple[Floats, Ints, Ints]:
    """A graph's weights, as compressed sparse rows."""
    links = [agent.links[graph] for agent in case.plan.agents]
    weights, senders = np.concatenate([k.weights for k in links]), np.concatenate([k.senders for k in links])
    starts = np.cumsum([0, *(len(own.senders) for own in links)])
    return weights, senders, starts
