# µSim's macaque arm and cycling data, trained by backpropagation through the body.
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
  episode_seconds: 6
  effort_cost: 1
penalties:
  rates: 1e-3
learner:
  name: bptt
