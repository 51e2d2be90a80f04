"""Readers that turn a user's recordings into `Movements`."""
