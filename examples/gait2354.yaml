# A walk, from OpenSim's generic gait2354. Give data.root=FOLDER; see docs/subject.md.
model:
  path: gait2354_simbody.osim
  scale: subject01_Setup_Scale.xml
  prescribe: "pelvis_*"
  lock: ["subtalar_*", "mtp_*"]
data:
  source: markers
  files: subject01_walk1.trc
  weights: subject01_Setup_IK.xml
  low_pass: 6
  loads: {files: subject01_walk1_grf.xml, pose: recorded}
task: {loop: false}
learner: {name: bptt, decay_updates: 300}
train: {max_steps: 153600, widen: true}
