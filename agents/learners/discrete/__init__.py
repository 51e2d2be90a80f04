"""Learners for large sets of on/off patterns: action representations, and their baselines."""
