"""Hill's muscle with pennation, for NumPy and JAX. docs/opensim.md derives it.

Inside, lengths are in optimal fibre lengths, and forces in the greatest isometric force.
"""

from typing import NamedTuple

import numpy as np

from mjx_envs.bodies.curves import Array, Curve, at_least, between, root_of

FADE = 0.02  # a rigid tendon's force fades out over this length, as its fibres near their shortest
GRID, REFINEMENTS = 8, 3  # of the search for a settled force


class Pull(NamedTuple):
    """In SI units."""

    force: Array  # of the tendon; never below zero
    drag: Array  # how much more force a faster stretch would meet within the step
    fibre_length: Array
    fibre_velocity: Array
    active_force: Array  # along the fibres
    tension: Array  # the next state of an elastic tendon


class Hill(NamedTuple):
    """Each field has a row for each muscle. Methods work on all rows, or under `vmap` on one."""

    peak: Array  # N
    optimum: Array  # m
    slack: Array  # m, of the tendon
    height: Array  # of the fibres across the tendon, which stays the same as they turn
    shortest: Array  # that the fibres can be, measured along the tendon
    speed: Array  # the fastest shortening, a second
    sluggishness: Array  # the share of that speed which a relaxed muscle lacks
    damping: Array
    least_activation: Array
    rise: Array  # rates of activation, a second
    fall: Array
    boost: Array  # what a full command adds to `rise`
    slowing: Array  # 1 where an active muscle rises slower and falls faster
    blend: Array  # the steepness of a smooth change from falling to rising; 0 for a sudden one
    active: Curve  # force against fibre length
    passive: Curve
    velocity: Curve  # force against velocity, in quadratic pieces
    strain: Curve  # of the tendon, against force

    def rigid(
        self,
        length: Array,
        rate: Array,
        activation: Array,
        strength: Array,
        step: float = 0.0,
        fade: Array = FADE,
    ) -> Pull:
        """For a path of `length` that grows at `rate`."""
        room, fibre, cosine = self._fibres(length, 0.0)
        drive, speed = self._drive(fibre, activation, strength)
        velocity = rate / self.optimum * cosine / speed
        gain, drag = self._by_velocity(velocity, drive)
        passive, stiffness, _ = self.passive.at(fibre)
        share = cosine * between(room / fade, 0, 1)
        force = share * at_least(drive * gain + passive + self.damping * velocity, 0)
        drag = share * cosine * (drag / speed + step * at_least(stiffness, 0))
        return self._in_si(force, drag, fibre, velocity * speed, drive * gain, force)

    def elastic(
        self,
        length: Array,
        rate: Array,
        activation: Array,
        strength: Array,
        tension: Array,
        step: float,
    ) -> Pull:
        """One implicit step from `tension`: the tendon's last force or, below zero, its slack."""
        xp, held = length.__array_namespace__(), at_least(tension, 0)
        slack, (stretch, compliance) = tension - held, self._tendon(held)
        room, fibre, cosine = self._fibres(length, stretch + slack)
        drive, speed = self._drive(fibre, activation, strength)
        passive, stiffness, _ = self.passive.at(fibre)
        stiffness = at_least(stiffness, 0) * cosine
        # Over the step, the tendon grows by `pulled`, less `reach` times the fibres' velocity.
        pulled, reach, spring = step * rate / self.optimum, step * speed / cosine, 1 / compliance

        def balanced(force: Array, stiffness: Array) -> Array:
            level = force - passive + stiffness * pulled
            return self.velocity.crossing(drive, self.damping + reach * stiffness, level)

        taut = balanced((held + spring * slack) / cosine, stiffness + spring / cosine)
        velocity = at_least(at_least(taut, balanced(0.0, stiffness)), (pulled - room) / reach)
        growth = pulled - reach * velocity
        force = at_least(held + spring * (slack + growth), 0)
        tension = xp.where(force > 0, force, -at_least(-(stretch + slack + growth), 0))
        gain, drag = self._by_velocity(velocity, drive)
        drag = cosine * (cosine * drag / speed + step * stiffness)
        drag = drag * step / (step + drag * compliance)  # in series with the tendon
        fibre = fibre - cosine * growth
        return self._in_si(force, drag, fibre, velocity * speed, drive * gain, tension)

    def settled(
        self, length: Array, rate: Array, activation: Array, strength: Array, is_elastic: Array
    ) -> Pull:
        """Once each tendon has stretched as far as its muscle pulls it. For NumPy alone."""
        fade = np.where(is_elastic, 1e-9, FADE)  # an elastic tendon lets fibres reach their end

        def under(tension: Array) -> Pull:
            stretch = self._tendon(tension)[0] * is_elastic
            return self.rigid(length - stretch * self.optimum, rate, activation, strength, 0, fade)

        unstretched, muscles = under(np.zeros_like(length)), np.arange(len(length))
        if not is_elastic.any():
            return unstretched
        low, high = np.zeros_like(length), unstretched.tension + 2 * activation * strength + 1e-9
        for _ in range(REFINEMENTS):
            grid = np.linspace(low, high, GRID)
            spare = under(grid).tension - grid
            first = (spare[1:] <= 0).argmax(axis=0)
            low, high = grid[first, muscles], grid[first + 1, muscles]
        before, after = spare[first, muscles], spare[first + 1, muscles]
        tension = low + (high - low) * before / np.maximum(before - after, 1e-12)
        return under(tension)._replace(force=tension * self.peak, tension=tension)

    def activated(self, activation: Array, command: Array, step: float) -> Array:
        """A step later, at the rate that holds halfway. It cannot overshoot."""
        xp, excess = activation.__array_namespace__(), command - activation
        smooth, sudden = 0.5 + 0.5 * xp.tanh(self.blend * excess), xp.where(excess > 0, 1.0, 0.0)
        rising = xp.where(self.blend > 0, smooth, sudden)

        def decay(level: Array) -> Array:
            factor = 1 + self.slowing * (1.5 * level - 0.5)
            rise, fall = self.rise / factor + self.boost * command, self.fall * factor
            return step * (fall + rising * (rise - fall))

        z = decay(activation)
        z = decay(activation + excess * z / (2 + z))
        return command - excess / (1 + z * (1 + z * (1 / 2 + z / 6)))

    def _fibres(self, length: Array, stretch: Array) -> tuple[Array, Array, Array]:
        """How much shorter they could be, their length, and the cosine of their pennation."""
        along = (length - self.slack) / self.optimum - stretch
        room, along = along - self.shortest, at_least(along, self.shortest)
        fibre = root_of(along * along + self.height * self.height)
        return room, fibre, along / fibre

    def _drive(self, fibre: Array, activation: Array, strength: Array) -> tuple[Array, Array]:
        """The isometric active force, and the speed of shortening at which there is none."""
        activation = at_least(activation, self.least_activation)
        drive = strength * activation * at_least(self.active.at(fibre)[0], 0)
        return drive, self.speed * (1 - self.sluggishness * (1 - activation))

    def _by_velocity(self, velocity: Array, drive: Array) -> tuple[Array, Array]:
        """The factor on the active force; and the slope of the fibres' force, from rest to here.

        The tangent is flat at speed, and a step along it could leap past rest and chatter.
        """
        gain, slope, _ = self.velocity.at(velocity)
        secant = ((gain - 1) * velocity + 1e-6 * slope) / (velocity * velocity + 1e-6)
        return gain, drive * secant + self.damping

    def _tendon(self, force: Array) -> tuple[Array, Array]:
        """Its stretch, and the slope of that against force."""
        strain, slope, _ = self.strain.at(force)
        ratio = self.slack / self.optimum
        return ratio * strain, ratio * slope

    def _in_si(
        self, force: Array, drag: Array, fibre: Array, velocity: Array, active: Array, state: Array
    ) -> Pull:
        peak, optimum = self.peak, self.optimum
        lengths = optimum * fibre, optimum * velocity
        return Pull(peak * force, peak / optimum * drag, *lengths, peak * active, state)
