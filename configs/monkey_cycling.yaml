# µSim's macaque arm and cycling data, trained with SAC.
# Give data.root=FOLDER, a clone of github.com/saxenalab-neuro/muSim.
model:
  path: musculoskeletal_model/musculoskeletal_model.xml
data:
  source: musim
  neurons: nusim_neural_data/neural_activity.pkl
  rate: 1000
  scale: [26.3157894737]
  center: [[0.06, 0.083, 0]]
task:
  playback: 0.5
penalties:
  dynamics: 3e-4
  rates: 1e-3
  weights: 3e-5
