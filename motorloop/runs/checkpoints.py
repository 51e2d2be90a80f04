"""Orbax checkpoints: flat mappings of host arrays, which restore onto any devices."""

import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mjx_envs.core.errors import MotorloopError


def _named_leaves(tree: Any) -> list[tuple[str, Any]]:
    return [
        (jax.tree_util.keystr(path, simple=True, separator=".").replace("/", "."), leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    ]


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
        # Orbax cannot hold an array with no elements.
        arrays = {name: np.asarray(leaf) for name, leaf in _named_leaves(tree) if np.size(leaf)}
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

    def restore(self, template: Any) -> Any:
        """NumPy arrays in the structure of `template`, whose leaves give shapes and types."""
        path = self.folder / str(self.step)
        try:
            arrays = _checkpointer().restore(path)
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise MotorloopError(f"the checkpoint {path} is damaged: {error!s:.200}") from error
        leaves = []
        for name, like in _named_leaves(template):
            stored = arrays.get(name) if like.size else np.zeros(like.shape)
            if stored is None or np.shape(stored) != like.shape:
                found = "nothing" if stored is None else f"shape {np.shape(stored)}"
                raise MotorloopError(
                    f"the checkpoint {path} does not fit the run's config.yaml: "
                    f"for {name} of shape {like.shape} it holds {found}"
                )
            leaves.append(np.asarray(stored, like.dtype))
        return jax.tree.unflatten(jax.tree.structure(template), leaves)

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
