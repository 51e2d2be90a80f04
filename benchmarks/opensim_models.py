"""Holds converted OpenSim models to OpenSim itself, and times their import and their step.

python benchmarks/opensim_models.py --data DATA
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import harness  # noqa: F401  (puts the checkout on the path)
import jax
import mujoco
import numpy as np
import opensim
from harness import cpu_seconds

from mjx_envs.bodies.anatomy import anatomy_of, is_elastic, strengths
from mjx_envs.bodies.effort import moment_arms, settled_forces
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.model import load_model
from mjx_envs.bodies.osim.editing import with_muscles
from mjx_envs.bodies.points import Point
from mjx_envs.bodies.shown import Shown
from mjx_envs.physics.base import PhysicsState
from mjx_envs.physics.fused import FusedPhysics
from tests.mjx_envs.opensim.oracle import Oracle, side_by_side
from tests.mjx_envs.opensim.synthetic import saved

MODELS = {
    "arm26": "arm26/arm26.osim",
    "gait10dof": "gait10dof/gait10dof18musc.osim",
    "gait10dof_scaled": "gait10dof/subject01.osim",
    "gait2354": "gait2354/gait2354_simbody.osim",
    "gait2392": "gait2392/gait2392_thelen2003muscle.osim",
    "rajagopal": "rajagopal_generic/Rajagopal2016.osim",
    "rajagopal_scaled": "rajagopal_walk/subject_walk_scaled.osim",
    "macaque": "monkey/monkeyArm_current.osim",
}
POSES, ENVS, STEPS, SEED, SEEDS = 60, 64, 50, 11, range(11, 17)
LEVELS = (0.05, 0.1, 0.2)
MOST_FORCE = 2  # forces are compared up to this many times the isometric one
FARTHEST = 0.002  # m; a path whose moment arm is further off is named


def poses(model, rng, count, whole=False):
    """In OpenSim's coordinates: over the usual ranges, or all that was fitted."""
    anatomy, shown = anatomy_of(model), Shown(model)
    ranges = dict(anatomy.usual)
    for paths in anatomy.paths * whole:
        ranges.update(zip(paths.joints, paths.ranges, strict=True))
    qpos = np.tile(model.qpos0, (count, 1))
    for joint, (low, high) in ranges.items():
        qpos[:, joint] = rng.uniform(low, high, count)
    return shown.of(shown.whole_pose(shown.of(qpos)))


def statics(name, path, model, seconds, seed):
    anatomy, shown, data = anatomy_of(model), Shown(model), mujoco.MjData(model)
    oracle, rng, muscles = Oracle(path), np.random.default_rng(seed), anatomy.muscles
    points = [Point(body, at) for body in range(1, model.nbody) for at in 0.1 * np.eye(3)]
    linkage, hill = Linkage(model, points), anatomy.hill
    places, arms, laws, forces = [], [], [], []
    for index, qpos in enumerate([*poses(model, rng, POSES), *poses(model, rng, POSES, True)]):
        oracle.pose(qpos)
        data.qpos = shown.whole_pose(qpos)
        mujoco.mj_fwdPosition(model, data)
        theirs = [oracle.place(model.body(body).name, at) for body, at in points]
        places.append(np.linalg.norm(linkage.positions(data.qpos) - theirs, axis=1).max())
        ours = -shown.of(moment_arms(model, data))[muscles]
        arms.append(np.where(ours != 0, ours - oracle.arms(ours != 0), np.nan))
        if index < POSES:
            ctrl = rng.uniform(0.05, 1, model.nu)
            theirs = oracle.settled(ctrl[muscles])
            theirs[theirs > MOST_FORCE * hill.peak] = np.nan
            drive = ctrl[muscles], strengths(model, anatomy), is_elastic(model, anatomy)
            by_law = hill.settled(oracle.lengths(), np.zeros(len(muscles)), *drive).force
            laws.append((by_law - theirs) / hill.peak)
            forces.append((-settled_forces(model, data, ctrl)[muscles] - theirs) / hill.peak)
    usual, whole = np.abs(np.split(np.array(arms), 2))
    by_muscle = np.sqrt(np.nan_to_num(np.square([usual, whole])).mean(axis=1)).max(axis=2)
    laws, forces = 100 * np.abs(laws), 100 * np.abs(forces)
    is_named = anatomy.errors[..., 0].T > FARTHEST
    missed = (by_muscle > FARTHEST) & ~is_named
    cells = [
        f"{seconds:.1f}",
        f"{1000 * max(places):.0e}",
        " / ".join(f"{1000 * np.nanmedian(x):.3f}" for x in (usual, whole)),
        " / ".join(f"{1000 * x:.2f}" for x in np.median(by_muscle, axis=1)),
        f"{' / '.join(map(str, is_named.sum(axis=1)))} of {len(muscles)}",
        " / ".join(map(str, missed.sum(axis=1))),
        f"{np.nanpercentile(laws, 99):.2f} / {np.nanmax(laws):.1f}",
        f"{np.nanmedian(forces):.2f} / {100 * (forces < 2).sum() / np.isfinite(forces).sum():.1f}%",
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def hanging(path, is_limited):
    """With everything locked but the right leg, whose knee may get a limit force.

    Without one it can bend backward past its range, where OpenSim's own paths lose their points.
    """
    model = opensim.Model(str(path))
    for coordinate in model.getCoordinateSet():
        if coordinate.getName().startswith(("pelvis", "lumbar")) or coordinate.getName()[-1] == "l":
            coordinate.setDefaultLocked(True)
    if is_limited:
        model.addForce(opensim.CoordinateLimitForce("knee_angle_r", -5, 2, -115, 2, 0.05, 10))
    return model


def unwrapped(path):
    """Arm26 without TRIlong's ellipsoids, where it leaps by 8 mm for 0.1° of the shoulder."""
    model = opensim.Model(str(path))
    wraps = model.updMuscles().get("TRIlong").updGeometryPath().updWrapSet()
    for index in reversed(range(wraps.getSize())):
        if wraps.get(index).getWrapObjectName() != "TRI":
            wraps.remove(index)
    return model


def dynamics(name, path, start, most):
    """Under commands that change at random each quarter second, up to `most`; and steady ones.

    A limb near an unstable balance magnifies any error, so OpenSim is also compared with itself,
    after the commands of every second muscle are raised by a thousandth.
    """
    model = load_model(path).model
    shown, physics, shape = Shown(model), FusedPhysics(model, []), (5, model.nu)
    qpos = shown.of(model.qpos0) + np.array([start.get(joint, 0) for joint in shown.names])
    oracle = Oracle(path)
    low, high = np.array([[c.getRangeMin(), c.getRangeMax()] for c in oracle.coordinates]).T
    nudge = 1 + 0.001 * (np.arange(model.nu) % 2)
    for kind, trials in (
        ("random", [np.random.default_rng(seed).uniform(0.02, most, shape) for seed in SEEDS]),
        ("steady", [np.full(shape, level) for level in LEVELS]),
    ):
        found = []
        for commands in trials:
            ours, theirs = side_by_side(Oracle(path), model, physics, qpos, commands)
            _, nudged = side_by_side(Oracle(path), model, physics, qpos, commands * nudge)
            outside = theirs - np.clip(theirs, low, high)
            differences = np.ptp(theirs, axis=0), outside, ours - theirs, nudged - theirs
            found.append([f"{np.degrees(np.abs(x).max()):.2f}" for x in differences])
        print(
            f"| {name} | {kind} | {' | '.join(map(', '.join, np.transpose(found)))} |", flush=True
        )


def speed(name, loaded, tendons):
    model = with_muscles(loaded, tendons).model
    physics, rng = FusedPhysics(model, []), np.random.default_rng(1)
    sizes = np.zeros(model.nv), np.zeros(model.na), np.zeros(model.nv)
    state = PhysicsState(*(np.tile(x, (ENVS, 1)).astype("f4") for x in (model.qpos0, *sizes)))
    ctrl, cells = rng.uniform(0.02, 0.3, (ENVS, model.nu)).astype("f4"), []

    def travel(ctrl):
        return (physics.step(state, ctrl, STEPS).qpos ** 2).sum()

    for function in (travel, jax.grad(travel)):
        began, best = cpu_seconds(), np.inf
        program = jax.jit(function).lower(ctrl).compile()
        built = cpu_seconds() - began
        for _ in range(10):
            began = time.process_time()
            jax.block_until_ready(program(ctrl))
            best = min(best, time.process_time() - began)
        cells += [f"{1e6 * best / ENVS / STEPS:.2f}", f"{built:.1f}"]
    print(f"| {name} | {tendons} | {' | '.join(cells)} |", flush=True)


def table(*columns):
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--models", nargs="*", default=list(MODELS), choices=MODELS)
    parser.add_argument("--parts", nargs="*", default=["statics", "dynamics", "speed"])
    parser.add_argument("--seed", type=int, default=SEED, help="of the static poses")
    options = parser.parse_args()
    paths = {name: options.data / "opensim" / MODELS[name] for name in options.models}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder  # so that imports start cold
        jax.config.update("jax_enable_compilation_cache", False)
        if "statics" in options.parts:
            table(
                *("Model", "Import, CPU s", "Bodies, mm", "Moment arms, mm: usual / whole range"),
                *("Median muscle's worst, mm", "Named", "Missed", "Force law, %: 99th / worst"),
                "Force, %: median / share within 2",
            )
            for name, path in paths.items():
                began = cpu_seconds()
                model = load_model(path).model
                statics(name, path, model, cpu_seconds() - began, options.seed)
        if "dynamics" in options.parts:
            table("Model", "Commands", "Moves, °", "Past range, °", "Gap, °", "OpenSim nudged, °")
            if arm := paths.get("arm26"):
                plain = saved(unwrapped(arm), Path(folder) / "unwrapped.osim")
                for name, path in (("arm26", arm), ("arm26, TRIlong unwrapped", plain)):
                    dynamics(name, path, {"r_elbow_flex": 1.0}, 0.15)
            if body := paths.get("gait10dof_scaled"):
                for name, is_limited in (("leg", False), ("leg, knee limited", True)):
                    leg = saved(hanging(body, is_limited), Path(folder) / "hanging.osim")
                    dynamics(name, leg, {"hip_flexion_r": 0.6, "knee_angle_r": -0.6}, 0.1)
        if "speed" in options.parts:
            table("Model", "Tendons", "Step, µs", "Build, s", "With gradient, µs", "Build, s")
            for name in sorted({"gait10dof_scaled", "rajagopal_scaled"} & paths.keys()):
                for tendons in ("rigid", "elastic"):
                    speed(name, load_model(paths[name]), tendons)


if __name__ == "__main__":
    main()
