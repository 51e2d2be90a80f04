"""Embeddings that a learner is given: from a file, or the task's own displacements."""

from pathlib import Path

import numpy as np

from agents.learners.discrete.settings import Embedded
from mjx_envs.core.env import EnvSpec
from mjx_envs.core.errors import MotorloopError

FILE = "embeddings.npy"


def _read(path: Path, shape: tuple[int, int]) -> np.ndarray:
    try:
        # Mapped, so that a wrong shape is refused before anything is read.
        values = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError) as error:
        raise MotorloopError(
            f"learner.embeddings_from: cannot read {path} as a NumPy .npy array: {error}"
        ) from error
    if values.shape != shape:
        raise MotorloopError(
            f"learner.embeddings_from: {path} has shape {values.shape}, but {shape[0]:,} actions "
            f"and learner.dimensions={shape[1]} need {shape}"
        )
    if values.dtype.kind not in "fiu" or not np.all((values >= -1) & (values <= 1)):
        raise MotorloopError(f"learner.embeddings_from: {path} must hold numbers from -1 to 1")
    return np.array(values, np.float32)


def given_embeddings(settings: Embedded, spec: EnvSpec, stored: Path | None) -> np.ndarray | None:
    """[actions, d]; None where they are learned from scratch."""
    if settings.embeddings == "learned":
        return None
    assert spec.actions is not None
    effects = spec.actions.effects
    if settings.embeddings_from is not None:
        path = stored / FILE if stored else Path(settings.embeddings_from)
        return _read(path, (len(effects), settings.dimensions))
    if effects.shape[1] != settings.dimensions:
        raise MotorloopError(
            f"this task's displacements have {effects.shape[1]} axes, so "
            f"learner.embeddings=displacements needs learner.dimensions={effects.shape[1]}"
        )
    low, span = effects.min(0), np.ptp(effects, axis=0)
    return (2 * (effects - low) - span) / np.where(span > 0, span, 1)


def save_embeddings(embeddings: np.ndarray | None, folder: Path) -> None:
    if embeddings is not None:
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / FILE, embeddings)


def explained_share(embeddings: np.ndarray, effects: np.ndarray) -> float:
    """R² of the best affine map from embeddings to effects, over all axes together."""
    inputs, outputs = (x - x.mean(0, dtype=float) for x in (embeddings, effects))
    fits_anything = len(inputs) <= inputs.shape[1] + 1
    if fits_anything or not (np.isfinite(inputs).all() and outputs.any()):
        return float("nan")
    residual = outputs - inputs @ np.linalg.lstsq(inputs, outputs)[0]
    return float(1 - np.sum(residual**2) / np.sum(outputs**2))
