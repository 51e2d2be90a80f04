# The biased T-maze, explored by the error of a forward model with Bayesian weights.
task:
  name: tmaze
learner:
  name: bayesian_curiosity
  bonus_weight: 0.04
  bonus_decay: 0.9995
  centre_bonus: true # or an exit, which ends the bonus, would cost more than it pays
  discount: 0.99 # so that the far exit outweighs the near one, even after a few bumps
  trace: 0.9
  # The actor sees only this model's memory. With a smaller one it keeps bumping into walls.
  width: 64
  channels: 8
  draws: 1
  model_learning_rate: 0.003
  decay_updates: 3600
  final_rate: 0.3
  layers: [64, 64]
  critic_layers: [64, 64]
  replay_size: 288_000
train:
  widen: true
  num_envs: 8
  max_steps: 864_000
  log_every: 43_200
  evaluate_every: 86_400
  save_every: 432_000
