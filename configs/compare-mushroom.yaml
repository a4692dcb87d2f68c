# The privacy-utility frontier of nine methods on label-skewed Mushroom: run it with `ldpnet compare`.
seed: 0
rounds: 100
wire: packed
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: mushroom
  partition: {kind: by_label, pieces: 1}
model: {kind: logistic, l2: 0.001, clip: 0.7}
algorithm: {step: 1.0}
mechanism: {kind: gaussian, grid: 0.02, target_delta: 0.1}
compare:
  seeds: 10
  deltas: [0.02, 0.05, 0.1, 0.2, 0.5]
  trials: 6
  tune:
    algorithm.step.initial: [0.1, 0.25, 0.5, 1, 2, 4]
  variants:
    the paper's method:
      algorithm: {step: {decay: 0.7}, eigenvector: online}
      mechanism: {kind: rounding, grid: {decay: 0.6}}
      model.clip_norm: 1
      tune: {algorithm.step.initial: [0.01, 0.05, 0.2], rounds: [10, 50]}
    static rounding:
      algorithm.gradient_at: broadcast
      mechanism: static
      model.clip_norm: 1
      tune: {algorithm.step.initial: [0.1, 0.5, 2], rounds: [10, 50]}
    Laplace on messages:
      algorithm.gradient_at: broadcast
      mechanism: laplace
      model.clip_norm: 1
      tune: {algorithm.step.initial: [0.1, 0.5, 2], rounds: [10, 50]}
    smooth:
      algorithm.gradient_at: broadcast
      mechanism: {kind: smooth, grid: {decay: 0}}
    smooth, order 32:
      algorithm.gradient_at: broadcast
      mechanism: {kind: smooth, order: 32, grid: {decay: 0}}
    Gaussian on messages:
      algorithm.gradient_at: broadcast
      mechanism: {kind: gaussian, protect: messages}
    Gaussian on gradients: {}
    push-sum, Gaussian:
      algorithm.kind: push_sum
    push-sum, Hybrid:
      algorithm.kind: push_sum
      mechanism: {kind: hybrid, limit: 0.15, grid: 0.02}
      tune: {algorithm.step.initial: [0.02, 0.1, 0.5], rounds: [10, 50]}
