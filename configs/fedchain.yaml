# FedChain on moderately skewed digits. `ldpnet compare` sets it beside each of its phases alone.
seed: 7
rounds: 500
topology: {kind: star, agents: 5}
data:
  name: digits
  partition: {kind: dirichlet, alpha: 1}
model: {kind: softmax, l2: 0.003}
algorithm: {kind: fedchain, local_steps: 20, switch: 15, step: 1.5, local_step: 1.0}
mechanism: none
monitor: {every: 1, target_gap: 1e-4}
compare:
  seeds: 5
  variants:
    FedChain: {}
    local updates alone:
      algorithm: {kind: fedavg, local_steps: 20, step: 1.0}
    global steps alone:
      algorithm: {kind: fedavg, step: 1.5}
