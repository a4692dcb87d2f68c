"""decent-bench's ATC-Tracking with stochastic quantization, on the undirected graph. It takes AGENTS
ROUNDS."""

import sys
import time

import networkx as nx
import numpy as np
from decent_array import interoperability as iop
from decent_bench.agents import Agent
from decent_bench.algorithms.p2p import ATC_Tracking
from decent_bench.costs import LogisticRegressionCost
from decent_bench.networks import P2PNetwork
from decent_bench.schemes import StochasticQuantization

agents, rounds = map(int, sys.argv[1:])
iop.set_backend("numpy")
rng = np.random.default_rng(0)


def shard() -> list[tuple[object, object]]:
    rows = (rng.random((100, 117)) < 22 / 117).astype(float)
    return [(iop.from_numpy(row), iop.from_numpy(np.array([float(i % 2)]))) for i, row in enumerate(rows)]


graph = nx.cycle_graph(agents)
graph.add_edge(0, 2)
members = [Agent(LogisticRegressionCost(shard()), state_snapshot_period=rounds) for _ in range(agents)]
network = P2PNetwork(graph, members, message_compression=StochasticQuantization(127))
began = time.perf_counter()
ATC_Tracking(step_size=1e-3).run(network, rounds)
print(rounds / (time.perf_counter() - began))
