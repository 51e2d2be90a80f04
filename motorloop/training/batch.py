"""Takes runs that share one compilation from their configs to their final evaluation."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import jax

from mjx_envs.core.errors import MotorloopError
from motorloop.builders.compilation import cache_on_disk
from motorloop.builders.learner import make_learner
from motorloop.builders.registry import open_problem
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import BaseConfig
from motorloop.config.validation import to_flat
from motorloop.reports.terminal import Terminal
from motorloop.runs.checkpoints import Checkpoints
from motorloop.runs.folder import RunFolder
from motorloop.training import devices
from motorloop.training.loop import Loop, Schedule
from motorloop.training.profile import profile_shares
from motorloop.training.recorder import RunRecorder
from motorloop.training.stopping import Interrupted, StopSignal
from motorloop.training.trainer import CompiledTrainer, Progress

# With fewer, cores spend longer waiting for each other than they save.
LEAST_ENVS_PER_CORE = 16


class RunSpec(NamedTuple):
    config: BaseConfig
    folder: RunFolder

    @property
    def saved_step(self) -> int | None:
        return Checkpoints(self.folder.checkpoints).latest.step

    @property
    def likeness(self) -> str:
        """Equal for members that one compiled program can advance together."""
        settings = to_flat(self.config).items()
        fixed = {k: v for k, v in settings if k != "seed" and not self.config.is_traced(k)}
        return repr((fixed, self.saved_step))


def make_trainer(configs: Sequence[BaseConfig], problem: BuiltTask) -> CompiledTrainer:
    config, flats = configs[0], [to_flat(config) for config in configs]
    values = {key: [flat[key] for flat in flats] for key in flats[0] if config.is_traced(key)}
    swept = {key: column for key, column in values.items() if len(set(column)) > 1}
    parts, what, cores = len(configs), "the number of runs", len(configs)
    if len(configs) == 1:
        parts, what = config.train.num_envs, "train.num_envs"
        cores = parts // LEAST_ENVS_PER_CORE if config.learner.splits_environments else 1
    useful_cores = 1 if problem.engine.has_threads else cores
    mesh = devices.make_mesh(config.train.devices, parts, what, useful_cores)
    trainer = CompiledTrainer(
        lambda traced: make_learner(config.with_traced(traced), problem),
        [config.seed for config in configs],
        swept,
        mesh,
        problem.engine.cpu_options,
    )
    sizes = "learner.replay_size" + ", the image's size" * bool(problem.spec.image.shape[0])
    advice = f"Lower {sizes} or train.num_envs, or train fewer runs at once."
    devices.check_memory(mesh, trainer.state_bytes, advice)
    return trainer


class RunBatch:
    """Making one checks all that can be checked, and neither compiles the step nor writes."""

    def __init__(self, members: Sequence[RunSpec], terminal: Terminal):
        cache_on_disk()
        self.members = members
        self.terminal = terminal
        self.config, folder = members[0]
        stored = folder.inputs if folder.config.exists() else None
        self.problem = open_problem(self.config, stored, terminal.say)
        self.trainer = make_trainer([member.config for member in members], self.problem)
        self.evaluator = self.problem.evaluator(self.trainer.learner.actor)
        self.schedule = Schedule(self.config.budget, self.config.steps_per_iteration)
        self.first_step = members[0].saved_step or 0
        if self.first_step > self.config.train.max_steps:
            raise MotorloopError(
                f"{folder.path} is at step {self.first_step}, "
                f"past train.max_steps={self.config.train.max_steps}"
            )

    def train(self, profile: bool = False) -> list[dict[str, Any]]:
        """Each member's final metrics; none in a process that is not the leader."""
        terminal = self.terminal
        device = f"{self.trainer.mesh.size} × {jax.devices()[0].device_kind}"
        terminal.say(
            f"Training {self.config.learner.name} on {device}, with {self.config.train.num_envs} "
            f"environments and up to {self.config.total_updates:,} updates. "
            f"Physics: {self.problem.engine.reason}."
        )
        # No process may write until all have looked at the folders.
        devices.largest_over_processes(0)
        with ExitStack() as stack:
            began = terminal.seconds()
            # XLA compiles outside the interpreter's lock, so all other preparation overlaps it.
            with terminal.waiting("Compiling"), ThreadPoolExecutor(1) as pool:
                _ = self.trainer.lowered_advance
                compiling = pool.submit(lambda: self.trainer.compiled_advance)
                members = self.members if devices.is_leader() else []
                recorders = [self._open(member, device, stack) for member in members]
                progress = self._first_progress()
                if recorders:
                    _ = self.evaluator.compiled
                compiling.result()
            compile_seconds = terminal.seconds() - began
            with (
                StopSignal() as stop,
                terminal.bar(self.first_step, self.schedule.last_step) as show,
            ):
                loop = Loop(self.trainer, self.schedule, recorders, stop, terminal.seconds, show)
                progress, step = loop.run(progress, self.first_step)
            if stop.received:
                raise Interrupted(f"Saved at step {step:,}; add --resume to go on.", stop.received)
            if profile:
                shares = profile_shares(self.trainer, progress, self.members[0].folder.profile)
                terminal.profile(compile_seconds, loop.training_seconds, shares)
            return [recorder.export_best() for recorder in recorders]

    def _open(self, member: RunSpec, device: str, stack: ExitStack) -> RunRecorder:
        folder = member.folder
        stack.enter_context(folder.locked())
        if not folder.config.exists():
            folder.write_manifest(device, self.problem.engine.name)
            self.problem.save(folder.inputs)
        folder.write_config(member.config)
        return stack.enter_context(closing(RunRecorder(folder, self.evaluator)))

    def _first_progress(self) -> Progress:
        if not self.first_step:
            return self.trainer.init()
        slots = [Checkpoints(member.folder.checkpoints).latest for member in self.members]
        return self.trainer.restore([slot.restore(self.trainer.member_shapes) for slot in slots])
