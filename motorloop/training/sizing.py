"""Fits runs to the machine: how many devices they take, and how many of them train at once."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import jax

from agents.learners.learner import Job, Learner
from mjx_envs.core.xla import older_emitters
from motorloop.builders.memory import free_bytes
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import Config
from motorloop.config.validation import to_flat
from motorloop.training import devices
from motorloop.training.loop import Schedule
from motorloop.training.trainer import CompiledTrainer

# With fewer, devices spend longer waiting for each other than they save.
LEAST_ENVS_PER_CORE, LEAST_ENVS_PER_ACCELERATOR = 16, 4096
USABLE_SHARE = 0.8  # of the memory, for a sweep
FILES_PER_RUN, OTHER_FILES = 5, 128  # that are open while it trains


def swept_values(configs: Sequence[Config]) -> dict[str, list[float]]:
    """Each traced key on which they differ, with every run's value."""
    flats = [to_flat(config) for config in configs]
    values = {key: [flat[key] for flat in flats] for key in flats[0] if configs[0].is_traced(key)}
    return {key: column for key, column in values.items() if len(set(column)) > 1}


def _trainer(configs: Sequence[Config], built: BuiltTask, mesh: Any, size: int) -> CompiledTrainer:
    config = configs[0]

    def make_job(traced: dict[str, Any], trials: Any) -> tuple[Learner, Job]:
        own = config.with_traced(traced)
        return own.learner, built.job(own, trials)

    seeds, options = [config.seed for config in configs], dict(built.engine.cpu_options or {})
    if built.engine.name == "fused" and built.actor.controller is built.actor:
        options |= older_emitters()  # a recurrent controller's time goes into matrix products
    return CompiledTrainer(
        make_job, seeds, swept_values(configs), mesh, options, built.trials, size
    )


def useful_devices(envs: int) -> int:
    return envs // (LEAST_ENVS_PER_ACCELERATOR if devices.on_accelerator() else LEAST_ENVS_PER_CORE)


def trace_trainer(config: Config, built: BuiltTask) -> CompiledTrainer:
    """For its shapes alone, whatever this machine has room for."""
    return _trainer([config], built, devices.first(1), 1)


def make_trainer(configs: Sequence[Config], built: BuiltTask) -> CompiledTrainer:
    """Of many runs, it takes as many at a time as fit, in groups that share its one program."""
    train = configs[0].train
    if len(configs) == 1:
        useful = useful_devices(train.num_envs) if configs[0].learner.splits_environments else 1
        mesh = devices.make_mesh(
            train.devices,
            train.num_envs,
            "train.num_envs",
            1 if built.engine.has_threads else useful,
        )
        trainer = _trainer(configs, built, mesh, 1)
    else:
        trainer = _for_sweep(configs, built)
    sizes = "learner.replay_size" + ", the image's size" * bool(built.spec.image.shape[0])
    devices.check_memory(trainer.mesh, trainer.state_bytes, f"Lower {sizes} or train.num_envs.")
    return trainer


def _for_sweep(configs: Sequence[Config], built: BuiltTask) -> CompiledTrainer:
    runs, train = len(configs), configs[0].train
    useful = useful_devices(runs * train.num_envs) if devices.on_accelerator() else runs
    useful = 1 if built.engine.has_threads else useful
    # A count of devices that is not ours to choose is met by repeating the last run.
    count = devices.fixed_count(train.devices)
    mesh = devices.first(count) if count else devices.make_mesh(None, runs, "", useful)
    trainer = _trainer(configs, built, mesh, _rounded_up(runs, mesh.size))
    # All processes must form the same groups, so the one with the least room decides.
    lacking = devices.largest_over_processes(*(-min(n, 2**20) for n in _room(trainer, configs[0])))
    on_each, on_host = (-n for n in lacking)
    if trainer.members <= min(on_each * mesh.size, on_host):
        return trainer
    if not count and not built.engine.has_threads:
        mesh = devices.first(min(jax.device_count(), on_host, max(useful, -(-runs // on_each))))
    most = max(1, min(on_each, on_host // mesh.size)) * mesh.size
    groups = -(-runs // most)
    return _trainer(configs, built, mesh, _rounded_up(-(-runs // groups), mesh.size))


def _rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _room(trainer: CompiledTrainer, config: Config) -> tuple[int, int]:
    """How many runs one device has room for, and how many the host has."""
    on_device, on_host = trainer.device_bytes, trainer.device_bytes
    if (capacity := devices.capacity(trainer.mesh)) is not None:
        # The host holds a checkpoint, and the policies that are waiting for their evaluation.
        waiting = Schedule(config.budget, config.steps_per_iteration).evaluations
        on_host = 2 * trainer.state_bytes + waiting * trainer.policy_bytes

    def fitting(room: int, needed: int) -> int:
        return max(1, int(USABLE_SHARE * room * trainer.members / max(needed, 1)))

    hosted = min(fitting(free_bytes(), on_host), _most_open_runs(trainer.members))
    return hosted if capacity is None else fitting(capacity, on_device), hosted


def _most_open_runs(wanted: int) -> int:
    """Raises this process's limit on open files, as far as it may and needs to."""
    if sys.platform == "win32":
        return wanted
    import resource

    needed = OTHER_FILES + FILES_PER_RUN * wanted
    soft, hard = (
        needed if limit == resource.RLIM_INFINITY else min(limit, needed)
        for limit in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    if soft < hard:
        with suppress(OSError, ValueError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (hard, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
            )
            soft = hard
    return max(1, (soft - OTHER_FILES) // FILES_PER_RUN)
