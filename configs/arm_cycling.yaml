# The built-in primate arm on synthetic cycling at several speeds.
train:
  max_steps: 160_000
accelerator:
  train:
    max_steps: 10_240_000
