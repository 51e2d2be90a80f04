# DeepMind Control's easy reacher from pixels: 32×32 on a CPU, and the paper's 84×84 elsewhere.
task:
  name: reacher
learner:
  name: sac_ae
  convolutions: 2
  channels: 8
  frames: 2
  layers: [256, 256]
  critic_layers: [256, 256]
  discount: 0.95
  window: 3
  batch: 16
  updates: 2
  replay_size: 125_000
train:
  num_envs: 8
  max_steps: 125_000
accelerator:
  task:
    camera: {size: 84, samples: 1}
  learner:
    convolutions: 4
    channels: 32
    frames: 3
    layers: [1024, 1024]
    critic_layers: [1024, 1024]
    discount: 0.99
    window: 1
    batch: 128
    updates: 8
