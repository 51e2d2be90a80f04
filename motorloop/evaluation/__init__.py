"""Rollouts of a policy, their scores, and experiments."""
