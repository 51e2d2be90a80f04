"""Senses and reward terms that users add. Imports no JAX."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from jax import Array


class Moment(NamedTuple):
    """One environment at one moment, in SI units and the world frame."""

    qpos: "Array"  # [nq]
    qvel: "Array"  # [nv]
    act: "Array"  # [na]
    muscle_length: "Array"  # [nu]
    muscle_velocity: "Array"  # [nu]
    muscle_force: "Array"  # [nu]; negative when it pulls
    marker: "Array"  # [markers, 3]
    marker_velocity: "Array"  # [markers, 3]
    target: "Array"  # [markers, 3]
    target_velocity: "Array"  # [markers, 3]


ADDED_SENSES: dict[str, Callable[[Moment], "Array"]] = {}
ADDED_REWARDS: dict[str, Callable[[Moment, "Array"], "Array"]] = {}
