"""Experiments on a trained controller."""
