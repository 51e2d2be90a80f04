"""Checks that a learner can take on a task's set of on/off patterns, and says how it will."""

import itertools
from collections.abc import Iterator

import numpy as np

from agents.learners.discrete.layers import feature_count
from agents.learners.discrete.settings import (
    Changing,
    DiscreteSettings,
    PerElectrodeSettings,
)
from agents.learners.discrete.timetable import Timetable
from agents.learners.learner import Job
from mjx_envs.core.env import ActionSet, EnvSpec, switches_of
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.registry import registered

MAX_FEATURES = 8192
LEAST_STEPS_PER_PATTERN = 5


def _check_stages(
    settings: DiscreteSettings, actions: ActionSet, timetable: Timetable, envs: int
) -> None:
    if len(actions.starts) > 1 and not isinstance(settings, Changing):
        able = (name for name, kind in registered("learner").items() if issubclass(kind, Changing))
        raise MotorloopError(
            f"the action set changes at step {actions.starts[1]:,}, and learner.name="
            f"{settings.name} needs a fixed one. Choose from: {', '.join(able)}."
        )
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


def check_features(settings: DiscreteSettings, spec: EnvSpec) -> None:
    if (count := feature_count(settings, spec.obs_size)) > MAX_FEATURES:
        raise MotorloopError(
            f"learner.features={settings.features} with learner.order={settings.order} on "
            f"{spec.obs_size} observations gives {count:,} features, and the limit is "
            f"{MAX_FEATURES:,}; lower the order, or use learner.features=learned"
        )


def check_action_set(settings: DiscreteSettings, job: Job) -> Iterator[str]:
    spec, actions, envs = job.env.spec, job.env.spec.actions, job.num_envs
    assert actions is not None
    timetable, counts = Timetable(actions, settings, envs), actions.available.sum(1)
    _check_stages(settings, actions, timetable, envs)
    if isinstance(settings, PerElectrodeSettings) and not all(
        _is_free_choice(available, spec.action_size) for available in actions.available
    ):
        raise MotorloopError(
            "learner.name=per_electrode sets each switch on its own, but this task allows only "
            "some of their combinations"
        )
    stages = (f"{n:,} from step {step:,}" for n, step in zip(counts, actions.starts, strict=True))
    yield f"Patterns: {'; '.join(stages)}."
    if not (steps := timetable.adaptation * envs):
        return
    yield f"Adapting takes {steps:,} steps of random patterns, in which the policy does not learn."
    if timetable.improves_from[0] * envs > job.max_steps:
        yield (
            f"Warning: train.max_steps={job.max_steps} ends before the first adaptation "
            "does, so the embeddings and the policy will be untrained. Lower "
            "learner.adaptation_steps, or resume with more steps."
        )
    if steps < LEAST_STEPS_PER_PATTERN * counts.max():
        yield (
            f"Warning: that tries each of {counts.max():,} patterns about "
            f"{steps / counts.max():.2g} times, which is too few; raise learner.adaptation_steps."
        )
