"""The specialised step: MuJoCo's equations for jointed limbs, derived in docs/fused-step.md."""

from mjx_envs.physics.fused.acceptance import declined
from mjx_envs.physics.fused.step import FusedPhysics

__all__ = ["FusedPhysics", "declined"]
