"""What every learner shares: its contract, an optimiser and replay."""
