seed: 0
task:
  name: tmaze
  traps: false
  size: 4
  episode_steps: 5
controller:
  name: recurrent
  units: 256
  start_from: null
  initial_command: 0.2
  cell: rnn
  recurrent_gain: 0.5
penalties:
  tracking: 1.0
  dynamics: 0.0
  rates: 0.0
  weights: 0.0
  neural: 0.0
  terms: []
learner:
  name: bayesian_curiosity
  learning_rate: 0.005
  decay_updates: null
  final_rate: 0.1
  max_gradient_norm: 1000000.0
  critic_learning_rate: 0.005
  momentum: 0.9
  critic_momentum: 0.9
  critic_input: obs
  critic_layers:
  - 4
  twin: min
  discount: 0.97
  trace: 0.9
  target_rate: 0.05
  noise_correlation: 0.0
  replay_size: 64
  sample: episodes
  window: 8
  burn_in: 0
  batch: 2
  updates: 1
  actor_period: 2
  critic_head_start: null
  warmup_steps: 0
  temperature: 1.0
  tune_temperature: true
  temperature_learning_rate: 0.01
  temperature_momentum: 0.9
  target_entropy: -1.0
  log_std_range:
  - -20.0
  - 2.0
  bonus: information_gain
  bonus_weight: 0.02
  bonus_decay: 0.999
  kl_weight: 0.001
  model_learning_rate: 0.005
  width: 4
  channels: 1
  layers:
  - 4
  action_prior: normal
  collect: 5
  scope: step
  draws: 1
  look_ahead: 1
train:
  num_envs: 2
  max_steps: 80
  extend_to: null
  max_seconds: null
  log_every: 40
  evaluate_every: 80
  save_every: 240000
  devices: null
  force: false
