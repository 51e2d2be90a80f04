"""Bodies and tasks. Internal: only names exported by `motorloop` are public."""
