"""Hashes of a run's inputs, which tell when they, or the files that they came from, change."""

import hashlib
from pathlib import Path

import numpy as np

from mjx_envs.bodies.model import LoadedModel
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Movements
from mjx_envs.core.trials import DERIVED_SIGNALS, SIGNALS
from motorloop.builders.prepared import PreparedTask
from motorloop.config.schema import Config
from motorloop.runs.folder import RunFolder


def data_hash(model: LoadedModel, movements: Movements) -> str:
    """Of what was read, wherever the files lay and whatever their format."""
    digest = hashlib.sha256(repr(movements.marker_names).encode())
    for name in sorted(model.files):
        digest.update(model.files[name])
    if movements.weights is not None:
        digest.update(movements.weights.tobytes())
    for load in movements.loads:
        digest.update(repr(tuple(load)).encode())
    for condition in movements.conditions:
        # Stored hashes lack the arrival. A generated one follows from the path, and a recorded one
        # shows in the goal, unless data.goal gives that.
        events = sorted((k, float(at)) for k, at in condition.events.items() if k != "arrive")
        vectors = [
            np.asarray(x).tolist() for x in (condition.goal, condition.bump) if x is not None
        ]
        digest.update("".join(map(repr, events + vectors)).encode())
        for kind in SIGNALS:
            if (signal := getattr(condition, kind)) is not None and kind not in DERIVED_SIGNALS:
                about = (condition.name, condition.split, kind, float(signal.rate))
                digest.update(" ".join(map(str, about)).encode())
                digest.update(np.ascontiguousarray(signal.values).tobytes())
    return digest.hexdigest()


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def record_inputs(folder: RunFolder, inputs: PreparedTask | None) -> None:
    # The checks' findings are there to be read, and training does not need them.
    files = (p for p in sorted(folder.inputs.rglob("*")) if p.is_file() and p.name != "check.json")
    folder.amend_manifest(
        data_hash=data_hash(inputs.model, inputs.setup.movements) if inputs else None,
        inputs={path.relative_to(folder.inputs).as_posix(): _file_hash(path) for path in files},
    )


def _changed_inputs(folder: RunFolder) -> list[Path]:
    digests = {folder.inputs / n: x for n, x in folder.check_format().get("inputs", {}).items()}
    return [path for path, x in digests.items() if not path.is_file() or _file_hash(path) != x]


def check_inputs(folder: RunFolder) -> None:
    if changed := _changed_inputs(folder):
        raise MotorloopError(
            f"{changed[0]} is missing or has changed since the run began, so training would not go "
            "on with the same model and data. Restore it from a copy, or choose another --out."
        )


def edit_warnings(folder: RunFolder, config: Config) -> list[str]:
    """An edit may be meant, but the scores are then not those of the run as it was trained."""
    edited = [path.relative_to(folder.path).as_posix() for path in _changed_inputs(folder)]
    trained, now = folder.check_format().get("config", {}), config.model_dump(mode="json")
    for section in ("model", "task", "controller"):
        for key, value in trained.get(section, {}).items():
            # Paths are made absolute as they are read, so they move with the folder.
            if key != "start_from" and now.get(section, {}).get(key) != value:
                edited.append(f"{section}.{key} in {folder.config.name}")
    warning = f"These scores follow edits that were made after training: {', '.join(edited):.300}."
    return [warning] if edited else []
