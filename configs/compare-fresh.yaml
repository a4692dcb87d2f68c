# The paper's own setting, with fresh samples in every round, at equal δ: run it with `ldpnet compare`.
seed: 0
rounds: 2000
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: sensors
  stream: {per_round: 100}
model: {kind: mean}
algorithm:
  step: {initial: 0.5, decay: 0.8}
  eigenvector: online
mechanism: {kind: rounding, grid: {decay: 0.7}, target_delta: 0.1}
compare:
  seeds: 10
  deltas: [0.01, 0.03, 0.1, 0.3]
  trials: 16
  tune:
    algorithm.step.initial: [0.25, 0.5]
  variants:
    # It keeps to the paper's range, in which the grid shrinks more slowly than the step.
    the paper's method:
      tune: {mechanism.grid.decay: [0.7, 0.79]}
    rounding, a faster grid:
      tune: {mechanism.grid.decay: [1.1, 1.4]}
    Laplace on messages:
      mechanism: laplace
      tune: {mechanism.noise.decay: [0.79, 1.4]}
    smooth:
      mechanism: {kind: smooth, order: 12}
      tune: {mechanism.grid.decay: [1.1, 1.4]}
    Gaussian on gradients:
      mechanism: {kind: gaussian, grid: 0.0001}
      tune: {mechanism.noise.decay: [0.2, 0.45]}
