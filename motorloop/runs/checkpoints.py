"""Orbax checkpoints: flat mappings of host arrays, which restore onto any devices."""

import shutil
import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

from agents.core.policy import Acting
from agents.core.trees import from_named, to_named
from mjx_envs.core.errors import MotorloopError
from motorloop.builders.task import BuiltTask
from motorloop.runs import migrations
from motorloop.runs.folder import FORMAT


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    # One process reads or writes alone, without waiting for the others of a distributed run.
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


class Slot:
    """Holds one checkpoint, in a folder named by its step.

    Orbax writes under a temporary name and then renames; only after that is the old one removed.
    """

    def __init__(self, folder: Path):
        self.folder = folder.absolute()

    @property
    def step(self) -> int | None:
        return max((int(p.name) for p in self.folder.glob("*") if p.name.isdigit()), default=None)

    def save(self, step: int, tree: Any) -> None:
        kept = self.step
        if kept == step:
            return
        arrays = to_named(tree) | {"format": np.asarray(FORMAT)}
        self.clear(keep=kept)
        try:
            _checkpointer().save(self.folder / str(step), arrays)
        except (OSError, ValueError, RuntimeError) as error:
            self.clear(keep=kept)
            intact = "" if kept is None else f" The one from step {kept} is intact."
            raise MotorloopError(
                f"cannot write a checkpoint into {self.folder}; is the disk full?{intact} "
                f"The cause: {error!s:.200}"
            ) from error
        self.clear(keep=step)

    def restore(self, template: Any, built: BuiltTask | None = None) -> Any:
        """NumPy arrays in the structure of `template`. An old training state needs `built`."""
        path = self.folder / str(self.step)
        try:
            arrays = _checkpointer().restore(path)
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise MotorloopError(f"the checkpoint {path} is damaged: {error!s:.200}") from error
        if "format" not in arrays:
            arrays = migrations.from_format_1(arrays, built)
        try:
            return from_named(arrays, template)
        except MotorloopError as error:
            raise MotorloopError(
                f"the checkpoint {path} does not fit the run's config.yaml: {error}"
            ) from error

    def clear(self, keep: int | None = None) -> None:
        for entry in sorted(self.folder.glob("*/")):
            if entry.name != str(keep):
                # Renamed first, so that a half-removed checkpoint is never taken for a whole one.
                shutil.rmtree(entry.rename(entry.with_name(entry.name + ".old")))


class Checkpoints:
    """`latest` is the whole training state; `best` is a policy with its loss."""

    def __init__(self, folder: Path):
        self.latest = Slot(folder / "latest")
        self.best = Slot(folder / "best")
        self._untrained = folder / "untrained.npz"

    def save_untrained(self, params: Any) -> None:
        self._untrained.parent.mkdir(parents=True, exist_ok=True)
        np.savez(self._untrained, allow_pickle=False, **to_named(params))

    def untrained(self, actor: Acting, seed: int) -> Any:
        """The weights that training began with or, if it inherited those, fresh ones."""
        if not self._untrained.exists():
            return migrations.first_weights(actor, seed)
        try:
            with np.load(self._untrained) as stored:
                return from_named(stored, actor.param_shapes())
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise MotorloopError(f"{self._untrained} is damaged: {error!s:.200}") from error

    def save_best(self, step: int, params: Any, loss: float) -> None:
        self.best.save(step, {"policy": params, "loss": np.float64(loss)})

    def best_policy(self, template: Any) -> Any:
        if self.best.step is None:
            raise MotorloopError(f"{self.best.folder} holds no checkpoint yet")
        return self.best.restore({"policy": template})["policy"]

    def best_loss(self) -> float | None:
        if self.best.step is None:
            return None
        return float(self.best.restore({"loss": np.float64(0)})["loss"])
