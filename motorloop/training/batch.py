"""Takes runs that share one compilation from their configs to their final evaluation."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import jax

from agents.learners.learner import Job, Learner
from mjx_envs.core.errors import MotorloopError
from motorloop.builders.compilation import cache_on_disk
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import Config
from motorloop.config.validation import to_flat
from motorloop.evaluation.choice import make_evaluator
from motorloop.evaluation.evaluator import Evaluator
from motorloop.runs.checkpoints import Checkpoints
from motorloop.runs.folder import RunFolder
from motorloop.runs.integrity import record_inputs
from motorloop.runs.opening import stored_inputs
from motorloop.training import devices
from motorloop.training.display import Display
from motorloop.training.divergence import cause_in_evaluation
from motorloop.training.loop import Loop, Schedule
from motorloop.training.profile import profile_shares
from motorloop.training.recorder import RunRecorder
from motorloop.training.resuming import Resumption
from motorloop.training.stopping import Interrupted, StopSignal
from motorloop.training.trainer import CompiledTrainer, Progress

# With fewer, cores spend longer waiting for each other than they save.
LEAST_ENVS_PER_CORE = 16

# Reads the user's files. Then, from a run's folder and seed, saves its final evaluation.
Prepare = Callable[[Config, Callable[[str], None]], PreparedTask | None]
Finish = Callable[[RunFolder, int, Evaluator], dict[str, Any]]


class RunSpec(NamedTuple):
    config: Config
    folder: RunFolder
    resumption: Resumption = Resumption()

    @property
    def likeness(self) -> str:
        """Equal for members that one compiled program can advance together."""
        settings = to_flat(self.config).items()
        fixed = {k: v for k, v in settings if k != "seed" and not self.config.is_traced(k)}
        return repr((fixed, self.resumption.step))


def make_trainer(configs: Sequence[Config], built: BuiltTask) -> CompiledTrainer:
    config, flats = configs[0], [to_flat(config) for config in configs]
    values = {key: [flat[key] for flat in flats] for key in flats[0] if config.is_traced(key)}
    swept = {key: column for key, column in values.items() if len(set(column)) > 1}
    parts, what, cores = len(configs), "the number of runs", len(configs)
    if len(configs) == 1:
        parts, what = config.train.num_envs, "train.num_envs"
        cores = parts // LEAST_ENVS_PER_CORE if config.learner.splits_environments else 1
    useful_cores = 1 if built.engine.has_threads else cores
    mesh = devices.make_mesh(config.train.devices, parts, what, useful_cores)

    def make_job(traced: dict[str, Any], trials: Any) -> tuple[Learner, Job]:
        own = config.with_traced(traced)
        return own.learner, built.job(own, trials)

    trainer = CompiledTrainer(
        make_job,
        [config.seed for config in configs],
        swept,
        mesh,
        built.engine.cpu_options,
        built.trials,
    )
    sizes = "learner.replay_size" + ", the image's size" * bool(built.spec.image.shape[0])
    advice = f"Lower {sizes} or train.num_envs, or train fewer runs at once."
    devices.check_memory(mesh, trainer.state_bytes, advice)
    return trainer


class RunBatch:
    """Making one checks all that can be checked, and neither compiles the step nor writes."""

    def __init__(self, members: Sequence[RunSpec], prepare: Prepare, display: Display):
        cache_on_disk()
        self.members = members
        self.display = display
        self.config, folder, resumption = members[0]
        self.divergences: dict[RunFolder, str] = {}
        if folder.config.exists():
            self.built = BuiltTask(self.config, stored_inputs(self.config, folder), folder.inputs)
            self.built.check()
        else:
            self.built = BuiltTask(self.config, prepare(self.config, display.say))
            for notice in self.built.check():
                display.say(notice)
        self.trainer = make_trainer([member.config for member in members], self.built)
        self.evaluator = make_evaluator(self.built, display.say)
        self.schedule = Schedule(self.config.budget, self.config.steps_per_iteration)
        self.first_step = resumption.step
        if self.first_step > self.config.train.max_steps:
            raise MotorloopError(
                f"{folder.path} is at step {self.first_step}, "
                f"past train.max_steps={self.config.train.max_steps}; raise that, or resume "
                "without a config to keep the run's own"
            )

    def train(self, finish: Finish, profile: bool = False) -> list[dict[str, Any]]:
        """What `finish` gives for each member; nothing in a process that is not the leader.

        The caller holds the folders' locks. `divergences` then says which members failed, and how.
        """
        display = self.display
        device = f"{self.trainer.mesh.size} × {jax.devices()[0].device_kind}"
        display.say(
            f"Training {self.config.learner.name} on {device}, with {self.config.train.num_envs} "
            f"environments and up to {self.config.total_updates:,} updates. "
            f"Physics: {self.built.engine.reason}."
        )
        # No process may write until all have looked at the folders.
        devices.largest_over_processes(0)
        with ExitStack() as stack:
            began = display.seconds()
            # XLA compiles outside the interpreter's lock, so all other preparation overlaps it.
            with display.waiting("Compiling"), ThreadPoolExecutor(1) as pool:
                _ = self.trainer.lowered_advance
                compiling = pool.submit(lambda: self.trainer.compiled_advance)
                members = self.members if devices.is_leader() else []
                # First, so that a state which does not fit is refused before anything is written.
                progress = self._first_progress()
                devices.largest_over_processes(0)
                recorders = [self._open(member, device, stack) for member in members]
                if recorders:
                    _ = self.evaluator.compiled
                compiling.result()
            compile_seconds = display.seconds() - began
            with (
                StopSignal() as stop,
                display.bar(self.first_step, self.schedule.last_step) as show,
            ):
                loop = Loop(self.trainer, self.schedule, recorders, stop, display.seconds, show)
                progress, step = loop.run(progress, self.first_step)
            if stop.received:
                raise Interrupted(f"Saved at step {step:,}; add --resume to go on.", stop.received)
            if profile:
                shares = profile_shares(self.trainer, progress, self.members[0].folder.profile)
                display.profile(compile_seconds, loop.training_seconds, shares)
            results = []
            for (config, folder, _), watch in zip(members, loop.watches, strict=False):
                results.append(finish(folder, config.seed, self.evaluator))
                cause = watch.cause or cause_in_evaluation(results[-1])
                folder.amend_manifest(finished=True, diverged=cause or None)
                if cause:
                    self.divergences[folder] = f"{folder.path} stopped at step {step:,}: {cause}"
            return results

    def _open(self, member: RunSpec, device: str, stack: ExitStack) -> RunRecorder:
        config, folder, resumption = member
        checkpoints = Checkpoints(folder.checkpoints)
        for notice in resumption.notices:
            self.display.say(notice)
        if resumption.falls_back:
            checkpoints.fall_back()
        checkpoints.latest.tidy(resumption.step)
        if resumption.drops_best:
            checkpoints.best.clear()
        folder.write_manifest(config, device, self.built.engine.name, resumption.step)
        if not folder.config.exists():
            self.built.save(folder.inputs)
        if not folder.config.exists() or "inputs" not in folder.check_format():  # as in format 1
            record_inputs(folder, self.built.prepared)
        folder.write_config(config)
        return stack.enter_context(closing(RunRecorder(folder, config.seed, self.evaluator)))

    def _first_progress(self) -> Progress:
        if not self.first_step:
            return self.trainer.init()
        states = []
        for _, folder, resumption in self.members:
            checkpoints = Checkpoints(folder.checkpoints)
            slot = checkpoints.previous if resumption.falls_back else checkpoints.latest
            states.append(slot.restore(self.trainer.member_shapes, self.built))
        return self.trainer.restore(states)
