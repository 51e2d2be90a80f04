seed: 0
model:
  path: builtin:primate_arm
  contacts: true
  timestep: null
  strength: 1.0
  mass: 1.0
  damping: 1.0
data:
  root: .
  marker: hand
  center:
  - 0.0
  - 0.25
  - 0.0
  axes:
  - - 1.0
    - 0.0
    - 0.0
  - - 0.0
    - 1.0
    - 0.0
  source: cycling
  radius: 0.04
  train_hz:
  - 3.0
  test_hz: []
task:
  name: tracking
  action_repeat: 5
  playback: 1.0
  hold: 0.05
  loop: true
  episode_seconds: 0.2
  random_start: 0.5
  initial_pose: null
  conditions: round_robin
  senses:
  - name: muscle_length
    alias: null
    delay: null
    noise: null
  - name: muscle_velocity
    alias: null
    delay: null
    noise: null
  - name: difference
    alias: null
    delay: null
    noise: null
    of: []
    minus: []
  - name: condition
    alias: null
    delay: null
    noise: null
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
    size: 32
    samples: 4
    depth: null
    target_radius: 0.015
  condition_scalar: duration
  difference_width: 0.01
  preview:
  - 0.02
  - 0.05
  - 0.1
  delay: 0.0
  sensory_noise: 0.0
  motor_noise: 0.0
  reward: kernels
  reward_widths:
  - 0.02
  - 0.004
  effort_cost: 0.3
  rewards: []
  error_bound: 0.04
  wait: null
  cue: 0.1
  reaction: 0.15
  catch: 0.15
  push_at: null
  push_chance: 0.0
  push_force: 1.0
  push_seconds: 0.05
  load:
  - 0.0
  - 0.0
  - 0.0
  curl:
  - 0.0
  - 0.0
  - 0.0
physics:
  backend: auto
controller:
  name: recurrent
  units: 8
  start_from: null
  initial_command: 0.2
  cell: rnn
  recurrent_gain: 0.5
penalties:
  tracking: 1.0
  dynamics: 0.0003
  rates: 0.001
  weights: 3.0e-05
  neural: 0.0
  terms: []
learner:
  name: sac
  learning_rate: 0.0015
  decay_updates: 6000
  final_rate: 0.1
  max_gradient_norm: 1.0
  critic_learning_rate: 0.005
  momentum: 0.9
  critic_momentum: 0.9
  critic_input: state
  critic_layers:
  - 8
  twin: mean
  discount: 0.9
  trace: 0.95
  target_rate: 0.05
  noise_correlation: 0.85
  replay_size: 64
  sample: windows
  window: 3
  burn_in: 0
  batch: 8
  updates: 1
  actor_period: 1
  critic_head_start: null
  warmup_steps: 64
  temperature: 0.001
  tune_temperature: true
  temperature_learning_rate: null
  temperature_momentum: 0.9
  target_entropy: -1.0
  log_std_range:
  - -5.0
  - 0.0
train:
  num_envs: 8
  max_steps: 320
  extend_to: null
  max_seconds: null
  log_every: 160
  evaluate_every: 320
  save_every: 320
  devices: null
  force: false
