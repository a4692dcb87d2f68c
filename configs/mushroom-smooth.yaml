# δ = 0.1 on Mushroom with the quantizer as the only randomness.
seed: 7
rounds: 500
wire: packed
topology:
  # Light θ weights keep the rounding of θ out of the models; heavy ψ weights do the mixing instead.
  theta:
    edges: [[0, 1, 0.06], [1, 2, 0.03], [2, 3, 0.03], [3, 4, 0.06], [4, 0, 0.06], [0, 2, 0.03], [0, 3, 0.03]]
  psi:
    edges: [[0, 1, 0.7], [1, 2, 0.7], [2, 3, 0.75], [3, 4, 0.8], [4, 0, 0.8], [0, 2, 0.05], [0, 3, 0.05]]
data: {name: mushroom, test_fraction: 0.2}
model: {kind: logistic, clip: 0.7}
algorithm:
  step: 0.5
  gradient_at: broadcast
mechanism:
  kind: smooth
  order: 32
  grid: {decay: 0}
  psi_scale: 0.3
  target_delta: 0.1
