"""Takes runs that share one compilation from their configs to their final evaluation."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import jax

from mjx_envs.core.errors import MotorloopError
from motorloop.builders.compilation import Program, cache_on_disk
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import Config
from motorloop.config.validation import to_flat
from motorloop.evaluation.choice import make_evaluator
from motorloop.evaluation.evaluator import Evaluator
from motorloop.evaluation.paradigm.plan import check_blocks
from motorloop.runs.checkpoints import Checkpoints
from motorloop.runs.folder import RunFolder
from motorloop.runs.integrity import record_inputs
from motorloop.runs.opening import stored_inputs
from motorloop.training import devices
from motorloop.training.display import Display
from motorloop.training.divergence import cause_in_evaluation
from motorloop.training.host import Host
from motorloop.training.loop import Loop, Schedule
from motorloop.training.profile import profile_shares
from motorloop.training.recorder import RunRecorder
from motorloop.training.resuming import Resumption
from motorloop.training.sizing import make_trainer, swept_values
from motorloop.training.stopping import Interrupted, StopSignal
from motorloop.training.trainer import Progress

COMPILING_AT_ONCE = 3  # the training step, its first state, and the evaluation

# Reads the user's files. Then, from a run's folder and seed, saves its final evaluation.
Prepare = Callable[[Config, Callable[[str], None]], PreparedTask | None]
Finish = Callable[[RunFolder, int, Evaluator], dict[str, Any]]
# Refuses physics that cannot be trusted.
Vouch = Callable[[BuiltTask, Callable[[str], None]], None]


class RunSpec(NamedTuple):
    config: Config
    folder: RunFolder
    resumption: Resumption = Resumption()

    @property
    def is_done(self) -> bool:
        """Whether it has been trained to this config's budget, and evaluated since."""
        if self.resumption != Resumption(
            self.config.total_iterations * self.config.steps_per_iteration
        ):
            return False
        manifest = self.folder.check_format()
        is_same = manifest.get("config") == self.config.model_dump(mode="json")
        return (
            is_same and manifest["finished"] and (self.folder.evaluation / "metrics.json").is_file()
        )

    @property
    def likeness(self) -> str:
        """Equal for members that one compiled program can advance together."""
        settings = to_flat(self.config).items()
        fixed = {k: v for k, v in settings if k != "seed" and not self.config.is_traced(k)}
        return repr((fixed, self.resumption.step))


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
        self._swept = swept_values([member.config for member in members])
        self._host_device = devices.host()
        hosted = self.built
        if self._host_device is not None and hosted.engine.name == "warp":  # it is slow on a CPU
            hosted = BuiltTask(
                self.config, hosted.prepared, hosted.stored, physics=("mujoco", False)
            )
        check_blocks(hosted)
        self.evaluator = make_evaluator(hosted, display.say)
        self.schedule = Schedule(self.config.budget, self.config.steps_per_iteration)
        self.first_step = resumption.step
        if self.first_step > self.config.train.max_steps:
            raise MotorloopError(
                f"{folder.path} is at step {self.first_step}, "
                f"past train.max_steps={self.config.train.max_steps}; raise that, or resume "
                "without a config to keep the run's own"
            )

    @property
    def groups(self) -> list[range]:
        """The indices of the members that train together."""
        count, size = len(self.members), self.trainer.members
        return [range(first, min(first + size, count)) for first in range(0, count, size)]

    def train(
        self, group: range, finish: Finish, vouch: Vouch, profile: bool = False
    ) -> list[dict[str, Any]]:
        """What `finish` gives for each of the group; nothing in a process that is not the leader.

        The caller holds the folders' locks. `divergences` then says which members failed, and how.
        """
        display, specs = self.display, [self.members[index] for index in group]
        device = f"{self.trainer.mesh.size} × {jax.devices()[0].device_kind}"
        if not group.start:
            self._announce(device)
        self.trainer.take(group.start)
        # No process may write until all have looked at the folders.
        devices.largest_over_processes(0)
        with ExitStack() as stack:
            began, host = display.seconds(), Host(self._host_device)
            stop = StopSignal()
            # XLA compiles outside the interpreter's lock, so all other preparation overlaps it.
            with display.waiting("Compiling"), ThreadPoolExecutor(COMPILING_AT_ONCE) as pool:
                compiling = [pool.submit(one.compile) for one in self._programs(group, host)]
                # First, so that what is refused is refused before anything is written.
                if not group.start and not self._goes_on_as_before(device):
                    vouch(self.built, display.say)
                progress = self._first_progress(specs)
                devices.largest_over_processes(0)
                with host.computing():
                    leading = group if devices.is_leader() else ()
                    recorders = [self._open(index, device, stack) for index in leading]
                stack.enter_context(closing(host))
                loop = Loop(
                    self.trainer, self.schedule, recorders, stop, display.seconds, host=host
                )
                loop.begin(progress, self.first_step)
                for program in compiling:
                    program.result()
            compile_seconds = display.seconds() - began
            with stop, display.bar(self.first_step, self.schedule.last_step) as loop.show:
                progress, step = loop.run(progress, self.first_step)
            if stop.received:
                raise Interrupted(f"Saved at step {step:,}; add --resume to go on.", stop.received)
            if profile:
                shares = profile_shares(self.trainer, progress, specs[0].folder.profile)
                display.profile(compile_seconds, loop.training_seconds, shares)
            results = []
            for recorder, watch in zip(recorders, loop.watches, strict=False):
                folder = recorder.folder
                recorder.write_best()  # one that diverged has not saved it
                with host.computing():
                    results.append(finish(folder, recorder.seed, recorder.evaluator))
                cause = watch.cause or cause_in_evaluation(results[-1])
                folder.amend_manifest(finished=True, diverged=cause or None)
                if cause:
                    self.divergences[folder] = f"{folder.path} stopped at step {step:,}: {cause}"
            return results

    def _programs(self, group: range, host: Host) -> Iterator[Program]:
        """All that training calls. The small ones keep a core busy while the step is lowered."""
        with host.computing():
            evaluating = self._evaluator_of(group.start).programs if devices.is_leader() else []
        yield from evaluating
        if not self.first_step:
            yield self.trainer.init_program
        yield self.trainer.advance_program

    def _evaluator_of(self, index: int) -> Evaluator:
        return self.evaluator.for_member({key: x[index] for key, x in self._swept.items()})

    def _announce(self, device: str) -> None:
        config, runs, groups = self.config, len(self.members), len(self.groups)
        self.display.say(
            f"Training {config.learner.name} on {device}, with {config.train.num_envs} "
            f"environments and up to {config.total_updates:,} updates. "
            f"Physics: {self.built.engine.reason}."
        )
        mesh, needed = self.trainer.mesh, self.trainer.device_bytes
        if (limit := devices.capacity(mesh)) is not None and needed > limit * mesh.size:
            self.display.say(
                f"Warning: training may need {needed / 1e9:,.1f} GB, and the devices have "
                f"{limit * mesh.size / 1e9:,.1f} GB. If they run out, lower train.num_envs."
            )
        if groups > 1:
            self.display.say(
                f"There is room for {self.trainer.members:,} of these {runs:,} runs at once, so "
                f"they train in {groups} groups. A lower train.num_envs would fit more."
            )

    def _goes_on_as_before(self, device: str) -> bool:
        """Whether it resumes on the device and the engine that it was last trained on."""
        manifest = self.members[0].folder.check_format() if self.first_step else {}
        return (manifest.get("device"), manifest.get("backend")) == (device, self.built.engine.name)

    def _open(self, index: int, device: str, stack: ExitStack) -> RunRecorder:
        config, folder, resumption = self.members[index]
        config = config.on_engine(self.built.engine.name)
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
        recorder = RunRecorder(
            folder, config.seed, self._evaluator_of(index), len(self.members) > 1
        )
        return stack.enter_context(closing(recorder))

    def _first_progress(self, specs: Sequence[RunSpec]) -> Progress:
        if not self.first_step:
            return self.trainer.init()
        states = []
        for _, folder, resumption in specs:
            checkpoints = Checkpoints(folder.checkpoints)
            slot = checkpoints.previous if resumption.falls_back else checkpoints.latest
            states.append(slot.restore(self.trainer.member_shapes, self.built))
        return self.trainer.restore(states)
