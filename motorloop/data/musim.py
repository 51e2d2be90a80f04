"""Reads µSim's kinematics, neural activity, stimulus and EMG pickles."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.movements import Condition, Movements, Signal
from motorloop.data.safe_pickle import load_pickle

_SPLITS: tuple[Literal["train", "test"], ...] = ("train", "test")
_WORLD_AXES = [0, 2, 1]  # µSim's data have y up, and MuJoCo has z up
_MIN_SAMPLES = 2

_Arrays = dict[str, np.ndarray]  # by condition name


def read_musim(
    kinematics: Path,
    *,
    neurons: Path | None,
    stimulus: Path | None,
    rate: float,
    scale: Sequence[float],
    center: Sequence[Sequence[float]],
    origin: Sequence[float],
    emg: Path | None = None,
) -> Movements:
    """The movements at `origin + (recording / scale + center)`, data (x, y, z) as world (x, z, y).

    `scale` and `center`, in the data's axes, have one entry per marker or one for all; `origin`
    is in the world's. µSim advances all its files one row at a time, so they share `rate`.
    """
    if not 0 < rate < np.inf:
        raise MotorloopError(f"{kinematics}: the rate must be a positive number of Hz, not {rate}.")
    contents = load_pickle(kinematics)
    recordings = _arrays_by_condition(kinematics, contents)
    names = _marker_names(kinematics, contents)
    _check_kinematics(kinematics, recordings, names)
    recorded = _recorded_axes(kinematics, recordings)

    scales = _per_marker(kinematics, "scale", scale, (len(names),))
    centers = _per_marker(kinematics, "center", center, (len(names), 3))
    world_origin = _numbers(f"{kinematics}: origin", origin)
    if not scales.all():
        raise MotorloopError(f"{kinematics}: scale divides the recording, so it cannot be zero.")
    if world_origin.shape != (3,) or np.isnan(world_origin).any():
        raise MotorloopError(f"{kinematics}: origin must be three numbers, not {origin}.")

    def in_world(recording: np.ndarray) -> np.ndarray:
        offsets = np.where(recorded, recording.transpose(2, 0, 1), 0.0) / scales[:, None]
        return world_origin + (offsets + centers)[..., _WORLD_AXES]

    samples = {name: recording.shape[-1] for name, recording in recordings.items()}
    firing = _read_neurons(neurons, recordings) if neurons else {}
    features = _read_channels(stimulus, "features", recordings) if stimulus else {}
    muscles = read_emg(emg, samples) if emg else {}
    conditions = tuple(
        Condition(
            name=name,
            split="train" if _is_training(name) else "test",
            markers=Signal(in_world(recording), rate),
            neurons=Signal(firing[name], rate) if name in firing else None,
            stimulus=Signal(features[name], rate) if name in features else None,
            emg=Signal(muscles[name], rate) if name in muscles else None,
        )
        for name, recording in recordings.items()
    )
    return Movements(names, recorded[:, _WORLD_AXES], conditions)


def read_emg(path: Path, samples: Mapping[str, int]) -> _Arrays:
    """[time, channels] for conditions of `samples` rows; each channel peaks at 1 in training."""
    shapes = {name: (count,) for name, count in samples.items()}
    emg = _checked_channels(path, read_conditions(path), "channels", shapes, aligned=True)
    training = [values for name, values in emg.items() if _is_training(name)]
    peaks = abs(np.concatenate(training or list(emg.values()))).max(0)
    if not peaks.any():
        raise MotorloopError(f"{path}: no channel has any activity, so the EMG has no scale.")
    return {name: values / np.where(peaks > 0, peaks, 1) for name, values in emg.items()}


def read_conditions(path: Path) -> _Arrays:
    """Arrays by condition name, from one file with both splits or from a file for each.

    A flat `{0: array, ...}` does not say which split it holds, so its name must: X_train.pkl,
    with X_test.pkl beside it if there are test conditions.
    """
    contents = load_pickle(path)
    if isinstance(contents, dict) and "train" not in contents and path.stem.endswith("_train"):
        tests = path.with_stem(path.stem.removesuffix("train") + "test")
        contents = {"train": contents, "test": load_pickle(tests) if tests.is_file() else None}
    return _arrays_by_condition(path, contents)


def _is_training(condition: str) -> bool:
    return condition.startswith("train_")


def _numbers(subject: str, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value)
    except ValueError:
        raise MotorloopError(f"{subject} has rows of different lengths.") from None
    if array.dtype.kind not in "biuf":
        raise MotorloopError(f"{subject} must hold real numbers only, not {array.dtype.name}.")
    if np.isinf(array).any():
        first = np.argwhere(np.isinf(array))[0].tolist()
        raise MotorloopError(f"{subject}, of shape {array.shape}, is infinite at {first}.")
    return array.astype(float)


def _arrays_by_condition(path: Path, contents: Any) -> _Arrays:
    """Training conditions first, each split in the order of its keys."""
    if not isinstance(contents, dict):
        raise MotorloopError(
            f"{path}: expected {{'train': {{0: array, ...}}, 'test': {{...}}}}, "
            f"but it holds a {type(contents).__name__}."
        )
    if "train" not in contents:
        found = ", ".join(map(repr, contents)) or "(none)"
        raise MotorloopError(f"{path}: it has no 'train' key. Its keys: {found:.200}.")
    arrays: _Arrays = {}
    for split in _SPLITS:
        for label, value in _labelled(path, split, contents.get(split)):
            name = f"{split}_{label}"
            if name in arrays:
                raise MotorloopError(f"{path}: two keys of '{split}' both name condition {name}.")
            arrays[name] = _numbers(f"{path}: condition {name}", value)
    return arrays


def _labelled(path: Path, split: str, conditions: Any) -> list[tuple[int | str, Any]]:
    if conditions is None:
        return []
    # µSim only ever indexes its conditions by number, so lists and stacked arrays work there.
    if isinstance(conditions, list | tuple) or np.ndim(conditions) > 0:
        return list(enumerate(conditions))
    if not isinstance(conditions, dict):
        raise MotorloopError(
            f"{path}: '{split}' must be a dict of conditions, not a {type(conditions).__name__}."
        )
    labelled = [(_label(path, split, key), value) for key, value in conditions.items()]
    return sorted(labelled, key=lambda pair: (isinstance(pair[0], str), pair[0]))


def _label(path: Path, split: str, key: Any) -> int | str:
    """0, 0.0 and "0" are one label. Others must be fit to name a rollout's file."""
    match key:
        case int() | float() if 0 <= key < 1e18 and key == int(key):
            return int(key)
        case str() if re.fullmatch(r"[0-9]{1,18}", key):
            return int(key)
        case str() if re.fullmatch(r"[\w.-]{1,64}", key):
            return key
    raise MotorloopError(
        f"{path}: '{split}' has the key {key!r:.80}. A condition's key is a whole number from 0, "
        "or a short name of letters, digits, '_', '-' and '.'."
    )


def _marker_names(path: Path, contents: dict[Any, Any]) -> tuple[str, ...]:
    names = contents.get("marker_names")
    if isinstance(names, str):
        names = [names]
    if not (isinstance(names, list | tuple) and names) or not all(
        isinstance(name, str) and name for name in names
    ):
        raise MotorloopError(
            f"{path}: 'marker_names' must list a body or site for each marker, such as ['hand'], "
            f"not {names!r:.200}."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise MotorloopError(f"{path}: 'marker_names' repeats {', '.join(map(repr, repeated))}.")
    return tuple(names)


def _check_kinematics(path: Path, recordings: _Arrays, names: tuple[str, ...]) -> None:
    if not any(map(_is_training, recordings)):
        raise MotorloopError(f"{path}: 'train' holds no condition; at least one is needed.")
    for condition, recording in recordings.items():
        if recording.shape[:-1] != (len(names), 3) or recording.shape[-1] < _MIN_SAMPLES:
            raise MotorloopError(
                f"{path}: condition {condition} has shape {recording.shape}, but the markers "
                f"{list(names)} need [markers, 3, time]: ({len(names)}, 3, {_MIN_SAMPLES} or more)."
            )


def _recorded_axes(path: Path, recordings: _Arrays) -> np.ndarray:
    """[markers, 3], in the data's axes. NaN throughout only some conditions is a gap."""
    present = {name: ~np.isnan(recording).all(axis=-1) for name, recording in recordings.items()}
    for condition, axes in present.items():
        if not axes.any():
            raise MotorloopError(
                f"{path}: condition {condition}, of shape {recordings[condition].shape}, "
                "is all NaN, so there is nothing to track."
            )
    return np.logical_or.reduce(list(present.values()))


def _per_marker(path: Path, setting: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = _numbers(f"{path}: {setting}", value)
    for_all = (1, *shape[1:])
    if array.shape not in (shape, for_all):
        raise MotorloopError(
            f"{path}: {setting} has shape {array.shape}, but needs one entry per marker, "
            f"{shape}, or one for all, {for_all}."
        )
    if np.isnan(array).any():
        raise MotorloopError(f"{path}: {setting} holds NaN.")
    return np.broadcast_to(array, shape)


def _read_channels(
    path: Path, channels: str, recordings: _Arrays, aligned: bool = False
) -> _Arrays:
    """[time, channels] arrays; if `aligned`, with one row for each kinematic sample."""
    shapes = {name: recording.shape for name, recording in recordings.items()}
    arrays = _arrays_by_condition(path, load_pickle(path))
    return _checked_channels(path, arrays, channels, shapes, aligned)


def _checked_channels(
    path: Path, arrays: _Arrays, channels: str, shapes: Mapping[str, tuple[int, ...]], aligned: bool
) -> _Arrays:
    """`shapes` are those of the kinematics, with time last."""
    if not arrays:
        raise MotorloopError(f"{path}: it holds no condition.")
    first_name, first = next(iter(arrays.items()))
    for name, array in arrays.items():
        subject = f"{path}: condition {name} has shape {array.shape}"
        if name not in shapes:
            raise MotorloopError(
                f"{subject}, but no kinematics: {unknown_name('condition', name, shapes)}"
            )
        if array.ndim != 2 or len(array) < _MIN_SAMPLES or not array.size:
            raise MotorloopError(
                f"{subject}, but needs [time, {channels}], with {_MIN_SAMPLES} or more samples."
            )
        samples = shapes[name][-1]
        if aligned and len(array) != samples:
            remedy = "Transpose it" if array.shape[1] == samples else "Resample or trim it"
            raise MotorloopError(
                f"{subject}, but its kinematics, of shape {shapes[name]}, need "
                f"[time, {channels}] with {samples} rows, one for each sample. {remedy}."
            )
        if array.shape[1] != first.shape[1]:
            raise MotorloopError(
                f"{subject}, but {first_name} has {first.shape}. "
                f"Each is [time, {channels}], with the same {channels}."
            )
        if np.isnan(array).any():
            row, column = np.argwhere(np.isnan(array))[0]
            raise MotorloopError(
                f"{subject}, and is NaN at [{row}, {column}]. Only kinematics may have gaps."
            )
    return arrays


def _read_neurons(path: Path, recordings: _Arrays) -> _Arrays:
    # µSim looks neurons up by the kinematic sample's index, and the file states no rate. Another
    # length could be another rate or another window, so it is refused.
    firing = _read_channels(path, "neurons", recordings, aligned=True)
    peak = max(
        (abs(rates).max() for name, rates in firing.items() if _is_training(name)), default=0
    )
    if not peak:
        raise MotorloopError(
            f"{path}: no training condition has any activity, so the neurons have no scale."
        )
    return {name: rates / peak for name, rates in firing.items()}
