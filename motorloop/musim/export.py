"""Writes a run as µSim's test, jPCA and statistics files, and its weights as plain arrays."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy.io import savemat

from agents.core.policy import Params
from agents.networks.rnn import Recurrent
from mjx_envs.core.errors import MotorloopError
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.builders.prepared import PreparedTask
from motorloop.musim import statistics
from motorloop.musim.substeps import replay_markers
from motorloop.runs.folder import RunFolder
from motorloop.runs.opening import OpenedRun
from motorloop.runs.rollouts import read_metrics, read_rollouts

FILES = (
    "test_data.pkl", "Data_jpca.mat", "n_fixedsteps_jpca.mat", "condition_tpoints_jpca.mat",
    "weights.npz", "weights.mat", *(f"stats_{name}.npy" for name in statistics.NAMES),
)  # fmt: skip
LAYER_SUFFIXES = {"sense": "in", "drive": "x", "mean": "out", "spread": "spread"}
PICKLE_PROTOCOL = 4  # the newest that Python 3.7 reads
REPLAY_TOLERANCE = 1e-4  # metres

Arrays = dict[str, np.ndarray]


class _PortablePickler(pickle.Pickler):
    """NumPy 2 pickles name a module that NumPy 1, as µSim's users have it, lacks."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return NotImplemented
        return np.ndarray, (0,), value.__reduce__()[2]


def _rollouts(folder: RunFolder, setup: TrackingSetup, step: int) -> list[Arrays]:
    advice = f"run `motorloop evaluate {folder.path}` first"
    evaluated, rollouts = read_metrics(folder.evaluation)["step"], read_rollouts(folder.evaluation)
    if evaluated != step:
        raise MotorloopError(
            f"{folder.evaluation} is from step {evaluated:,}, "
            f"but the best checkpoint is from step {step:,}; {advice}"
        )
    return [rollouts[condition.name] for condition in setup.movements.conditions]


def _weights(params: Params, inputs: PreparedTask) -> dict[str, Any]:
    """Matrices are [to, from], as PyTorch keeps them."""
    layers = params["params"] | params["params"]["network"]
    arrays = {"W_h": layers["recurrent"].T}
    for layer, suffix in LAYER_SUFFIXES.items():
        if layer not in layers:
            continue
        arrays[f"W_{suffix}"] = layers[layer]["kernel"].T
        arrays[f"b_{suffix}"] = layers[layer]["bias"]
    return arrays | {
        "obs_center": inputs.calibration.obs.center,
        "obs_scale": inputs.calibration.obs.scale,
        "ctrl_range": inputs.setup.ctrl_range,
    }


def _targets(setup: TrackingSetup, steps: list[int]) -> list[np.ndarray]:
    """For each condition, [its physics steps, markers, 3], with NaN in the gaps of a recording."""

    @jax.jit
    def read(trials: Any, condition: jax.Array, clock: jax.Array) -> jax.Array:
        cue = setup.playback.at(trials, condition, clock)
        return jax.numpy.where(cue.recorded[..., None], cue.target, np.nan)

    condition = np.repeat(np.arange(len(steps)), steps)
    clock = np.concatenate(list(map(np.arange, steps))) + setup.playback.openings[condition]
    targets = read(setup.playback.trials, condition, clock)
    return np.split(np.asarray(targets), np.cumsum(steps)[:-1])


def _test_data(
    setup: TrackingSetup, rollouts: list[Arrays], weights: Arrays, say: Callable[[str], None]
) -> dict[str, dict[int, np.ndarray]]:
    repeat = setup.playback.repeat
    targets = _targets(setup, [repeat * len(rollout["ctrl"]) for rollout in rollouts])
    data: dict[str, dict[int, np.ndarray]] = {}
    for number, rollout in enumerate(rollouts):
        markers, miss = replay_markers(setup, rollout)
        if miss > REPLAY_TOLERANCE:
            say(
                f"Warning: C MuJoCo strays up to {1000 * miss:.2f} mm from the rollout of "
                f"{setup.movements.conditions[number].name} within one command, so "
                "kinematics_mbodies is exact only at the first row of each."
            )
        inputs = rollout["obs"]
        if "W_in" in weights:  # leaky units have no input layer
            inputs = np.tanh(inputs @ weights["W_in"].T + weights["b_in"])
        held = {
            "emg": rollout["ctrl"],
            "rnn_activity": rollout["hidden"],
            "rnn_input": rollout["obs"],
            "rnn_input_fp": inputs,
        }
        arrays = {name: np.repeat(values, repeat, 0) for name, values in held.items()} | {
            "kinematics_mbodies": markers.swapaxes(0, 1),
            "kinematics_mtargets": targets[number].swapaxes(0, 1).astype(float),
        }
        for name, values in arrays.items():
            data.setdefault(name, {})[number] = values
    return data


def _write_jpca(out: Path, setup: TrackingSetup, activity: list[np.ndarray]) -> None:
    """All in doubles, since MATLAB rounds any arithmetic on integers."""
    structs = np.empty(len(activity), [("A", object), ("times", object)])
    for number, units in enumerate(activity):
        structs[number] = units.astype(float), np.arange(len(units), dtype=float)[:, None]
    # A trial whose cue comes before its recording is held for that much longer.
    holds = (setup.playback.hold_steps - setup.playback.openings).astype(float)
    cycles = np.round(setup.playback.movement_steps)
    savemat(out / "Data_jpca.mat", {"Data": structs})
    savemat(out / "n_fixedsteps_jpca.mat", {"n_fsteps": holds})
    savemat(out / "condition_tpoints_jpca.mat", {"cond_tpoints": cycles})


def export_run(path: Path, out: Path, overwrite: bool, say: Callable[[str], None]) -> list[Path]:
    if not overwrite and (present := [name for name in FILES if (out / name).exists()]):
        raise MotorloopError(
            f"{out} already holds {', '.join(present)}; choose another folder, or add --overwrite"
        )
    run = OpenedRun(path)
    folder, config, _ = run.folder, run.config, run.prepared
    if not isinstance(config.controller, Recurrent):
        raise MotorloopError(
            f"µSim's files hold its own network, and this run has controller.name="
            f"{config.controller.name}; its rollouts are in {folder.evaluation}"
        )
    if run.task.actor.controller is not run.task.actor:
        raise MotorloopError(
            f"µSim's files have no place for the encoder of learner.name={config.learner.name}"
        )
    if config.task.wait is not None:
        raise MotorloopError(
            f"µSim's files cannot hold trials with a wait; use {folder.evaluation}"
        )
    setup, weights = run.setup, _weights(run.params, run.prepared)
    test_data = _test_data(setup, _rollouts(folder, setup, run.step), weights, say)
    episodes = statistics.episode_statistics(folder.metrics, setup.playback.repeat)

    out.mkdir(parents=True, exist_ok=True)
    with (out / "test_data.pkl").open("wb") as file:
        _PortablePickler(file, PICKLE_PROTOCOL).dump(test_data)
    _write_jpca(out, setup, list(test_data["rnn_activity"].values()))
    np.savez(out / "weights.npz", **weights)
    savemat(out / "weights.mat", weights, oned_as="column")
    for name, values in episodes.items():
        np.save(out / f"stats_{name}.npy", values)
    return [out / name for name in FILES]
