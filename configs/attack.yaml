# Five agents with one MNIST digit each and no mechanism: run it, then `ldpnet attack`. Needs ldpnet[torch].
seed: 7
rounds: 65
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data: {name: mnist, max_records: 5, test_fraction: 0.002}
model: {kind: lenet}
algorithm: {step: 1e-5}
mechanism: none
