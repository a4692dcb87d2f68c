# kNN-Per on label-skewed MNIST. `ldpnet compare` sets it beside the shared model and training alone.
seed: 7
rounds: 1000
topology: {kind: exponential, agents: 10}
data:
  name: mnist
  max_records: 20000
  partition: {kind: dirichlet, alpha: 0.5}
  stream: {mode: resample, per_round: 32}
model: {kind: softmax, l2: 0.0001}
algorithm:
  step: {initial: 0.3, decay: 0.7, offset: 500}
  gradient: batch
mechanism:
  kind: rounding
  grid: {initial: 0.01, decay: 0.6, offset: 500}
wire: packed
personalize: {k: 10, scale: 0.01}
monitor: {evaluations: 20, gap: false}
compare:
  seeds: 3
  variants: {shared and personal: {}}
