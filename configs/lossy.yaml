# Mushroom over links that lose 30 % of all frames and deliver the rest up to 5 rounds late.
seed: 7
rounds: 5000
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: mushroom
  stream: {mode: resample, per_round: 1}
model: {kind: logistic, l2: 0.01}
algorithm:
  step: {initial: 0.2, decay: 0.7, offset: 300}
mechanism:
  kind: rounding
  grid: {initial: 0.2, decay: 0.6}
faults: {loss: 0.3, jitter: 5}
