"""Frames that a policy saw, above what its decoder makes of them."""

from functools import cache
from pathlib import Path
from typing import Any

import jax
import numpy as np

from agents.actor import Params
from agents.pixels.actor import SeeingActor

SHOWN_FRAMES, SHOWN_WIDTH = 8, 1100


@cache
def _reconstruct(actor: SeeingActor) -> Any:
    return jax.jit(actor.reconstruct)


def film_strip(actor: Any, params: Params, obs: np.ndarray) -> np.ndarray | None:
    """An RGB image of moments from one episode's `obs` [time, inputs], if the actor sees."""
    if not (isinstance(actor, SeeingActor) and actor.sees):
        return None
    moments = np.linspace(0, len(obs) - 1, SHOWN_FRAMES).astype(int)
    stacks = np.maximum(moments[:, None] + np.arange(1 - actor.count, 1), 0)
    rows = np.array(_reconstruct(actor)(params, obs[stacks]))[..., :3]
    framed = np.pad(
        np.nan_to_num(rows).clip(0, 1), [(0, 0)] * 2 + [(1, 1)] * 2 + [(0, 0)], constant_values=1
    )
    return np.vstack([np.hstack(row) for row in framed])


def save_film_strip(actor: Any, params: Params, obs: np.ndarray, folder: Path) -> None:
    from matplotlib.image import imsave

    if (strip := film_strip(actor, params, obs)) is not None:
        zoom = max(1, SHOWN_WIDTH // strip.shape[1])
        imsave(folder / "frames.png", strip.repeat(zoom, 0).repeat(zoom, 1))
