"""Writes each condition's motion, activations, forces and loads as files that OpenSim opens."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from io import StringIO
from pathlib import Path

import mujoco
import numpy as np

from mjx_envs.bodies.effort import is_muscle
from mjx_envs.bodies.osim.scaling import files_of_scaling
from mjx_envs.core.errors import MotorloopError, some, unknown_name
from mjx_envs.core.settings import spelled
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.timing import Trial
from motorloop.evaluation.caveats import warnings_of
from motorloop.osim.loads import Outside, external_loads, force_point_torque
from motorloop.runs.opening import OpenedRun
from motorloop.runs.rollouts import read_metrics, read_rollouts

MOTION, ACTIVATION, FORCE, MOMENT = "_motion.mot", "_activation.sto", "_force.sto", "_moment.sto"
LOADS, LOADS_SETUP = "_loads.mot", "_loads.xml"
ENDINGS = (MOTION, ACTIVATION, FORCE, MOMENT, LOADS, LOADS_SETUP)


def export_run(path: Path, out: Path, overwrite: bool) -> list[Path]:
    run = OpenedRun(path)
    return _export(run, run.folder.evaluation, out, overwrite)


def export_experiment(
    path: Path, name: str, out: Path, overwrite: bool, warn: Callable[[Sequence[str]], None]
) -> list[Path]:
    """As it was saved, since running it again would need the file that described it."""
    run = OpenedRun(path)
    # A sweep of lesions saves no rollouts.
    saved = sorted({file.parent.name for file in run.folder.experiments.glob("*/*.npz")})
    if (name := spelled(name, saved)) not in saved:
        raise MotorloopError(
            f"{unknown_name('experiment', name, saved)} `evaluate --experiment` saves them."
        )
    source = run.folder.experiments / name
    written = _export(run, source, out, overwrite)
    warn(warnings_of(run, read_metrics(source)))
    return written


def _export(run: OpenedRun, source: Path, out: Path, overwrite: bool) -> list[Path]:
    setup, rollouts = run.setup, read_rollouts(source)
    of_model = files_of_scaling(run.prepared.model)
    names = [*of_model, *(trial.name + ending for trial in setup.trials for ending in ENDINGS)]
    if not overwrite and (present := [name for name in names if (out / name).exists()]):
        raise MotorloopError(
            f"{out} already holds {some(present)}; choose another folder, or add --overwrite"
        )
    out.mkdir(parents=True, exist_ok=True)
    outside, written = Outside(setup), list[Path]()

    def write(name: str, text: str) -> None:
        written.append(out / name)
        written[-1].write_text(text, encoding="utf-8")

    for name, text in of_model.items():
        write(name, text)
    for trial in setup.trials:
        for ending, text in _files(setup, outside, trial, rollouts[trial.name]):
            write(trial.name + ending, text)
    return written


def _files(
    setup: TrackingSetup, outside: Outside, trial: Trial, rollout: Mapping[str, np.ndarray]
) -> Iterator[tuple[str, str]]:
    model, body = setup.model, setup.body_index
    # The recording's first frame is at 0, as in OpenSim's own results.
    lead = trial.lead_steps(setup.playback)
    time = np.round(rollout["time"].astype(float) - lead * setup.playback.timestep, 6) + 0.0
    yield MOTION, _storage("Coordinates", time, body.shown.qpos_names, rollout["qpos"])
    yield ACTIVATION, _storage("Activations", time, body.muscles, rollout["activation"])
    # A muscle's pull is negative in MuJoCo, and positive in OpenSim.
    forces = rollout["muscle_force"] * np.where(is_muscle(model), -1, 1)
    yield FORCE, _storage("Forces", time, body.muscles, forces)
    if "joint_moment" in rollout:  # which older runs lack
        slides = body.shown.of(model.jnt_type[model.dof_jntid] == mujoco.mjtJoint.mjJNT_SLIDE)
        names = np.char.add(body.shown.qvel_names, np.where(slides, "_force", "_moment"))
        yield MOMENT, _storage("Generalized Forces", time, [*names], rollout["joint_moment"])
    if loads := outside.of(trial, rollout):
        document, columns = external_loads(list(loads), trial.name + LOADS)
        values = np.hstack([force_point_torque(*pair) for pair in loads.items()])
        yield LOADS, _storage("Loads", time, columns, values)
        yield LOADS_SETUP, document


def _storage(title: str, time: np.ndarray, names: Sequence[str], values: np.ndarray) -> str:
    """In radians, since OpenSim would leave a coupled coordinate's degrees unconverted."""
    labels = "\t".join("_".join(name.split()) for name in ("time", *names))
    sizes = f"nRows={len(time)}\nnColumns={len(names) + 1}"
    header, text = f"{title}\nversion=1\n{sizes}\ninDegrees=no\nendheader\n{labels}", StringIO()
    np.savetxt(text, np.column_stack([time, values]), "%.9g", "\t", header=header, comments="")
    return text.getvalue()
