# Rajagopal's 80 muscles walk against measured ground forces, while the recording moves the pelvis.
# Give data.root=FOLDER; docs/loads.md says what it holds.
model:
  path: subject_walk_scaled.osim
  # The trunk and the arms have no muscles, so they follow the recording too.
  prescribe: ["pelvis_*", "lumbar_*", "arm_*", "elbow_*", "pro_sup_*"]
  lock: "mtp_*"
  # These four are as in the example of OpenSim's MocoInverse.
  muscles: degroote
  tendons: rigid
  passive_forces: false
  active_width: 1.5
data:
  source: angles
  files: coordinates.sto
  loads: {files: grf_walk.xml, pose: recorded}
task:
  feedforward: true
  senses: [angle_error, joint_velocity, preview, load]
  velocity_weight: 0.02
  effort_cost: 12
  # These teach it to correct what the plan did not foresee.
  vary: {chance: 0.3, strength: [0.8, 1.1]}
  push_chance: 0.3
  push_at: tibia_r
  push_force: 40
  push_seconds: 0.1
controller:
  units: 64
learner:
  name: bptt
  window: 16
  decay_updates: 400
train:
  max_steps: 51200
  evaluate_every: 25600
  widen: true
