# Five agents on a ring with one chord; 117 features and 100 records each; full gradient; trace on.
rounds: 10000
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2]]
data: {name: "rows.py:RandomRows", bound: 1}
model: {kind: logistic, l2: 0.01, intercept: false}
algorithm:
  step: {initial: 0.3, decay: 0.7}
