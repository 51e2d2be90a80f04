"""Draws the actions' embeddings beside their effects, in colours that match."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure

from agents.core.policy import Params, Picture
from agents.learners.discrete.policies import EmbeddingPolicy


def _on_plane(values: np.ndarray) -> np.ndarray:
    """[n, 2]: as they are or, with more columns, along their two principal axes."""
    if values.shape[1] > 2:
        centred = values - values.mean(0)
        values = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return np.pad(values, ((0, 0), (0, 2 - values.shape[1])))


def effect_colours(effects: np.ndarray) -> np.ndarray:
    """Hue gives the direction of each effect [n, 2], and saturation its size."""
    size = np.linalg.norm(effects, axis=-1)
    hue = np.arctan2(effects[:, 1], effects[:, 0]) / (2 * np.pi) % 1
    saturation = np.sqrt(size / (size.max() or 1))
    return hsv_to_rgb(np.stack([hue, saturation, np.full_like(hue, 0.85)], -1))


def embedding_map(embeddings: np.ndarray, effects: np.ndarray) -> Figure:
    figure = Figure(figsize=(11, 5), layout="constrained")
    colours, area = effect_colours(_on_plane(effects)), np.clip(20_000 / len(effects), 2, 60)
    shown = {"Displacement of each action": effects, "Its embedding": np.nan_to_num(embeddings)}
    for axes, (title, values) in zip(figure.subplots(1, 2), shown.items(), strict=True):
        axes.scatter(*_on_plane(values).T, s=area, c=colours, linewidths=0)
        count = values.shape[1]
        axes.set_title(title + f": 2 principal axes of {count}" * (count > 2))
        axes.set_aspect("equal", "datalim")
    return figure


def embedding_picture(policy: EmbeddingPolicy, params: Params) -> dict[str, Picture]:
    arrays, facts = policy.arrays(params), policy.facts(params)
    available = arrays["available"]
    canvas = FigureCanvasAgg(
        embedding_map(arrays["embeddings"][available], policy.effects[available])
    )
    canvas.draw()
    caption = "Hue gives the direction of an action's displacement, and saturation its size."
    if np.isfinite(facts["embedding_r2"]):
        caption = (
            f"The embeddings of the {facts['actions']:,} available actions explain their "
            f"displacements with a linear R² of {facts['embedding_r2']:.3f}. {caption}"
        )
    pixels = np.asarray(canvas.buffer_rgba())[..., :3] / 255
    return {"embeddings": Picture("Embeddings", caption, pixels)}
