# Learned per-layer grids for the CNN. `ldpnet compare` sets them beside uniform ones. Needs ldpnet[torch].
seed: 7
rounds: 400
wire: packed
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: mnist
  public_fraction: 0.03
  split_seed: 7
  stream: {mode: resample, per_round: 16}
model: {kind: cnn}
algorithm: {step: 0.1, gradient: batch}
mechanism:
  kind: static
  precision: {bits: 4}
monitor: {evaluations: 2}
compare:
  seeds: 2
  variants:
    "learned, 3 bits": {mechanism.precision.bits: 3}
    "learned, 4 bits": {}
    "learned, 5 bits": {mechanism.precision.bits: 5}
    "uniform, 0.04": {mechanism: {kind: static, grid: 0.04}}
    "uniform, 0.02": {mechanism: {kind: static, grid: 0.02}}
    "uniform, 0.01": {mechanism: {kind: static, grid: 0.01}}
