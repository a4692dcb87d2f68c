# The paper's method on five sensors: δ levels off while the gap keeps falling.
seed: 7
rounds: 6000
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: sensors
  dimension: 2
  bound: 2
  stream: {per_round: 3000}
model: {kind: mean}
algorithm:
  kind: tracking
  step: {initial: 0.5, decay: 0.9}
  eigenvector: online
mechanism:
  kind: rounding
  grid: {initial: 1.5, decay: 0.7}
