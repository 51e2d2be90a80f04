seed: 0
task:
  name: reacher
  senses:
  - camera
  camera:
    name: null
    position: null
    look_at:
    - 0.0
    - 0.0
    - 0.0
    up:
    - 0.0
    - 0.0
    - 1.0
    fovy: 45.0
    size: 8
    samples: 1
    depth: null
    target_radius: 0.05
  action_repeat: 4
  episode_steps: 4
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
  name: sac_ae
  learning_rate: 0.001
  decay_updates: null
  final_rate: 0.1
  max_gradient_norm: 1000000.0
  critic_learning_rate: 0.001
  momentum: 0.9
  critic_momentum: 0.9
  critic_input: obs
  critic_layers:
  - 4
  twin: min
  discount: 0.9
  trace: 0.95
  target_rate: 0.01
  noise_correlation: 0.7
  replay_size: 64
  sample: windows
  window: 1
  burn_in: 0
  batch: 8
  updates: 2
  actor_period: 2
  critic_head_start: null
  warmup_steps: 32
  temperature: 0.1
  tune_temperature: true
  temperature_learning_rate: 0.001
  temperature_momentum: 0.5
  target_entropy: 0.0
  log_std_range:
  - -10.0
  - 2.0
  encoder: pixels
  decoder: pixels
  frames: 2
  convolutions: 1
  channels: 2
  latent: 4
  layers:
  - 4
  recurrent: false
  shift: 0
  latent_penalty: 1.0e-06
  decoder_decay: 1.0e-07
  kl_weight: 0.0
  latent_dynamics: false
  block_reward_gradients: false
  encoder_learning_rate: 0.001
  decoder_learning_rate: 0.001
  encoder_target_rate: 0.05
  target_period: 2
  decoder_period: 1
  warmup_updates: 2
train:
  num_envs: 8
  max_steps: 160
  extend_to: null
  max_seconds: null
  log_every: 2500
  evaluate_every: 160
  save_every: 25000
  devices: null
  force: false
