# OpenSim's Arm26, as MyoConverter writes it, bends its elbow along three recorded markers.
# Give data.root=FOLDER; docs/tutorial.md says what it holds.
preset: physiological
model:
  path: arm26_cvt3.xml
data:
  source: markers
  files: arm26_elbow_flex.trc
  axes: [x, -z, y] # OpenSim's Y is up, and MuJoCo's Z
learner:
  name: bptt
