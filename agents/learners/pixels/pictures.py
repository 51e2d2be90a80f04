"""Frames that a policy saw, above what it rebuilds or predicted."""

from functools import lru_cache
from typing import Any

import jax
import numpy as np

from agents.core.policy import Params, Picture

SHOWN_FRAMES = 8


@lru_cache(4)
def _film(actor: Any) -> Any:
    return jax.jit(actor.film)


def film_strip(actor: Any, params: Params, obs: np.ndarray, below: str) -> dict[str, Picture]:
    """Moments spread over `obs` [time, inputs], if the actor sees."""
    if not actor.sees:
        return {}
    moments = np.linspace(0, len(obs) - 1, SHOWN_FRAMES).astype(int)
    # Padded, so that episodes of any length share one compiled program.
    padded = np.pad(obs, ((0, max(0, actor.spec.episode_steps + 1 - len(obs))), (0, 0)), "edge")
    rows = np.array(_film(actor)(params, padded, moments))[..., :3]
    framed = np.pad(
        np.nan_to_num(rows).clip(0, 1), [(0, 0)] * 2 + [(1, 1)] * 2 + [(0, 0)], constant_values=1
    )
    caption = f"Frames of one episode and, below them, what {below}."
    pixels = np.vstack([np.hstack(row) for row in framed])
    return {"frames": Picture("Sight", caption, pixels, tag="reconstructions")}
