# The paper's method on UCI Mushroom: an accurate model, but no privacy guarantee.
seed: 7
rounds: 10000
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: mushroom
  test_fraction: 0.2
  partition: iid
  stream: {mode: resample, per_round: 1}
model: {kind: logistic, l2: 0.01}
algorithm:
  kind: tracking
  step: {initial: 1.0, decay: 0.7}
  eigenvector: online
mechanism:
  kind: rounding
  grid: {initial: 1.0, decay: 0.6}
