"""The least that a round can cost: `bare` only passes messages, `numpy` adds a minimal quantized update.

Neither has framing, checks, a trace or accounting. It takes AGENTS ROUNDS MODE, and prints rounds a second.
"""

import multiprocessing
import os
import sys
import tempfile
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import zmq

AGENTS, ROUNDS = int(sys.argv[1]), int(sys.argv[2])
EDGES = [*((i, (i + 1) % AGENTS) for i in range(AGENTS)), (0, 2)]


def agent(index: int, folder: str, compute: bool) -> None:
    context = zmq.Context()
    pull = context.socket(zmq.PULL)
    pull.bind(f"ipc://{folder}/{index}")
    pushes = []
    for receiver in (b for a, b in EDGES if a == index):
        pushes.append(context.socket(zmq.PUSH))
        pushes[-1].connect(f"ipc://{folder}/{receiver}")
    senders = sum(b == index for _, b in EDGES)
    rng = np.random.default_rng(index)
    rows, labels, state = rng.random((100, 117)), rng.random(100), np.zeros((2, 117))
    message = bytes(250)
    time.sleep(0.5)
    began = time.perf_counter()
    for _ in range(ROUNDS):
        if compute:
            message = np.floor(state / 0.1 + rng.random((2, 117))).astype(np.int8).tobytes()
        for push in pushes:
            push.send(message)
        received = [pull.recv() for _ in range(senders)]
        if compute:
            mixed = sum(np.frombuffer(data, np.int8).reshape(2, 117) * (0.05 / senders) for data in received)
            gradient = (1 / (1 + np.exp(-(rows @ state[0]))) - labels) @ rows
            change = mixed[1] - 0.5 * state[1] + 1e-5 * gradient
            state[1] += change
            state[0] = 0.5 * state[0] + mixed[0] - change
    if index == 0:
        print(ROUNDS / (time.perf_counter() - began))
    time.sleep(0.3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        agents = [
            multiprocessing.Process(target=agent, args=(i, scratch, sys.argv[3] == "numpy"))
            for i in range(AGENTS)
        ]
        for process in agents:
            process.start()
        for process in agents:
            process.join()
