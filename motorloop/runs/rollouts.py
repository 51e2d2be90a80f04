"""What an evaluation or an experiment saves."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.runs.folder import write_atomically


class Evaluation(NamedTuple):
    metrics: dict[str, Any]
    rollouts: Mapping[str, dict[str, Any]] = {}
    arrays: Mapping[str, np.ndarray] = {}  # about the policy itself
    pictures: Mapping[str, Any] = {}
    is_bulky: bool = False  # whether its rollouts are worth compressing


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise MotorloopError(
            f"cannot read the rollouts in {folder}; write them with `motorloop evaluate`. "
            f"The cause: {error!s:.200}"
        ) from error


def write_evaluation(evaluation: Evaluation, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save: Any = np.savez_compressed if evaluation.is_bulky else np.savez
    for name, rollout in evaluation.rollouts.items():
        save(folder / f"{name}.npz", **rollout)
    for name, values in evaluation.arrays.items():
        np.save(folder / f"{name}.npy", values)
    write_atomically(folder / "metrics.json", json.dumps(evaluation.metrics, indent=2) + "\n")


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
