# A small CNN on MNIST under the paper's quantizer: accurate, with no privacy guarantee. Needs ldpnet[torch].
seed: 7
rounds: 3000
wire: packed
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: mnist
  stream: {mode: resample, per_round: 32}
model: {kind: cnn}
algorithm:
  step: {initial: 0.2, decay: 0.7, offset: 1000}
  gradient: batch
mechanism:
  kind: rounding
  grid: {initial: 0.01, decay: 0.6, offset: 1000}
