"""What an evaluation or an experiment saves."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.runs.folder import write_atomically


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise MotorloopError(
            f"cannot read the rollouts in {folder}; write them with `motorloop evaluate`. "
            f"The cause: {error!s:.200}"
        ) from error


def write_metrics(metrics: dict[str, Any], folder: Path) -> dict[str, Any]:
    write_atomically(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")
    return metrics


def read_metrics(folder: Path) -> dict[str, Any]:
    with _reading(folder):
        return dict(json.loads((folder / "metrics.json").read_bytes()))


def read_rollouts(folder: Path) -> dict[str, dict[str, np.ndarray]]:
    rollouts = {}
    with _reading(folder):
        for name in read_metrics(folder)["conditions"]:
            with np.load(folder / f"{name}.npz") as stored:
                rollouts[name] = dict(stored)
    return rollouts
