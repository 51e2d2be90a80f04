# MIMIC-MJX's mouse forelimb follows real reaches: 30 to train on, and the rest held out.
# Give data.root=FOLDER, which holds mouse_arm.xml, its meshes and reaches/.
model:
  path: mouse_arm.xml
data:
  source: markers
  files: reaches/*.h5
  train: [1, 4, 9, 10, 15, 16, 17, 19, 23, 24, 25, 27, 34, 35, 36,
          38, 42, 43, 44, 45, 47, 49, 52, 53, 56, 57, 58, 59, 61, 62]
  rate: 200
  unit: m
  markers:
    - {marker: Elbow, at: ulna}
    - {marker: Wrist, at: wrist_body}
  fit: [offsets]
learner:
  name: bptt
