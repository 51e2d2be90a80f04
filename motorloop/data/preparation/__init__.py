"""From a lab's files to the movements that a model tracks."""
