"""A run's own copy of its model, movements and calibration, in plain XML and NPZ."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from mjx_envs.bodies.model import MODEL_FILE, load_model
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Condition, Load, Movements, Signal
from mjx_envs.core.trials import SIGNALS, DenseStarts, Starts
from mjx_envs.tasks.tracking.calibration import Calibration, Scaling
from mjx_envs.tasks.tracking.usual import Usual
from motorloop.builders.prepared import PreparedTask, make_setup
from motorloop.config.schema import Config

CALIBRATION_PARTS: dict[str, Any] = {
    "starts": Starts,
    "obs": Scaling,
    "state": Scaling,
    "dense_starts": DenseStarts,
    "usual": Usual,
}
START_PREFIX, EVENT_PREFIX = "start.", "event."
OPTIONAL_ARRAYS = ("goal", "bump", "repeats")


def save_inputs(inputs: PreparedTask, folder: Path) -> None:
    inputs.model.save(folder / "model")
    movements = inputs.setup.movements
    arrays: dict[str, Any] = {
        "marker_names": movements.marker_names,
        "leverage": inputs.calibration.leverage,
        "recorded_axes": movements.recorded_axes,
        "condition_names": [condition.name for condition in movements.conditions],
        "splits": [condition.split for condition in movements.conditions],
        "onsets": [condition.onset for condition in movements.conditions],
        "first_times": [condition.start for condition in movements.conditions],
        "counts": [condition.count for condition in movements.conditions],
    }
    if movements.levers is not None:
        arrays["levers"] = movements.levers
    if movements.loads:
        arrays["load_bodies"] = movements.loads
    if movements.feet:
        arrays["feet"] = movements.feet
    if movements.carried is not None:
        arrays["carried"] = movements.carried
    if movements.weights is not None:
        arrays["marker_weights"] = movements.weights
    for event in movements.event_names:
        arrays[EVENT_PREFIX + event] = [c.events.get(event, np.nan) for c in movements.conditions]
    for index, condition in enumerate(movements.conditions):
        for name in OPTIONAL_ARRAYS:
            if (values := getattr(condition, name)) is not None:
                arrays[f"{name}.{index}"] = values
        for kind in SIGNALS:
            if (signal := getattr(condition, kind)) is not None:
                arrays |= {f"{kind}.{index}": signal.values, f"{kind}.{index}.rate": signal.rate}
                # All conditions have the same channels, so these are stored once.
                if signal.names:
                    arrays[f"{kind}.names"] = signal.names
                if signal.areas:
                    arrays[f"{kind}.areas"] = signal.areas
                if signal.peaks is not None:
                    arrays[f"{kind}.peaks"] = signal.peaks
    for part in CALIBRATION_PARTS:
        if (fields := getattr(inputs.calibration, part)) is not None:
            arrays |= {f"{part}.{name}": values for name, values in fields._asdict().items()}
    arrays |= {START_PREFIX + name: values for name, values in inputs.start.items()}
    arrays["start_saw"] = np.array(inputs.start_saw, str)
    # Recordings hardly compress, and trying takes a minute for thousands of trials.
    np.savez(folder / "task.npz", **arrays)
    if inputs.audit:
        found = json.dumps(inputs.audit, indent=2)
        (folder / "check.json").write_text(found + "\n", encoding="utf-8")


def load_inputs(config: Config, folder: Path) -> PreparedTask:
    model = load_model(folder / "model" / MODEL_FILE)
    try:
        with np.load(folder / "task.npz") as stored:
            arrays = dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise MotorloopError(f"cannot read {folder / 'task.npz'}: {error}") from error

    def words(key: str) -> tuple[str, ...]:
        return tuple(map(str, arrays.get(key, ())))

    channels = {
        kind: (words(f"{kind}.names"), arrays.get(f"{kind}.peaks"), words(f"{kind}.areas"))
        for kind in SIGNALS
    }

    def signals(index: int) -> dict[str, Any]:
        keys = {kind: f"{kind}.{index}" for kind in SIGNALS if f"{kind}.{index}" in arrays}
        return {
            kind: Signal(arrays[key], float(arrays[f"{key}.rate"]), *channels[kind])
            for kind, key in keys.items()
        }

    events = {
        k.removeprefix(EVENT_PREFIX): v for k, v in arrays.items() if k.startswith(EVENT_PREFIX)
    }

    def trial(index: int) -> dict[str, Any]:
        own = {name: float(at[index]) for name, at in events.items() if not np.isnan(at[index])}
        found: dict[str, Any] = {name: arrays.get(f"{name}.{index}") for name in OPTIONAL_ARRAYS}
        if "counts" in arrays:
            found["start"] = float(arrays["first_times"][index])
            found["count"] = int(arrays["counts"][index])
        return {"events": own} | found

    names, splits = arrays["condition_names"].tolist(), arrays["splits"].tolist()
    onsets = arrays.get("onsets", np.zeros(len(names))).tolist()
    conditions = tuple(
        Condition(name, splits[index], onset=onsets[index], **signals(index), **trial(index))
        for index, name in enumerate(names)
    )
    markers = tuple(arrays["marker_names"].tolist())
    loads = tuple(Load(*map(str, bodies)) for bodies in arrays.get("load_bodies", ()))
    axes, levers, carried = arrays["recorded_axes"], arrays.get("levers"), arrays.get("carried")
    weights, feet = arrays.get("marker_weights"), words("feet")
    movements = Movements(markers, axes, conditions, levers, loads, carried, weights, feet)
    parts: dict[str, Any] = {
        name: kind(*(arrays[f"{name}.{field}"] for field in kind._fields))
        for name, kind in CALIBRATION_PARTS.items()
        if name not in Calibration._field_defaults or f"{name}.{kind._fields[0]}" in arrays
    }
    calibration = Calibration(**parts, leverage=arrays["leverage"])
    weights = {
        k.removeprefix(START_PREFIX): v for k, v in arrays.items() if k.startswith(START_PREFIX)
    }
    seen = words("start_saw")
    return PreparedTask(model, make_setup(config, model, movements), calibration, weights, seen)
