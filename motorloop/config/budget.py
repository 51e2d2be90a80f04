"""Sizes training for an accelerator, where time goes by iterations and width is nearly free.

So a budget there is a number of iterations, and a smaller request never comes to more of them.
"""

import math
from collections.abc import Collection
from typing import Any

from agents.learners.learner import EVALUATIONS, SAVES, Learner
from motorloop.config.parsing import Flat
from motorloop.config.schema import MOST_STEPS, Config

WIDTH_BITS = 5  # a width that is chosen here has this many, so that devices can share it evenly


def learner_defaults(learner: Any, accelerator: bool, task: Any) -> Flat:
    """Of those two classes. A user's learner need give only some of the budget."""
    return Learner.defaults(accelerator, task) | learner.defaults(accelerator, task)


def _defaults(config: Config, accelerator: bool) -> Flat:
    return learner_defaults(type(config.learner), accelerator, type(config.task))


def default_iterations(config: Config) -> int:
    """Those of its learner's default budget on an accelerator, under that learner's defaults."""
    defaults, fields = _defaults(config, True), type(config.learner).model_fields
    usual = {
        name: defaults.get(f"learner.{name}", field.get_default(call_default_factory=True))
        for name, field in fields.items()
        if not field.is_required()
    }
    steps = config.learner.model_copy(update=usual).steps_per_iteration
    return max(1, defaults["train.max_steps"] // (defaults["train.num_envs"] * steps))


def default_width(config: Config) -> int:
    """The learner's own on an accelerator or, if it does not go wide there, the config's."""
    narrow, wide = (_defaults(config, flag)["train.num_envs"] for flag in (False, True))
    return config.train.num_envs if wide == narrow else wide


def _narrowed(config: Config, on_cpu: Config, iterations: int) -> Config:
    """As wide as leaves that many iterations in `max_steps`, with no more updates than a CPU's."""
    train, learner = config.train, config.learner
    each_env = train.max_steps // learner.steps_per_iteration
    least = (on_cpu.steps_per_iteration * learner.updates_per_iteration) // (
        on_cpu.learner.updates_per_iteration * learner.steps_per_iteration
    )
    envs = each_env // iterations
    if min(least, train.num_envs) > each_env:
        envs = least = each_env  # there is room for only one iteration
    if max(envs, least) >= train.num_envs:
        return config
    envs -= envs % 2 ** max(0, envs.bit_length() - WIDTH_BITS) * (envs > least)
    share = train.devices or 1
    envs = max(max(envs, least) // share, 1) * share
    # What is left over after rounding would otherwise give some smaller budgets more updates.
    steps = min(train.max_steps, iterations * envs * learner.steps_per_iteration)
    return config.with_train(num_envs=envs, max_steps=steps)


def _periods(config: Config) -> Flat:
    """A count of n is exact once there are n² iterations, so shorter runs have fewer."""
    iterations = max(1, config.total_iterations)
    evaluating, saving = (
        -(-iterations // min(most, math.isqrt(iterations))) * config.steps_per_iteration
        for most in (EVALUATIONS, SAVES)
    )
    logging = evaluating if evaluating % 2 else evaluating // 2
    return {"log_every": logging, "evaluate_every": evaluating, "save_every": saving}


def decaying_within(config: Config, iterations: int) -> Config:
    """For a file's budget and decay under another learner, which may update less often."""
    most = iterations * config.learner.updates_per_iteration
    if (getattr(config.learner, "decay_updates", None) or 0) <= most:
        return config
    learner = config.learner.model_copy(update={"decay_updates": most})
    return config.model_copy(update={"learner": learner})


def for_accelerator(
    config: Config, on_cpu: Config, stated: Collection[str], iterations: int
) -> Config:
    """`stated` are the keys of `train` that must stay as they are; the rest follow."""
    if "max_steps" not in stated:
        steps = min(iterations * config.steps_per_iteration, MOST_STEPS)
        config = config.with_train(max_steps=steps)
    elif "num_envs" not in stated:
        config = _narrowed(config, on_cpu, iterations)
    return config.with_train(**{k: x for k, x in _periods(config).items() if k not in stated})
