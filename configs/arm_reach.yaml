# The built-in primate arm on synthetic centre-out reaches.
data:
  source: centre_out
task:
  loop: false
penalties:
  dynamics: 3e-4
  rates: 1e-3
  weights: 3e-5
