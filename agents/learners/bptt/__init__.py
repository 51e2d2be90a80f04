"""Backpropagation of the task's cost through the body."""
