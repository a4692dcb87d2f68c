# RSA on MNIST with 8 of 20 workers hostile. `ldpnet compare` sets it beside averaging and robust rules.
seed: 7
rounds: 1000
trace: none
topology: {kind: star, agents: 21}
data:
  name: mnist
  stream: {mode: resample, per_round: 32}
model: {kind: softmax, l2: 0.0001}
algorithm:
  kind: rsa
  penalty: 0.01
  step: {initial: 0.5, decay: 0.5, offset: 10}
  gradient: batch
mechanism: {kind: static, grid: 0.002}
byzantine: {agents: 8, behaviour: same_value}
monitor: {evaluations: 20, gap: false}
compare:
  seeds: 3
  variants:
    "RSA, same value": {}
    "RSA, Gaussian": {byzantine.behaviour: gaussian}
    "mean of models, same value":
      topology: {kind: complete, agents: 21}
      algorithm: {kind: dsgd, step: 0.3, gradient: batch}
    "mean of changes, same value":
      algorithm: {kind: fedavg, step: 0.3, gradient: batch}
    "mean of changes, Gaussian":
      algorithm: {kind: fedavg, step: 0.3, gradient: batch}
      byzantine.behaviour: gaussian
    "median, same value":
      algorithm: {kind: fedavg, step: 0.3, gradient: batch, aggregate: median}
