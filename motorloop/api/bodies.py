"""The public functions that hand a config's task to a user's own loop."""

from typing import TYPE_CHECKING

from motorloop.api.configs import Overrides, Source, as_flat, prepare, read_request
from motorloop.builders.forking import fork_error, is_forked, note_use
from motorloop.config.loading import DEFAULT_CONFIG
from motorloop.reports.terminal import Terminal

if TYPE_CHECKING:
    import gymnasium

    from motorloop.builders.plain_body import Body
    from motorloop.builders.task import BuiltTask


def _built(config: Source, overrides: Overrides, gradients: bool | None) -> "BuiltTask":
    if is_forked():
        raise fork_error()
    request = read_request(config, as_flat(overrides, config))
    request.resolve(accelerator=False)  # so that a mistake does not wait for JAX

    from motorloop.builders.body import resolve
    from motorloop.builders.compilation import cache_on_disk
    from motorloop.builders.task import BuiltTask

    note_use()
    cache_on_disk()
    resolved = resolve(request, accelerator=False)
    physics = None if gradients is None else (resolved.physics.backend, gradients)
    return BuiltTask(resolved, prepare(resolved, Terminal().say, request.path), physics=physics)


def make_body(
    config: Source = DEFAULT_CONFIG, overrides: Overrides = (), *, gradients: bool = True
) -> "Body":
    """A config's body at its task, as a batched, jittable and differentiable `reset` and `step`.

    Args:
        config: As in `train`. Its model, data, task, senses and noise apply.
        overrides: As in `train`.
        gradients: Make it false for a model, or a `physics.backend`, that cannot be
            differentiated.

    Returns:
        A `Body`.
    """
    built = _built(config, overrides, gradients)

    from motorloop.builders.plain_body import Body

    return Body(built.config.task.build_whole_episodes(built.rig))


def make_env(config: Source = DEFAULT_CONFIG, overrides: Overrides = ()) -> "gymnasium.Env":
    """A config's training task, with its noise, as one Gymnasium environment.

    It steps one body for each call from Python, so it is far slower than `make_body`. For
    several processes, give `AsyncVectorEnv` the option `context="spawn"`.

    Args:
        config: As in `train`.
        overrides: As in `train`.

    Returns:
        The environment. The `info` of each step has the terms of the reward.
    """
    if is_forked():
        from motorloop.builders.gym import ForkedEnv

        return ForkedEnv()
    env = _built(config, overrides, None).env

    from motorloop.builders.gym import MuscleGymEnv, PatternGymEnv

    return MuscleGymEnv(env) if env.spec.actions is None else PatternGymEnv(env, env.spec.actions)
