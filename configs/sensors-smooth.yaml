# Five sensors under the smooth quantizer, where the bound is close to the truth: try `ldpnet audit`.
seed: 7
rounds: 100
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: sensors
  stream: {per_round: 100}
model: {kind: mean}
algorithm:
  step: {initial: 0.2, decay: 0.7}
  eigenvector: exact
  gradient_at: broadcast
mechanism:
  kind: smooth
  order: 3
  grid: {initial: 0.182, decay: 0.6}
