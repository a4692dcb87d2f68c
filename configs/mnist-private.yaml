# DP-SGD on the graph: a CNN on MNIST with every agent at (ε = 2, δ = 1e-5). Needs ldpnet[torch].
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
  target_epsilon: 2
  epsilon_delta: 1e-5
  # As DP-SGD papers state ε. Under `replace`, the same ε takes about twice the noise.
  adjacency: add_remove
