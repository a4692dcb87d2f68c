# DP-SGD on the graph: a CNN on MNIST with every agent at (ε = 2.67, δ = 1e-5). Needs ldpnet[torch].
seed: 7
rounds: 200
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: mnist
  stream: {mode: poisson, rate: 0.025}
model: {kind: cnn, clip: 1}
algorithm:
  step: 1.0
  gradient: batch
mechanism:
  kind: gaussian
  grid: 0.002
  # For replacing a record. For adding or removing one, as DP-SGD papers state it, this is ε = 1.74.
  target_epsilon: 2.67
  epsilon_delta: 1e-5
