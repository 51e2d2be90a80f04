# The built-in primate arm on synthetic centre-out reaches.
data:
  source: centre_out
task:
  loop: false
  condition_scalar: index
