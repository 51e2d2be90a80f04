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
from motorloop.config.data import AnyData, CyclingData

BODY_SECTIONS = ("model", "data", "physics", "paradigm")
Backend = Literal["auto", "mjx", "fused", "mujoco", "warp"]
MOST_STEPS, MOST_JOINTS = 10**13, 1000
Joints = Annotated[tuple[str, ...], BeforeValidator(listed), Field(max_length=MOST_JOINTS)]
Steps = Annotated[int, Field(ge=1, le=MOST_STEPS)]


class ModelSettings(Settings):
    path: str = "builtin:primate_arm"
    contacts: bool = True
    timestep: float | None = Field(default=None, ge=1e-6, le=1)
    lock: Joints = ()
    prescribe: Joints = ()
    tendons: Literal["own", "rigid", "elastic"] = "own"
    """Whether an OpenSim model's tendons stretch; `own` does what the model says of each."""
    passive_forces: bool = True
    """Whether the stretched fibres of an OpenSim model's muscles pull by themselves."""
    active_width: float = Field(default=1.0, ge=0.25, le=4)
    """A factor on the range of lengths over which an OpenSim model's fibres make active force."""
    strength: NonNegativeFloat = 1.0
    mass: PositiveFloat = 1.0
    damping: NonNegativeFloat = 1.0


class PhysicsSettings(Settings):
    backend: Backend = "auto"


class TrainSettings(Settings):
    """The defaults depend on the learner and the device: see `Learner.defaults`."""

    num_envs: int = Field(ge=1, le=2**20)
    max_steps: Steps
    extend_to: Steps | None = None  # `train` turns it into max_steps and learner.decay_updates
    max_seconds: PositiveFloat | None = None
    log_every: Steps
    evaluate_every: Steps
    save_every: Steps
    widen: bool = False  # the file's sizes are a CPU's; a resolved config has acted on that
    devices: int | None = Field(default=None, ge=1)
    force: bool = False


class Config(Settings):
    """The body's sections apply only to a task that needs a body."""

    seed: int = Field(default=0, ge=0, lt=2**32)
    model: ModelSettings = ModelSettings()
    data: AnyData = CyclingData()
    task: Annotated[Any, by_name(TaskPart)]
    paradigm: Paradigm = Paradigm()
    physics: PhysicsSettings = PhysicsSettings()
    controller: Annotated[SerializeAsAny[Network], by_name(Network)] = Recurrent()
    penalties: PenaltySettings = PenaltySettings()
    learner: Annotated[SerializeAsAny[Learner], by_name(Learner)]
    train: TrainSettings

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
