# OpenSim's gait10dof learns to walk on its own feet, with no force on its pelvis.
# Give data.root=FOLDER; docs/walking.md says what it holds.
model:
  path: subject01.osim
  tendons: rigid
data:
  source: angles
  files: subject01_walk_IK.mot
  loads: subject01_walk_grf.xml
  low_pass: 6
task:
  name: walking
  push_at: torso
controller:
  units: 96
  recurrent_gain: 0.1
  initial_command: 0.1
learner:
  name: bptt
  window: 60
  decay_updates: 700
train:
  widen: true
  num_envs: 64
  max_steps: 2688000
  log_every: 192000
  evaluate_every: 1344000
  save_every: 384000
