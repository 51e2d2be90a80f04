"""Pixels inside a jitted rollout: a ray caster of primitives, and cameras on MuJoCo models."""
