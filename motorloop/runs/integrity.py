"""Hashes of a run's inputs, which tell when they, or the files that they came from, change."""

import hashlib
from pathlib import Path

import numpy as np

from mjx_envs.bodies.model import LoadedModel
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Movements
from mjx_envs.core.trials import SIGNALS
from motorloop.builders.prepared import PreparedTask
from motorloop.runs.folder import RunFolder


def data_hash(model: LoadedModel, movements: Movements) -> str:
    """Of what was read, wherever the files lay and whatever their format."""
    digest = hashlib.sha256(repr(movements.marker_names).encode())
    for name in sorted(model.files):
        digest.update(model.files[name])
    for condition in movements.conditions:
        for kind in SIGNALS:
            if (signal := getattr(condition, kind)) is not None:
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


def check_inputs(folder: RunFolder) -> None:
    for name, digest in folder.check_format().get("inputs", {}).items():
        path = folder.inputs / name
        if not path.is_file() or _file_hash(path) != digest:
            raise MotorloopError(
                f"{path} is missing or has changed since the run began, so training would not go "
                "on with the same model and data. Restore it from a copy, or choose another --out."
            )
