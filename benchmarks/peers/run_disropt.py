"""DISROPT's directed gradient tracking with a plain NumPy gradient. Under mpiexec it takes ROUNDS."""

import sys
import time
from types import SimpleNamespace

import numpy as np
from disropt.agents import Agent
from disropt.algorithms import DirectedGradientTracking
from mpi4py import MPI

world, rounds = MPI.COMM_WORLD, int(sys.argv[1])
edges = [*((i, (i + 1) % world.size) for i in range(world.size)), (0, 2)]
senders, receivers = [a for a, b in edges if b == world.rank], [b for a, b in edges if a == world.rank]
rng = np.random.default_rng(world.rank)
rows, labels = (rng.random((100, 117)) < 22 / 117).astype(float), rng.integers(2, size=(100, 1))


def gradient(theta: np.ndarray) -> np.ndarray:
    return rows.T @ (1 / (1 + np.exp(-(rows @ theta))) - labels) / len(rows) + 0.01 * theta


def shares(neighbours: list[int]) -> list[float]:
    return [(i in neighbours) / (len(neighbours) + 1) for i in range(world.size)]


agent = Agent(senders, receivers, in_weights=shares(senders), out_weights=shares(receivers))
agent.problem = SimpleNamespace(objective_function=SimpleNamespace(subgradient=gradient))
algorithm = DirectedGradientTracking(agent, np.zeros((117, 1)))
world.Barrier()
began = time.perf_counter()
algorithm.run(rounds, stepsize=1e-3)
if world.rank == 0:
    print(rounds / (time.perf_counter() - began))
