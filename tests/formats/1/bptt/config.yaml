seed: 0
model:
  path: builtin:primate_arm
  contacts: true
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
  - 2.0
  - 3.0
  test_hz:
  - 2.5
task:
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
    of: []
    minus: []
    delay: null
    noise: null
  - name: muscle_velocity
    of: []
    minus: []
    delay: null
    noise: null
  - name: difference
    of: []
    minus: []
    delay: null
    noise: null
  - name: condition
    of: []
    minus: []
    delay: null
    noise: null
  condition_scalar: duration
  delay: 0.0
  sensory_noise: 0.0
  motor_noise: 0.0
  reward: kernels
  reward_widths:
  - 0.02
  - 0.004
  effort_cost: 0.3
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
  cell: rnn
  units: 8
  recurrent_gain: 0.5
  start_from: null
  initial_command: 0.2
penalties:
  dynamics: 0.0003
  rates: 0.001
  weights: 3.0e-05
  neural: 0.0
learner:
  learning_rate: 0.003
  decay_updates: 780
  final_rate: 0.1
  max_gradient_norm: 1.0
  name: bptt
  window: 10
train:
  num_envs: 8
  max_steps: 320
  max_seconds: null
  log_every: 160
  evaluate_every: 320
  save_every: 320
  devices: null
