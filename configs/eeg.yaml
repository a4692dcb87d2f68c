# EEGNet on imagined left and right fists, one subject per agent. Needs ldpnet[eeg].
seed: 7
rounds: 600
topology:
  edges: [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [0, 2], [0, 3]]
data:
  name: eeg
  task: left_right
  test_run: 3
  windows: 16
  records_per_person: 16  # The windows of one trial.
  stream: {mode: resample, per_round: 8}
model: {kind: eegnet}
algorithm:
  step: {initial: 0.3, decay: 0.7, offset: 400}
  gradient: batch
mechanism:
  kind: rounding
  grid: {initial: 0.01, decay: 0.6, offset: 400}
