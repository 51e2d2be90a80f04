# Rajagopal's 80 muscles walk against measured ground forces, while the recording moves the pelvis.
# Give data.root=FOLDER; docs/loads.md says what it holds.
preset: feedforward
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
  push_chance: 0.3
  push_at: tibia_r
  push_force: 40
  push_seconds: 0.1
learner:
  decay_updates: 400
train:
  max_steps: 51200
  evaluate_every: 25600
  widen: true
