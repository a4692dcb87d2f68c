# A grid that shrinks beside one that does not, on five sensors: run it with `ldpnet compare`.
seed: 0
rounds: 10000
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: sensors
  stream: {per_round: 3000}
model: {kind: mean}
algorithm:
  step: {initial: 0.5, decay: 0.9}
  eigenvector: online
compare:
  seeds: 5
  variants:
    dynamic grid:
      mechanism: {kind: rounding, grid: {initial: 1.5, decay: 0.7}}
    static grid, same steps:
      mechanism: {kind: static, grid: 0.2}
    static grid, constant step:
      algorithm.step: 0.05
      mechanism: {kind: static, grid: 0.2}
