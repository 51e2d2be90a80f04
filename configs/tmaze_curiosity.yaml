# The biased T-maze, explored by the error of a forward model with Bayesian weights.
task:
  name: tmaze
learner:
  name: bayesian_curiosity
  # An exit ends the bonus. This one ends up worth more than the near exit, and less than the far.
  bonus_weight: 0.016
  bonus_decay: 0.9995
  discount: 0.97 # at 0.9, the far exit is worth hardly more than the near one
  trace: 0.9
  width: 32
  channels: 4
  draws: 1
  layers: [64, 64]
  critic_layers: [64, 64]
  replay_size: 480_000
train:
  widen: true
  num_envs: 24
  max_steps: 1_440_000
  log_every: 72_000
  evaluate_every: 144_000
  save_every: 720_000
