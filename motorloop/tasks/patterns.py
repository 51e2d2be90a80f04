"""Checks that a learner can take on a task's set of on/off patterns."""

import itertools

import numpy as np

from agents.discrete.layers import feature_count
from agents.discrete.settings import (
    DISCRETE_LEARNERS,
    Changing,
    DiscreteSettings,
    PerElectrodeSettings,
)
from agents.discrete.timetable import Timetable
from mjx_envs.errors import MotorloopError
from mjx_envs.protocol import ActionSet, EnvSpec, switches_of
from motorloop.config.schema import BaseConfig

MAX_FEATURES = 8192


def _check_stages(config: BaseConfig, settings: DiscreteSettings, actions: ActionSet) -> None:
    if len(actions.starts) > 1 and not isinstance(settings, Changing):
        able = (name for name, kind in DISCRETE_LEARNERS.items() if issubclass(kind, Changing))
        raise MotorloopError(
            f"the action set changes at step {actions.starts[1]:,}, and learner.name="
            f"{config.learner.name} needs a fixed one. Choose from: {', '.join(able)}."
        )
    envs = config.train.num_envs
    timetable = Timetable(actions, settings, envs)
    for stage, (start, end) in enumerate(itertools.pairwise(actions.starts)):
        if timetable.improves_from[stage] > timetable.begins[stage + 1]:
            raise MotorloopError(
                f"the action set changes at step {end:,}, before the learner has adapted to that "
                f"of step {start:,}, which takes {timetable.adaptation * envs:,} steps; "
                "lower learner.adaptation_steps"
            )


def _is_free_choice(available: np.ndarray, switches: int) -> bool:
    """Whether the patterns are all those of some of the switches."""
    used = switches_of(np.flatnonzero(available), switches).any(0)
    return bool(available.sum() == 2 ** used.sum())


def check_learner(config: BaseConfig, spec: EnvSpec) -> None:
    settings, actions = config.learner, spec.actions
    assert isinstance(settings, DiscreteSettings) and actions is not None
    if (count := feature_count(settings, spec.obs_size)) > MAX_FEATURES:
        raise MotorloopError(
            f"learner.features={settings.features} with learner.order={settings.order} on "
            f"{spec.obs_size} observations gives {count:,} features, and the limit is "
            f"{MAX_FEATURES:,}; lower the order, or use learner.features=learned"
        )
    _check_stages(config, settings, actions)
    if isinstance(settings, PerElectrodeSettings) and not all(
        _is_free_choice(available, spec.action_size) for available in actions.available
    ):
        raise MotorloopError(
            "learner.name=per_electrode sets each switch on its own, but this task allows only "
            "some of their combinations"
        )
