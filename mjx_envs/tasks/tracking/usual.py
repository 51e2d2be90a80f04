"""What the training movements usually ask of the muscles, which receptors and effort scale to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mjx_envs.bodies.effort import full_levels
from mjx_envs.tasks.tracking.demands import Demands
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup

FRAMES = 96
# A movement that needs next to nothing must not make every twitch ruinous.
LEAST_ACTIVATION = 0.02


class Usual(NamedTuple):
    muscle_length: np.ndarray  # [nu]; the mean
    activation: np.ndarray  # the root mean square of the least activations that make the movements


def find_usual(setup: TrackingSetup, motions: Sequence[Motion]) -> Usual:
    training = motions[: setup.playback.training_count]
    fields = zip(*training, strict=True)
    whole = Motion._make(None if own[0] is None else np.concatenate(own) for own in fields)
    whole, demands = whole._replace(qacc=np.nan_to_num(whole.qacc)), Demands.of(setup)
    frames = np.random.default_rng(0).permutation(len(whole.qpos))[:FRAMES]
    lengths = [demands.muscle_lengths(whole.qpos[frame]) for frame in frames]
    if plans := [c.feedforward.values for c in setup.movements.training if c.feedforward]:
        least = list(np.vstack(plans) / full_levels(setup.model, setup.ctrl_range))
    else:
        least = [demands.least_effort(*whole.at(frame)) for frame in frames]
    activation = max(float(np.sqrt(np.mean(np.square(least)))), LEAST_ACTIVATION)
    return Usual(np.array(lengths).mean(0, np.float32), np.array(activation, np.float32))
