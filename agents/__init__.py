"""Networks, replay and learners. Internal: only names exported by `motorloop` are public."""
