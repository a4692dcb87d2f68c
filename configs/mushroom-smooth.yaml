# δ = 0.1 on Mushroom with the quantizer as the only randomness.
seed: 7
rounds: 200
wire: packed
topology:
  # Light θ weights keep the rounding of θ out of the models; heavy ψ weights do the mixing instead.
  theta:
    edges: [[0, 1, 0.02], [1, 2, 0.01], [2, 3, 0.01], [3, 4, 0.02], [4, 0, 0.02], [0, 2, 0.01], [0, 3, 0.01]]
  psi:
    edges: [[0, 1, 0.7], [1, 2, 0.7], [2, 3, 0.75], [3, 4, 0.8], [4, 0, 0.8], [0, 2, 0.05], [0, 3, 0.05]]
data: {name: mushroom, test_fraction: 0.2}
model: {kind: logistic, clip: 0.7}
algorithm:
  step: 1.0
  gradient_at: broadcast
mechanism:
  kind: smooth
  grid: {decay: 0}
  psi_scale: 0.7
  target_delta: 0.1
