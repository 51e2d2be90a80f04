"""Actuator lengths and velocities, and the way their forces reach the links."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import mujoco
import numpy as np

from mjx_envs.physics.fused.algebra import dot, keep, mix, norm, scaled
from mjx_envs.physics.fused.kinematics import Probes
from mjx_envs.physics.fused.skeleton import Skeleton
from mjx_envs.physics.fused.wrapping import Wrap, Wraps

JOINT, PULLEY, SITE = (
    int(getattr(mujoco.mjtWrap, f"mjWRAP_{kind}")) for kind in ("JOINT", "PULLEY", "SITE")
)


class Pieces(NamedTuple):
    """Stretches of tendon of one kind, at a pose."""

    gearing: np.ndarray  # [nu, pieces]
    length: jax.Array  # [pieces, envs]
    gradients: list[tuple[Probes, jax.Array]]  # of `length`, by each vector that it depends on


class Transmission:
    """An actuator's length is a constant, plus multiples of joint positions, spans and wraps."""

    def __init__(self, model: mujoco.MjModel, skeleton: Skeleton) -> None:
        self._constant = np.zeros((model.nu, 1))
        self._joint_gearing = np.zeros((model.nu, model.nv))
        spans: dict[tuple[int, int], np.ndarray] = {}
        wraps: dict[Wrap, np.ndarray] = {}

        for actuator, target in enumerate(model.actuator_trnid[:, 0]):
            gear = model.actuator_gear[actuator, 0]
            if model.actuator_trntype[actuator] != int(mujoco.mjtTrn.mjTRN_TENDON):
                self._joint_gearing[actuator, target] = gear
                continue
            for piece, share in _route(model, target):
                if isinstance(piece, int):
                    self._joint_gearing[actuator, piece] += gear * share
                elif isinstance(piece, Wrap):
                    wraps.setdefault(piece, np.zeros(model.nu))[actuator] += gear * share
                elif np.ptp(skeleton.body_link[model.site_bodyid[list(piece)]]):
                    spans.setdefault(piece, np.zeros(model.nu))[actuator] += gear * share
                else:
                    start, end = skeleton.rest.site_xpos[list(piece)]
                    self._constant[actuator] += gear * share * np.linalg.norm(end - start)

        self._spans = Probes(skeleton, [skeleton.site(b) - skeleton.site(a) for a, b in spans])
        self._span_gearing = np.transpose(list(spans.values()))
        self._wraps = Wraps(model, skeleton, list(wraps)) if wraps else None
        self._wrap_gearing = np.transpose(list(wraps.values()))

    def pieces(self, frames: jax.Array) -> list[Pieces]:
        pieces = []
        if self._span_gearing.size:
            spans = keep(self._spans.values(frames))
            length = keep(norm(spans))
            direction = keep(scaled(spans, keep(1 / length)))
            pieces.append(Pieces(self._span_gearing, length, [(self._spans, direction)]))
        if self._wraps:
            pieces.append(Pieces(self._wrap_gearing, *self._wraps.at(frames)))
        return pieces

    def length(self, pieces: list[Pieces], qpos: jax.Array) -> jax.Array:
        return self._geared(pieces, [piece.length for piece in pieces], qpos) + self._constant

    def velocity(self, pieces: list[Pieces], frame_rates: jax.Array, qvel: jax.Array) -> jax.Array:
        rates = [
            _total([dot(slope, probes.rates(frame_rates)) for probes, slope in piece.gradients])
            for piece in pieces
        ]
        return self._geared(pieces, rates, qvel)

    def row_forces(self, pieces: list[Pieces], force: jax.Array) -> list[jax.Array]:
        """What actuator forces do to the rows of the frames, as terms of a sum."""
        terms = []
        for piece in pieces:
            along = mix(piece.gearing.T, force)
            terms += [probes.push(scaled(slope, along)) for probes, slope in piece.gradients]
        return terms

    def joint_force(self, force: jax.Array) -> jax.Array | float:
        """What actuator forces do to joints directly and through fixed tendons."""
        return mix(self._joint_gearing.T, force) if self._joint_gearing.any() else 0.0

    def _geared(self, pieces: list[Pieces], values: list[jax.Array], joint: jax.Array) -> jax.Array:
        terms = [mix(piece.gearing, value) for piece, value in zip(pieces, values, strict=True)]
        if self._joint_gearing.any() or not terms:
            terms.append(mix(self._joint_gearing, joint))
        return _total(terms)


def _total(terms: list[jax.Array]) -> jax.Array:
    return sum(terms[1:], terms[0])


def _route(
    model: mujoco.MjModel, tendon: int
) -> Iterator[tuple[int | tuple[int, int] | Wrap, float]]:
    """A tendon's joints, site pairs and wraps, each with its share in the tendon's length."""
    first = model.tendon_adr[tendon]
    kinds, objects, share = model.wrap_type, model.wrap_objid.tolist(), 1.0
    for index in range(first, first + model.tendon_num[tendon]):
        if kinds[index] == JOINT:
            yield objects[index], model.wrap_prm[index]
        elif kinds[index] == PULLEY:
            share = 1 / model.wrap_prm[index]
        elif kinds[index] != SITE:
            start, geom, end = objects[index - 1 : index + 2]
            yield Wrap(start, geom, end, side=round(model.wrap_prm[index])), share
        elif index > first and kinds[index - 1] == SITE:
            yield (objects[index - 1], objects[index]), share
