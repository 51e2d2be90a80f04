"""Every config key, with its type, range and default."""

import math
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SerializeAsAny,
    model_serializer,
    model_validator,
)

import mjx_envs.senses
import mjx_envs.tasks  # noqa: F401  (each of these registers its built-in parts)
from agents.learners.learner import Learner
from agents.networks.network import Network
from agents.networks.rnn import Recurrent
from agents.terms.term import PenaltySettings
from mjx_envs.core.part import by_name, code_of
from mjx_envs.core.registry import registered
from mjx_envs.core.settings import Settings, listed
from mjx_envs.core.task import TaskPart
from mjx_envs.tasks.tracking.paradigm.settings import Paradigm
from motorloop.config.data import AnyData, CyclingData, alone_as
from motorloop.config.scaling import Subject

BODY_SECTIONS = ("model", "data", "physics", "paradigm")
Backend = Literal["auto", "mjx", "fused", "mujoco", "warp"]
MOST_STEPS, MOST_JOINTS = 10**13, 1000
Joints = Annotated[tuple[str, ...], BeforeValidator(listed), Field(max_length=MOST_JOINTS)]
Steps = Annotated[int, Field(ge=1, le=MOST_STEPS)]


class ModelSettings(Settings):
    """The body that is simulated."""

    path: str = "builtin:primate_arm"
    """This is the model's file: MuJoCo's `.xml` or OpenSim's `.osim`, found from `data.root`.
    `builtin:primate_arm` and `builtin:myo_arm` need no file of yours."""
    scale: Annotated[Subject, alone_as("setup")] | None = None
    """This fits an OpenSim model to a subject, with OpenSim's own Scale tool. Give that tool's
    setup file, or else the `static` trial and the subject's `mass`."""
    contacts: bool = True
    """If this is false, the model's parts pass through each other and through the floor. Turn it
    off when the movement touches nothing, since contacts slow a model down and can rule out
    `bptt`."""
    timestep: float | None = Field(default=None, ge=1e-6, le=1)
    """Each step of the physics lasts this many seconds. Left unset, it is the model's own."""
    lock: Joints = ()
    """These joints stay put, as they are in `task.initial_pose` or else in the model's own pose.
    Give their names, or patterns in which `*` stands for any text and `?` for one character."""
    prescribe: Joints = ()
    """These joints follow the recording exactly, so the muscles need not move them. Give their
    names or patterns, such as `pelvis_*`."""
    muscles: Literal["own", "degroote"] = "own"
    """With `degroote`, an OpenSim model's muscles are replaced by those of De Groote and Fregly, as
    is usual in Moco. They keep their paths, strengths and lengths, but relax more quickly."""
    tendons: Literal["own", "rigid", "elastic"] = "own"
    """Whether an OpenSim model's tendons stretch; `own` does what the model says of each."""
    passive_forces: bool = True
    """Whether the stretched fibres of an OpenSim model's muscles pull by themselves."""
    active_width: float = Field(default=1.0, ge=0.25, le=4)
    """A factor on the range of lengths over which an OpenSim model's fibres make active force."""
    strength: NonNegativeFloat = 1.0
    """Every muscle's active force is multiplied by this."""
    mass: PositiveFloat = 1.0
    """Every body's mass and inertia are multiplied by this."""
    damping: NonNegativeFloat = 1.0
    """Every joint's damping is multiplied by this."""


class PhysicsSettings(Settings):
    """The program that simulates the body."""

    backend: Backend = "auto"
    """`fused` is a step built for your model, and the only one with gradients; `mjx`, `mujoco` and
    `warp` are MuJoCo in JAX, in C and in Warp. `auto` takes the first that can run the model of
    `fused`, `mjx` (on an accelerator only) and `mujoco`."""


class TrainSettings(Settings):
    """How wide and how long training runs, and how often it is measured and saved."""

    num_envs: int = Field(ge=1, le=2**20)
    """This many copies of the task, called environments, are simulated side by side."""
    max_steps: Steps
    """Training ends after this many control steps, summed over the environments, and never takes
    more. A control step is one command to one body."""
    extend_to: Steps | None = None
    """To train a run for longer, resume it with this set to a larger number of control steps. It
    raises `train.max_steps`, and stretches `learner.decay_updates` by the same factor."""
    max_seconds: PositiveFloat | None = None
    """Training ends normally once this many seconds have passed since the command started. Left
    unset, there is no limit."""
    log_every: Steps
    """A row is added to `metrics.jsonl` after every so many control steps."""
    evaluate_every: Steps
    """The controller is evaluated, and kept if it is the best so far, after every so many control
    steps."""
    save_every: Steps
    """A checkpoint from which training can resume is saved after every so many control steps."""
    widen: bool = False
    """If this is true, the file's own `train` section applies only on a CPU. An accelerator then
    keeps its number of iterations, but with the learner's usual number of environments there."""
    devices: int | None = Field(default=None, ge=1)
    """Training is spread over this many GPUs, TPUs or CPU cores, which changes the rounding and so
    the exact result of a seed. Left unset, it takes as many as are of use, such as one accelerator
    for every 4,096 environments."""
    force: bool = False
    """If this is true, training goes on where the checks of the model and the data would stop
    it."""


class Config(Settings):
    """All that a run is trained from. `model`, `data`, `physics` and `paradigm` need a body."""

    seed: int = Field(default=0, ge=0, lt=2**32)
    """This number starts all the random draws. On a CPU, with the same versions and number of
    devices, it fixes the result."""
    model: ModelSettings = ModelSettings()
    """This section names the body that is simulated."""
    data: AnyData = CyclingData()
    """This section says where the movements, and any neurons and EMG, come from."""
    task: Annotated[Any, by_name(TaskPart)]
    """This section says what the controller senses, what it is paid for, and how episodes run."""
    paradigm: Paradigm = Paradigm()
    """This section adds perturbed trials, and blocks of them as a motor lab runs them."""
    physics: PhysicsSettings = PhysicsSettings()
    """This section chooses the program that simulates the body."""
    controller: Annotated[SerializeAsAny[Network], by_name(Network)] = Recurrent()
    """This section chooses the network that turns senses into commands."""
    penalties: PenaltySettings = PenaltySettings()
    """This section adds costs on the controller's activity and weights to the loss."""
    learner: Annotated[SerializeAsAny[Learner], by_name(Learner)]
    """This section chooses the method that trains the controller."""
    train: TrainSettings
    """This section says how wide and how long training runs."""

    @model_serializer(mode="wrap")
    def _without_unused_sections(self, dump: Any) -> Any:
        unused = ("paradigm",) * (not self.has_paradigm) if self.task.needs_body else BODY_SECTIONS
        return {name: section for name, section in dump(self).items() if name not in unused}

    @model_validator(mode="after")
    def _parts_suit_each_other(self) -> Self:
        if code_of(self.task) is None or code_of(self.learner) is None:
            return self
        task, learner = f"task.name={self.task.name}", f"learner.name={self.learner.name}"
        if self.task.takes_patterns and not self.learner.takes_patterns:
            able = (name for name, kind in registered("learner").items() if kind.takes_patterns)
            raise ValueError(
                f"{task} has discrete actions, which {learner} cannot take. "
                f"Choose from: {', '.join(able)}."
            )
        if self.learner.takes_patterns and not self.task.takes_patterns:
            raise ValueError(
                f"{learner} chooses among on/off patterns, and {task} has none; "
                "use task.name=stimulation or task.name=maze"
            )
        if self.learner.needs_gradients and not self.task.is_smooth:
            raise ValueError(f"{learner} follows the gradient of the reward, and {task} has none")
        if self.sets_controller and not self.learner.has_controller:
            raise ValueError(
                f"{learner} has no recurrent controller, so `controller` and `penalties` must be "
                "left unset"
            )
        if self.penalties.tracking != 1 and not (
            self.learner.needs_gradients and self.task.needs_body
        ):
            raise ValueError(
                "penalties.tracking weighs the distance that is differentiated through a body, "
                f"which {learner} on {task} does not do"
            )
        if not self.task.needs_body and (self.controller.start_from or self.penalties.neural):
            raise ValueError(
                "controller.start_from and penalties.neural need a task that tracks a movement, "
                f"and task.name is {self.task.name}"
            )
        if self.has_paradigm and not self.task.is_scored_in_mm:
            raise ValueError(f"a paradigm needs task.name=tracking, and this config has {task}")
        self.learner.check_config(self)
        self.task.check_data_section(self.data)
        return self

    @property
    def has_paradigm(self) -> bool:
        return self.paradigm != Paradigm()

    @property
    def sets_controller(self) -> bool:
        return (self.controller, self.penalties) != (Recurrent(), PenaltySettings())

    @property
    def budget(self) -> TrainSettings:
        """`train`, cut short where the learner stops early."""
        last = min(self.train.max_steps, self.learner.last_step(self.train.num_envs) or math.inf)
        return self.train.model_copy(update={"max_steps": last})

    @property
    def steps_per_iteration(self) -> int:
        return self.train.num_envs * self.learner.steps_per_iteration

    @property
    def total_iterations(self) -> int:
        return self.budget.max_steps // self.steps_per_iteration

    @property
    def total_updates(self) -> int:
        return self.total_iterations * self.learner.updates_per_iteration

    def with_train(self, **values: Any) -> Self:
        return self.model_copy(update={"train": self.train.model_copy(update=values)})

    def on_engine(self, engine: Any) -> Self:
        """With that back end in place of `auto`. Any other name, as a task's own, is ignored."""
        if self.task.needs_body and self.physics.backend == "auto" and engine in get_args(Backend):
            return self.model_copy(update={"physics": PhysicsSettings(backend=engine)})
        return self

    def is_traced(self, key: str) -> bool:
        """Whether a sweep can vary this dotted key within one compilation."""
        section, _, field = key.partition(".")
        settings = getattr(self, section)
        return field in getattr(settings, "traced", ()) and getattr(settings, field) is not None

    def with_traced(self, values: dict[str, Any]) -> Self:
        """A copy that holds JAX values under some dotted keys, unvalidated."""
        config = self
        for key, value in values.items():
            section, field = key.split(".")
            changed = getattr(config, section).model_copy(update={field: value})
            config = config.model_copy(update={section: changed})
        return config


SECTIONS = tuple(Config.model_fields)
