"""Lays out a paradigm's blocks, and refuses those that a run cannot do. It compiles nothing."""

from typing import NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from mjx_envs.tasks.tracking.paradigm.settings import Block, Paradigm
from motorloop.builders.task import BuiltTask
from motorloop.evaluation.paradigm.learning import Plasticity
from motorloop.evaluation.paradigm.rows import is_probed
from motorloop.evaluation.paradigm.schedule import Schedule, most_commands, schedule_of
from motorloop.evaluation.paradigm.trials import Mode

MAX_BLOCK_BYTES = 2**32


class BlockPlan(NamedTuple):
    plasticity: Plasticity
    modes: dict[str, Mode]  # by block, as the next is
    schedules: dict[str, Schedule]
    commands: dict[Mode, int]  # no trial lasts longer


def _mode(paradigm: Paradigm, block: Block) -> Mode:
    kinds = [paradigm.kinds[name] for name in paradigm.named(block.trials)]
    return Mode(paradigm.learns_in(block), block.noise, any(map(is_probed, kinds)))


def plan_blocks(built: BuiltTask, seed: int) -> BlockPlan:
    setup, actor = built.rig.setup, built.actor
    paradigm, model = setup.paradigm, setup.model
    if actor.controller is not actor:
        raise MotorloopError(
            f"paradigm.blocks need a plain recurrent controller, which "
            f"learner.name={built.config.learner.name} does not have"
        )
    plasticity = Plasticity(paradigm.learning, actor.param_shapes())
    modes = {name: _mode(paradigm, block) for name, block in paradigm.blocks.items()}
    if any(mode.learns for mode in modes.values()) and not built.rig.physics.differentiable:
        raise MotorloopError(
            "paradigm.learning follows gradients through the body, which the back end "
            f"{built.engine.reason} cannot give"
        )
    schedules = {
        name: schedule_of(setup, block, np.random.default_rng([seed, index]))
        for index, (name, block) in enumerate(paradigm.blocks.items())
    }
    commands = dict.fromkeys(modes.values(), 0)
    row_bytes = 4 * (built.actor.controller.units + 5 * model.nu + model.nq + 16)
    for name, schedule in schedules.items():
        mode = modes[name]
        commands[mode] = max(commands[mode], most_commands(setup, schedule))
        if len(schedule.kind) * commands[mode] * row_bytes > MAX_BLOCK_BYTES:
            raise MotorloopError(
                f"block '{name}' would save over {MAX_BLOCK_BYTES >> 30} GiB; split it in two"
            )
    return BlockPlan(plasticity, modes, schedules, commands)


def check_blocks(built: BuiltTask) -> None:
    """Refuses before training what could not be run after it."""
    if built.config.paradigm.blocks:
        plan_blocks(built, built.config.seed)
