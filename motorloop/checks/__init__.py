"""Finds what would keep a controller from learning, before any training."""
