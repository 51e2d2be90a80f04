"""What an evaluation or an experiment saves."""

import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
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


class SavedRollouts(Mapping[str, dict[str, np.ndarray]]):
    """Each is read when it is asked for, since together they may not fit in memory."""

    def __init__(self, folder: Path, names: Iterable[str] = ()):
        self.folder = folder
        self._names = dict.fromkeys(names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> dict[str, np.ndarray]:
        return self.read(name)

    def __setitem__(self, name: str, rollout: dict[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        np.savez(self.folder / f"{name}.npz", **rollout)
        self._names[name] = None

    def read(self, name: str, *keys: str) -> dict[str, np.ndarray]:
        """Those of `keys` that it has; by default, all of its arrays."""
        if name not in self:
            raise KeyError(name)
        with _reading(self.folder), np.load(self.folder / f"{name}.npz") as stored:
            return {key: stored[key] for key in keys or stored.files if key in stored.files}


def write_evaluation(evaluation: Evaluation, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save: Any = np.savez_compressed if evaluation.is_bulky else np.savez
    is_saved = isinstance(evaluation.rollouts, SavedRollouts)
    for name, rollout in () if is_saved else evaluation.rollouts.items():
        save(folder / f"{name}.npz", **rollout)
    for name, values in evaluation.arrays.items():
        np.save(folder / f"{name}.npy", values)
    write_atomically(folder / "metrics.json", json.dumps(evaluation.metrics, indent=2) + "\n")


def read_metrics(folder: Path) -> dict[str, Any]:
    with _reading(folder):
        return dict(json.loads((folder / "metrics.json").read_bytes()))


def read_rollouts(folder: Path) -> SavedRollouts:
    with _reading(folder):
        return SavedRollouts(folder, read_metrics(folder)["conditions"])
