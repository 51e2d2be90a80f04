# The built-in arm sees a goal, waits for a go cue, and reaches, while it is pushed at random.
data:
  source: centre_out
  dwell: 0.4
  train_degrees: [0, 30, 60, 90, 120, 150, 180, 210, 240, 270, 300, 330]
  test_degrees: [45, 200]
task:
  loop: false
  wait: [0.2, 0.8]
  push_chance: 0.5
  error_bound: 0.08
  delay: 0.07  # vision
  senses:
    - {name: muscle_length, delay: 0.02}
    - {name: muscle_velocity, delay: 0.02}
    - position
    - goal
    - go
penalties:
  rates: 3e-4
learner:
  name: bptt
  learning_rate: 5e-4
  decay_updates: 1000
  final_rate: 0.03
train:
  num_envs: 16
  max_steps: 1_024_000
  evaluate_every: 50_000
accelerator:
  train:
    num_envs: 1024
    max_steps: 65_536_000
    evaluate_every: 3_200_000
