"""Frames that a policy saw, above what it rebuilds or predicted."""

from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np

from agents.networks.controller import Params

SHOWN_FRAMES, SHOWN_WIDTH = 8, 1100


@cache
def _film(actor: Any) -> Any:
    return jax.jit(actor.film)


def film_strip(
    actor: Any, params: Params, obs: np.ndarray, steps: int | None = None
) -> np.ndarray | None:
    """An RGB image of moments from the first `steps` of `obs` [time, inputs], if the actor sees."""
    if not getattr(actor, "sees", False):
        return None
    moments = np.linspace(0, steps or len(obs) - 1, SHOWN_FRAMES).astype(int)
    rows = np.array(_film(actor)(params, obs, moments))[..., :3]
    framed = np.pad(
        np.nan_to_num(rows).clip(0, 1), [(0, 0)] * 2 + [(1, 1)] * 2 + [(0, 0)], constant_values=1
    )
    return np.vstack([np.hstack(row) for row in framed])


def save_film_strip(strip: np.ndarray | None, folder: Path) -> None:
    from matplotlib.image import imsave

    if strip is not None:
        zoom = max(1, SHOWN_WIDTH // strip.shape[1])
        imsave(folder / "frames.png", strip.repeat(zoom, 0).repeat(zoom, 1))
