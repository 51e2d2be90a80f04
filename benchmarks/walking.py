"""Trains `gait_walking`, and measures how it walks: from many starts, pushed, and weakened."""

import argparse
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import harness
import jax
import numpy as np

import motorloop
from mjx_envs.physics.forces import Forces
from mjx_envs.physics.select import make_physics
from mjx_envs.tasks.tracking.env import TrackingTask
from mjx_envs.tasks.tracking.rollout import Changes, begin, roll_on
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.evaluation.gait import gait_scores
from motorloop.runs.opening import OpenedRun

STARTS, SECONDS = 128, 10.0
JITTER, SPEED_JITTER = 0.02, 0.1  # the SD at the start, of each angle (rad) and its rate (rad/s)
PUSH, PUSH_SECONDS, PUSH_ONSET = 75.0, 0.2, 3.0
PUSHED = ("pelvis", "torso")
CALVES = ("soleus", "gas")
DELAYS = {
    "task.senses": [
        "gait_phase", "ground_force", "speed_error", "angle_error",
        {"name": "activation", "delay": 0},
    ],
    "task.delay": 0.04,
    "task.command_delay": 0.02,
}  # fmt: skip
RAJAGOPAL = {
    "model.path": "subject_walk_scaled.osim",
    "data.files": "coordinates.sto",
    "data.loads": "grf_walk.xml",
    # Its back and arms have only weak motors.
    "model.lock": ["mtp_*", "lumbar_*", "arm_*", "elbow_*", "pro_sup_*"],
    "task.start_noise": 0.03,
    "task.push_force": 40,
    "train.num_envs": 16,
    "train.max_steps": 864_000,
    "train.evaluate_every": 216_000,
    "train.log_every": 72_000,
    "learner.decay_updates": 900,
    "learner.learning_rate": 1.5e-3,
}


class Trials:
    """Walks that start all over the cycle, a little off the recorded pose and speed."""

    def __init__(self, run: OpenedRun):
        own, built, model = run.setup, run.task, run.setup.model
        self.calves = np.array([name.startswith(CALVES) for name in own.body_index.muscles])
        self.setup = setup = TrackingSetup(model, own.movements, run.config.task, PUSHED)
        physics, _ = make_physics(model, setup.points, "auto")
        self.steps = round(SECONDS / setup.body_index.period)
        rng = np.random.default_rng(run.config.seed)
        place = rng.random(STARTS)
        jitter = rng.normal(size=(2, STARTS, 1, model.nq)) * (model.jnt_type == 3)

        @jax.jit
        def walk(params: Any, force: jax.Array, strength: jax.Array) -> Any:
            step, read = (partial(f, strength=strength) for f in (physics.step, physics.read))
            rig = built.rig._replace(setup=setup, physics=SimpleNamespace(step=step, read=read))
            task = TrackingTask(rig, run.config.task)
            _, senses, hidden = begin(
                task, built.actor.initial_state(), setup.openings[[0] * STARTS]
            )
            new = task.begin_anywhere(jax.numpy.zeros(STARTS, int), True, place)
            qpos, qvel = (
                new.past.qpos + JITTER * jitter[0],
                new.past.qvel + SPEED_JITTER * jitter[1],
            )
            lanes = new._replace(past=new.past._replace(qpos=qpos, qvel=qvel)), senses, hidden
            pushes = Changes(forces=Forces(force, 0 * force))
            act = partial(built.actor.act, params)
            return roll_on([task], act, lanes, self.steps, pushes)[1]

        self._walk = walk

    def __call__(
        self, params: Any, at: str = PUSHED[0], force: Any = 0.0, calves: float = 1.0
    ) -> dict[str, np.ndarray]:
        """Arrays [starts, time, ...]."""
        forces, period = (
            np.zeros((self.steps, 1, 1, len(PUSHED), 3), "f4"),
            self.setup.body_index.period,
        )
        rows = slice(round(PUSH_ONSET / period), round((PUSH_ONSET + PUSH_SECONDS) / period))
        forces[rows, :, :, PUSHED.index(at)] = force
        found = self._walk(params, forces, np.where(self.calves, calves, 1).astype("f4"))
        return {name: np.asarray(values).swapaxes(0, 1) for name, values in found.items()}

    def figures(self, rows: dict[str, np.ndarray]) -> dict[str, str]:
        """Of the walks that stay up or, if none does, of all until they fall."""
        body, up = self.setup.body_index, ~rows["fallen"].any(1)
        scores = [gait_scores(body, {k: x[i] for k, x in rows.items()}) for i in range(STARTS)]
        chosen = up if up.any() else ~up
        counted = (np.cumsum(rows["fallen"], 1) == 0) & chosen[:, None]
        legs = [n.startswith(("hip", "knee", "ankle")) for n in body.shown.names]
        error = np.degrees(rows["qpos"] - rows["target_qpos"])[counted][:, legs]
        error = error[:, ~np.isnan(error).all(0)]  # a kneecap is not tracked
        activation = rows["activation"][counted]

        def mean(name: str) -> float:
            return np.mean([one[name] for one, kept in zip(scores, chosen, strict=True) if kept])

        force = (rows["ground_force"] - rows["target_ground_force"])[counted][..., 1]
        return {
            "up for 10 s": f"{up.mean():.1%}",
            "median s up": f"{np.median([one['upright_seconds'] for one in scores]):.2f}",
            "legs (°)": f"{np.sqrt(np.mean(error**2)):.2f}",
            "worst joint (°)": f"{np.sqrt(np.mean(error**2, 0)).max():.2f}",
            "force, a foot": f"{mean('vertical_force_error'):.3f}",
            "force, both": f"{np.sqrt(np.mean(force.sum(1) ** 2)) / body.walker.weight:.3f}",
            "m/s": f"{mean('speed'):.3f}",
            "J/kg/m": f"{mean('cost_of_transport'):.2f}",
            "activation": f"{activation[:, body.model.actuator_actadr >= 0].mean():.3f}",
            "of calves": f"{activation[:, self.calves].mean():.3f}",
        }

    def survival(self, params: Any, newtons: float = PUSH) -> dict[str, str]:
        axes = self.setup.body_index.walker.axes
        return {
            f"{at} {sign}{'xyz'[np.abs(axis).argmax()]}": "{:.1%}".format(
                1 - self(params, at, int(f"{sign}1") * newtons * axis)["fallen"].any(1).mean()
            )
            for at in PUSHED
            for axis in axes
            for sign in "+-"
        }


def show(rows: dict[str, dict[str, str]]) -> None:
    first = next(iter(rows.values()))
    harness.print_table(["", *first], ([name, *row.values()] for name, row in rows.items()))


def measure(folder: Path, weaken: bool) -> None:
    run = OpenedRun(folder, stepping=True)
    trials, params = Trials(run), run.params
    usual = trials(params)
    untrained = run.task.actor.controller.new_params(jax.random.PRNGKey(0))
    rows = {"trained": trials.figures(usual), "untrained": trials.figures(trials(untrained))}
    for share in (0.8, 0.6, 0.4) * weaken:
        rows[f"calves at {share:.0%}"] = trials.figures(trials(params, calves=share))
    show(rows)
    if not usual["fallen"].any(1).all():
        show({f"survives {n:g} N": trials.survival(params, n) for n in (PUSH, 2 * PUSH)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder with gait10dof and rajagopal_walk")
    parser.add_argument("--out", type=Path, default=Path("runs/walking"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--cases", nargs="+", default=["shipped", "delayed", "rajagopal"])
    given = parser.parse_args()
    cases = {"shipped": {}, "delayed": DELAYS, "rajagopal": RAJAGOPAL}
    for case in given.cases:
        root = given.root / ("rajagopal_walk" if case == "rajagopal" else "gait10dof")
        for seed in given.seeds:
            folder, wall, cpu = given.out / f"{case}_{seed}", time.monotonic(), time.process_time()
            keys = {"data.root": str(root), "seed": seed, "train.devices": 1} | cases[case]
            motorloop.train("gait_walking", keys, out=folder, progress=lambda row: None)
            wall, cpu = time.monotonic() - wall, time.process_time() - cpu
            print(f"\n{case}, seed {seed}: trained in {wall:.0f} s, with {cpu:.0f} s of CPU")
            measure(folder, weaken=case != "rajagopal")


if __name__ == "__main__":
    main()
