"""The step and read-outs."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.physics.base import Loads, PhysicsState, Point, Readout
from mjx_envs.physics.fused.algebra import cross, dot, keep, mix, solve, total
from mjx_envs.physics.fused.skeleton import Skeleton

ORIGIN = np.array([0.0, 0, 0, 1], np.float32)[:, None, None]


class FusedPhysics:
    name = "fused"
    differentiable = True

    def __init__(self, model: mujoco.MjModel, points: Sequence[Point]) -> None:
        m = self.m = model
        s = self.s = Skeleton(model)
        r = s.rest
        self.points = np.array(
            [s.point(b, r.xpos[b] + r.xmat[b].reshape(3, 3) @ o) for b, o in points]
        ).reshape(-1, s.size + 1, 4)
        self.centres = np.array([s.point(b, r.xipos[b]) for b in range(m.nbody)])
        self.fixed = np.zeros((m.nu, 1))
        self.direct = np.zeros((m.nu, m.nv))
        probes, weights = [], []
        for u in range(m.nu):
            t, gear = m.actuator_trnid[u, 0], m.actuator_gear[u, 0]
            if m.actuator_trntype[u] != mujoco.mjtTrn.mjTRN_TENDON:
                self.direct[u, t] = gear
                continue
            sites = m.wrap_objid[m.tendon_adr[t] : m.tendon_adr[t] + m.tendon_num[t]]
            for a, b in zip(sites[:-1], sites[1:], strict=True):
                ba, bb = m.site_bodyid[[a, b]]
                if s.body_link[ba] == s.body_link[bb]:
                    self.fixed[u] += gear * np.linalg.norm(r.site_xpos[a] - r.site_xpos[b])
                else:
                    probes.append(s.point(bb, r.site_xpos[b]) - s.point(ba, r.site_xpos[a]))
                    weights.append(gear * np.eye(m.nu)[u])
        self.spans = np.array(probes).reshape(-1, s.size + 1, 4)
        self.weights = np.array(weights).reshape(-1, m.nu).T

    def _motion(self, q, qd):
        s = self.s
        hinge = s.is_hinge[:, None]
        d = q - s.qpos0[:, None]
        angle = d * hinge
        cos, sin = keep(jnp.cos(angle)), keep(jnp.sin(angle))
        frames = []
        for j, parent in enumerate(s.parent):
            mount = s.mount[j]
            zero = np.zeros(4)
            local = (
                cos[j] * np.array([mount[0], mount[1], zero, zero])[..., None]
                + sin[j] * np.array([mount[1], -mount[0], zero, zero])[..., None]
                + np.array([zero, zero, mount[2], mount[3]])[..., None]
            )
            if not s.is_hinge[j]:
                local = local + d[j] * np.array([zero, zero, zero, mount[2]])[..., None]
            frames.append(
                keep(local[:, :3] if parent < 0 else total(local[:, :, None] * frames[parent], 1))
            )
        T = keep(jnp.stack(frames))
        h = hinge[..., None]
        Sw = keep(T[:, 2] * h)
        Sv = keep(jnp.where(h, cross(T[:, 3], T[:, 2]), T[:, 2]))
        w, v = mix(s.moves, Sw * qd[:, None]), mix(s.moves, Sv * qd[:, None])
        return T, keep(cross(w[:, None], T) + ORIGIN * v[:, None]), Sw, Sv, w, v

    def _probe(self, probes, T):
        return mix(probes[:, :-1].reshape(len(probes), 4 * len(T)), T.reshape(-1, *T.shape[2:]))

    def _push(self, probes, f):
        return mix(probes[:, :-1].reshape(len(probes), 4 * self.s.size).T, f).reshape(
            -1, 4, *f.shape[1:]
        )

    def _muscles(self, q, qd, T, Td, act, ctrl):
        m = self.m
        d = keep(self._probe(self.spans, T) + self.spans[:, -1, :3, None])
        length = keep(jnp.sqrt(dot(d, d) + 1e-20))
        u = keep(d / length[:, None])
        L = mix(self.weights, length) + self.fixed
        V = mix(self.weights, dot(u, self._probe(self.spans, Td)))
        if self.direct.any():
            L, V = L + mix(self.direct, q), V + mix(self.direct, qd)
        lim = m.actuator_ctrllimited.astype(bool)[:, None]
        ctrl = jnp.clip(
            ctrl,
            np.where(lim, m.actuator_ctrlrange[:, :1], -np.inf),
            np.where(lim, m.actuator_ctrlrange[:, 1:], np.inf),
        )
        has = np.flatnonzero(m.actuator_actnum)
        drive = act if len(has) == m.nu else ctrl.at[has].set(act)
        muscle = (m.actuator_gaintype == mujoco.mjtGain.mjGAIN_MUSCLE)[:, None]
        prm = np.where(
            muscle, m.actuator_gainprm[:, :9], [0.75, 1.05, 1, 1, 0.5, 1.6, 1.5, 1.3, 1.2]
        )
        r0, r1, peak, scale, lmin, lmax, vmax, fpmax, fvmax = prm.T[..., None]
        lo, hi = np.where(muscle, m.actuator_lengthrange, [0, 1]).T[..., None]
        peak = np.where(peak < 0, scale / np.maximum(1e-15, m.actuator_acc0[:, None]), peak)
        L0 = (hi - lo) / (r1 - r0)
        x, y = (L - lo) / L0 + (r0 - 1), V / (L0 * vmax)
        z = jnp.minimum(x * jnp.where(x < 0, 2 / (lmin - 1), 2 / (lmax - 1)), 2)
        FL = jnp.where(z < 1, 1 - 0.5 * z * z, 0.5 * (2 - z) ** 2)
        FV = jnp.where(
            y < 0,
            jnp.maximum(y + 1, 0) ** 2,
            fvmax - jnp.maximum(fvmax - 1 - y, 0) ** 2 / (fvmax - 1),
        )
        z = jnp.maximum(x, 0) * (2 / (lmax - 1))
        FP = fpmax * jnp.where(z < 1, 0.5 * z * z, z - 0.5)
        force = jnp.where(muscle, -peak * (FL * FV * drive + FP), m.actuator_gainprm[:, :1] * drive)
        excess = jnp.clip(ctrl if len(has) == m.nu else ctrl[has], 0, 1) - act
        k = 0.5 + 1.5 * jnp.clip(act, 0, 1)
        rate = excess / jnp.where(
            excess > 0, m.actuator_dynprm[has, :1] * k, m.actuator_dynprm[has, 1:2] / k
        )
        return L, V, keep(force), u, rate

    def step(
        self, state: PhysicsState, ctrl: jax.Array, substeps: int, loads: Loads | None = None
    ) -> PhysicsState:
        m, s = self.m, self.s
        ctrl = ctrl.T
        h = m.opt.timestep

        def one(carry, _):
            q, qd, act = carry
            T, Td, Sw, Sv, w, v = self._motion(q, qd)
            _, _, force, u, rate = self._muscles(q, qd, T, Td, act, ctrl)
            F = self._push(self.spans, u * mix(self.weights.T, force)[:, None])
            alpha = mix(s.moves, cross(w, Sw) * qd[:, None])
            acc = mix(s.moves, (cross(w, Sv) + cross(v, Sw)) * qd[:, None]) - m.opt.gravity[:, None]
            Tdd = keep(cross(alpha[:, None], T) + cross(w[:, None], Td) + ORIGIN * acc[:, None])
            J = s.moments[..., None, None]
            F = F - total(J * Tdd[:, None], 2)
            torque = 0.0
            if loads:
                bodies = list(loads)
                wrench = jnp.stack([loads[b].T for b in bodies])
                F = F + self._push(self.centres[bodies], wrench[:, :3])
                torque = mix((s.body_link[bodies] == np.arange(s.size)[:, None]), wrench[:, 3:])
            F = keep(F)
            tau = dot(Sw, mix(s.moves.T, torque + total(cross(T, F), 1))) + dot(
                Sv, mix(s.moves.T, F[:, 3])
            )
            tau = (
                tau
                - m.dof_damping[:, None] * qd
                - m.jnt_stiffness[:, None] * (q - m.qpos_spring[:, None])
            )
            if self.direct.any():
                tau = tau + mix(self.direct.T, force)
            Y = keep(total(J * T[:, None], 2))
            P = mix(s.moves.T, total(T[:, :, :, None] * Y[:, :, None], 1))
            first = mix(s.moves.T, Y[:, 3])
            mass = (s.moves.T @ s.moments[:, 3, 3])[:, None, None]
            lin = keep(mass * Sv + cross(Sw, first))
            ang = keep(
                (P[:, 0, 0] + P[:, 1, 1] + P[:, 2, 2])[:, None] * Sw
                - dot(P, Sw[:, None])
                + cross(first, Sv)
            )
            U = keep(
                (dot(Sw, ang[:, None]) + dot(Sv, lin[:, None]))
                * (s.moves - np.eye(s.size) / 2)[..., None]
            )
            M = keep(U + U.swapaxes(0, 1) + np.diag(m.dof_armature + h * m.dof_damping)[..., None])
            qd = qd + h * solve(M, keep(tau))
            new = (q + h * qd, qd, act + h * rate)
            return new, new

        _, (q, qd, act) = jax.lax.scan(
            one, (state.qpos.T, state.qvel.T, state.act.T), length=substeps
        )
        return PhysicsState(q.mT, qd.mT, act.mT, jnp.zeros_like(q.mT))

    def read(self, state: PhysicsState, ctrl: jax.Array) -> Readout:
        q, qd = state.qpos.T, state.qvel.T
        T, Td, *_ = self._motion(q, qd)
        L, V, force, _, _ = self._muscles(q, qd, T, Td, state.act.T, ctrl.T)
        x = self._probe(self.points, T) + self.points[:, -1, :3, None]
        return Readout(
            x.transpose(2, 0, 1), self._probe(self.points, Td).transpose(2, 0, 1), L.T, V.T, force.T
        )
