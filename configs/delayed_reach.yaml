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
  decay_updates: 1500
train:
  max_steps: 800_000
accelerator:
  train:
    max_steps: 100_000_000
