"""Loads, repairs and alters MuJoCo models, and poses them by inverse kinematics."""
