"""Tendon paths from one site to the next around a sphere or a cylinder."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.physics.fused.algebra import TINY, cross, dot, keep, norm, scaled
from mjx_envs.physics.fused.kinematics import Probes
from mjx_envs.physics.fused.skeleton import Skeleton

FULL_TURN = 2 * np.pi


class Wrap(NamedTuple):
    start: int  # site
    geom: int
    end: int  # site
    side: int  # site, or -1


class Wraps:
    """Each path is solved in a plane: across the cylinder, or through the sphere's centre."""

    def __init__(self, model: mujoco.MjModel, skeleton: Skeleton, wraps: Sequence[Wrap]) -> None:
        starts, geoms, ends, sides = np.transpose(wraps)
        self._radius = model.geom_size[geoms, :1]
        self._has_side = sides[:, None] >= 0
        self._is_sphere = model.geom_type[geoms] == int(mujoco.mjtGeom.mjGEOM_SPHERE)
        bodies, rest = model.geom_bodyid[geoms], skeleton.rest
        centres = list(map(skeleton.point, bodies, rest.geom_xpos[geoms]))

        def from_centres(sites: np.ndarray) -> Probes:
            pairs = zip(sites, centres, strict=True)
            return Probes(skeleton, [skeleton.site(site) - centre for site, centre in pairs])

        self._start, self._end = from_centres(starts), from_centres(ends)
        self._side = from_centres(np.array(np.where(sides >= 0, sides, starts)))
        axes = rest.geom_xmat[geoms, 2::3] * ~self._is_sphere[:, None]
        self._axis = Probes(skeleton, list(map(skeleton.direction, bodies, axes)))

    def at(self, frames: jax.Array) -> tuple[jax.Array, list[tuple[Probes, jax.Array]]]:
        """Path lengths, and their gradients by the start, the end and the cylinder's axis."""
        start, end, axis = (keep(p.values(frames)) for p in (self._start, self._end, self._axis))
        start_height, end_height = keep(dot(start, axis)), keep(dot(end, axis))
        start, end = keep(start - scaled(axis, start_height)), keep(end - scaled(axis, end_height))
        normal = axis
        if self._is_sphere.any():
            through = cross(start, end)
            normal = jnp.where(
                self._is_sphere[:, None, None], scaled(through, 1 / norm(through)), axis
            )

        planar, by_start, by_end = self._in_plane(start, end, keep(normal), frames)

        # Unrolled, a cylinder is flat, and the path a straight line that rises along the axis.
        rise = end_height - start_height
        length = keep(jnp.sqrt(planar**2 + rise**2))
        level, steep = keep(planar / length), keep(rise / length)
        by_start, by_end, climb = (
            scaled(by_start, level),
            scaled(by_end, level),
            scaled(axis, steep),
        )
        by_axis = (
            scaled(end - start, steep) - scaled(by_start, start_height) - scaled(by_end, end_height)
        )
        return length, [
            (self._start, keep(by_start - climb)),
            (self._end, keep(by_end + climb)),
            (self._axis, keep(by_axis)),
        ]

    def _in_plane(
        self, start: jax.Array, end: jax.Array, normal: jax.Array, frames: jax.Array
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The length of the path around a circle, and its gradients by `start` and `end`."""
        radius = self._radius
        start_ahead, end_ahead = keep(cross(normal, start)), keep(cross(normal, end))
        start_square, end_square = keep(dot(start, start)), keep(dot(end, end))
        outside = (start_square > radius**2) & (end_square > radius**2)
        # Stand-ins where an end is inside keep the unused branch's derivatives finite.
        start_square = jnp.where(outside, start_square, 2 * radius**2)
        end_square = jnp.where(outside, end_square, 2 * radius**2)
        start_tangent = keep(jnp.sqrt(start_square - radius**2 + TINY))
        end_tangent = keep(jnp.sqrt(end_square - radius**2 + TINY))
        start_free = keep(jnp.arctan2(start_tangent, radius))
        end_free = keep(jnp.arctan2(end_tangent, radius))
        end_x, end_y = jnp.where(outside, dot(start, end), 1), dot(start_ahead, end)
        bearing = keep(jnp.arctan2(end_y, end_x))

        chord = keep(end - start)
        route = _Route(*jax.lax.stop_gradient((bearing, start_free, end_free)))
        sweep, wrapped = route.shortest()
        if self._has_side.any():
            side = self._side.values(frames)
            side_bearing = keep(jnp.arctan2(dot(start_ahead, side), dot(start, side)))
            choose = route.winding_past if _engine_winds_past_side_sites() else route.facing
            side_sweep, side_wrapped = choose(jax.lax.stop_gradient(side_bearing))
            sweep = jnp.where(self._has_side, side_sweep, sweep)
            wrapped = jnp.where(self._has_side, side_wrapped, wrapped)
        sweep, wrapped = keep(sweep), keep(wrapped & outside)

        sense = jnp.where(sweep > 0, 1, -1)
        arc = sense * (sweep + (bearing - route.bearing)) - start_free - end_free
        straight = keep(norm(chord))
        length = jnp.where(wrapped, start_tangent + radius * arc + end_tangent, straight)
        lever, along = sense * radius, scaled(chord, 1 / straight)
        by_start = scaled(
            scaled(start, start_tangent) - scaled(start_ahead, lever), 1 / start_square
        )
        by_end = scaled(scaled(end, end_tangent) + scaled(end_ahead, lever), 1 / end_square)
        return (
            keep(length),
            keep(jnp.where(wrapped[:, None], by_start, -along)),
            keep(jnp.where(wrapped[:, None], by_end, along)),
        )


class _Route(NamedTuple):
    """Which way to go round. Each rule gives the signed angle swept, and whether to wrap."""

    bearing: jax.Array  # of the end from the start, seen from the centre
    start_free: jax.Array  # the angle between the start and its tangent point
    end_free: jax.Array

    def shortest(self) -> tuple[jax.Array, jax.Array]:
        return self.bearing, self._arc(self.bearing) > 0

    def winding_past(self, side: jax.Array) -> tuple[jax.Array, jax.Array]:
        """MuJoCo 4's rule: wind as the path from the start through the side site to the end."""
        sweep = self.bearing - FULL_TURN * jnp.round((self.bearing - side) / FULL_TURN)
        return sweep, self._arc(sweep) > 0

    def facing(self, side: jax.Array) -> tuple[jax.Array, jax.Array]:
        """MuJoCo 3's rule: put the midpoint of the two tangent points nearest the side site."""
        sense = jnp.where(self.bearing > 0, 1, -1)
        short, long = self.bearing, self.bearing - sense * FULL_TURN

        def alignment(sweep: jax.Array, sense: jax.Array) -> jax.Array:
            arc = self._arc(sweep)
            middle = sense * (self.start_free + arc / 2)
            return jnp.where(arc > np.pi, -1, 1) * jnp.cos(middle - side)

        clear = self._arc(short) < 0
        tangents_cross = clear & (jnp.abs(self.start_free - self.end_free) <= jnp.abs(short))
        go_short = ~tangents_cross & (alignment(short, sense) > alignment(long, -sense))
        sweep = jnp.where(go_short, jnp.where(clear, short + sense * FULL_TURN, short), long)

        # The point of the straight path nearest the centre, in units of the radius.
        start_x, end_distance = 1 / jnp.cos(self.start_free), 1 / jnp.cos(self.end_free)
        run_x, run_y = end_distance * jnp.cos(short) - start_x, end_distance * jnp.sin(short)
        share = jnp.clip(-start_x * run_x / (run_x**2 + run_y**2 + TINY), 0, 1)
        toward_side = (start_x + share * run_x) * jnp.cos(side) + share * run_y * jnp.sin(side)
        return sweep, ~clear | (toward_side < 0)

    def _arc(self, sweep: jax.Array) -> jax.Array:
        return jnp.abs(sweep) - self.start_free - self.end_free


@functools.cache
def _engine_winds_past_side_sites() -> bool:
    """Ask the installed MuJoCo which rule it has, on a path that only the older one wraps."""
    model = mujoco.MjModel.from_xml_string("""
        <mujoco>
          <worldbody>
            <geom name="post" type="cylinder" size="1 1"/>
            <site name="start" pos="2 0 0"/>
            <site name="end" pos="-3 9 0"/>
            <site name="side" pos="-2 1 0"/>
          </worldbody>
          <tendon><spatial>
            <site site="start"/><geom geom="post" sidesite="side"/><site site="end"/>
          </spatial></tendon>
        </mujoco>""")
    return bool(model.tendon_length0[0] < 11)
