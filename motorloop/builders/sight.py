"""Checks that a learner's encoder and decoder suit what the task shows it."""

from agents.learners.curiosity.settings import BayesianCuriositySettings, CuriositySettings
from agents.learners.pixels.networks import trunk_side
from agents.learners.pixels.settings import SacAeSettings
from mjx_envs.core.env import EnvSpec
from mjx_envs.core.errors import MotorloopError


def check_sight(settings: SacAeSettings, spec: EnvSpec) -> None:
    side = spec.image.shape[0]
    if settings.encoder != "pixels":
        if side:
            raise MotorloopError(
                f"task.senses has a camera, which learner.encoder={settings.encoder} cannot use"
            )
        return
    if not side:
        raise MotorloopError("learner.encoder=pixels needs `camera` among task.senses")
    count = settings.convolutions
    if trunk_side(side, count) < 1:
        raise MotorloopError(
            f"learner.convolutions={count} leave nothing of a {side}×{side} image; "
            f"they need task.camera.size={4 * count} or more"
        )
    if settings.decoder == "pixels" and side % 2:
        raise MotorloopError(
            f"the decoder would rebuild a {side}×{side} image as {side + 1}×{side + 1}; "
            f"use task.camera.size={side - 1} or {side + 1}"
        )


def check_foresight(settings: CuriositySettings, spec: EnvSpec) -> None:
    side = spec.image.shape[0]
    if side % 4:
        raise MotorloopError(
            f"the forward model doubles an image twice, so it cannot predict one of {side}×{side}; "
            f"use a size of {side // 4 * 4} or {side // 4 * 4 + 4}"
        )
    if isinstance(settings, BayesianCuriositySettings) and settings.look_ahead > spec.episode_steps:
        raise MotorloopError(
            f"learner.look_ahead={settings.look_ahead} is past the end of an episode, "
            f"which has {spec.episode_steps} steps"
        )
