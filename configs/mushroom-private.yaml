# δ = 0.1 on Mushroom with Gaussian noise on the gradient: the most accurate choice.
seed: 7
rounds: 400
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data: {name: mushroom, test_fraction: 0.2}
model: {kind: logistic, clip: 0.7}
algorithm:
  step: 0.8
mechanism:
  kind: gaussian
  protect: gradient
  grid: 0.02
  target_delta: 0.1
