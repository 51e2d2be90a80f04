"""The `learner` section of SAC, TD3 and DDPG. Imports no JAX."""

from abc import ABC
from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from agents.learners.descending import DESCENT, Descending, Layers, Momentum, Names, Period
from agents.learners.learner import Job, budget
from mjx_envs.core.task import TaskPart


class OffPolicySettings(Descending, ABC):
    critic_count: ClassVar[int] = 2
    traced: ClassVar[Names] = (
        *DESCENT,
        "critic_learning_rate",
        "discount",
        "trace",
        "target_rate",
        "noise_correlation",
    )

    critic_learning_rate: PositiveFloat = 5e-3
    """This sets the size of each update to the critics, which are the networks that predict the
    reward to come."""
    momentum: Momentum = 0.9
    """The optimiser, Adam, keeps this share of its running mean of the controller's gradient at
    each update."""
    critic_momentum: Momentum = 0.9
    """The optimiser keeps this share of its running mean of the critics' gradient at each
    update."""
    critic_input: Literal["state", "obs"] = "state"
    """The critics see either the simulator's `state`, or only `obs`, which is what the controller
    senses."""
    critic_layers: Layers = (128, 128)
    """Each critic has hidden layers of these numbers of units."""
    twin: Literal["mean", "min"] = "mean"
    """An action's value is either the `mean` or the `min` of the two critics' estimates. `ddpg` has
    only one critic, so there it changes nothing."""
    discount: float = Field(default=0.9, ge=0, lt=1)
    """A reward counts this many times as much for each control step that it lies ahead. The
    controller thus looks about 1 / (1 − this) steps ahead."""
    trace: float = Field(default=0.95, ge=0, le=1)
    """This is the λ of the returns that the critics fit, with no off-policy correction. At 0 they
    trust their own estimate after one step, and at 1 only at the end of what is replayed."""
    target_rate: float = Field(default=0.05, gt=0, le=1)
    """The slow copies of the networks, from which the critics learn, move this share of the way to
    the trained ones at each of their updates."""
    noise_correlation: float = Field(default=0.85, ge=0, lt=1)
    """The noise of exploration has this correlation from one control step to the next. Muscles
    filter out noise that has none."""

    replay_size: int = Field(default=100_000, ge=1, le=2 * 10**9)
    """The memory of past experience holds this many control steps, summed over the environments."""
    sample: Literal["windows", "episodes"] = "windows"
    """An update replays either short `windows`, each from the network's stored state, or whole
    `episodes`, as µSim does."""
    window: int = Field(default=8, ge=1, le=100_000)
    """A replayed window has this many control steps, which is how far back a gradient goes. It has
    no effect where whole episodes are replayed."""
    burn_in: int = Field(default=0, ge=0, le=100_000)
    """This many control steps are replayed before each window, only to refresh the network's stored
    state. It has no effect where whole episodes are replayed."""
    batch: int = Field(default=32, ge=1, le=1_000_000)
    """Each update replays this many windows or episodes."""
    updates: int = Field(default=1, ge=1, le=10_000)
    """This many updates are made in each iteration, after all the environments have stepped."""
    actor_period: Period = 1
    """The controller changes once in this many updates."""
    critic_head_start: int | None = Field(default=None, ge=0, le=10**9)
    """The critics get this many updates before the controller's first. Left unset, it is 0, or 500
    with `controller.start_from`."""
    warmup_steps: int = Field(default=1000, ge=0, le=10**9)
    """This many control steps, summed over the environments, are collected before the first
    update."""

    @property
    def updates_per_iteration(self) -> int:
        return self.updates

    @classmethod
    def defaults(cls, accelerator: bool, task: type[TaskPart]) -> dict[str, Any]:
        if not accelerator:
            return budget(32, 200_000) | {"learner.decay_updates": 6000}
        return budget(4096, 2500 * 4096) | {
            "learner.decay_updates": 10_000,
            "learner.batch": 1024,
            "learner.updates": 4,
            "learner.replay_size": 128 * 4096,
        }


class SoftSettings(OffPolicySettings, ABC):
    """Of the learners that add their policy's entropy to its value."""

    traced: ClassVar[Names] = (*OffPolicySettings.traced, "temperature", "target_entropy")

    temperature: PositiveFloat = 1e-3
    """The entropy of the actions, which rewards exploring, is at first multiplied by this and added
    to their value."""
    tune_temperature: bool = True
    """If this is true, the temperature is adjusted to keep the entropy at
    `learner.target_entropy`."""
    temperature_learning_rate: PositiveFloat | None = None
    """This sets the size of each update to the temperature. Where it is unset, it is
    `learner.critic_learning_rate`."""
    temperature_momentum: Momentum = 0.9
    """The optimiser keeps this share of its running mean of the temperature's gradient at each
    update."""
    target_entropy: float = -1.0
    """A tuned temperature aims at this entropy for each actuator, in nats. A lower one explores
    less."""
    log_std_range: tuple[float, float] = (-5.0, 0.0)
    """The natural logarithm of the exploring noise's standard deviation stays within this
    `[lowest, highest]`, which may be from −30 to 10."""

    @field_validator("log_std_range")
    @classmethod
    def _ascending(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if not -30 <= bounds[0] <= bounds[1] <= 10:
            raise ValueError("it should be [lowest, highest], within -30 to 10")
        return bounds


class SacSettings(SoftSettings):
    """Soft actor-critic, which learns from rewards alone. It takes any model, and is µSim's."""

    name: str = "sac"

    def algorithm(self, job: Job) -> Any:
        from agents.learners.off_policy.sac import Sac

        return Sac(job, self)


class DeterministicSettings(OffPolicySettings, ABC):
    traced: ClassVar[Names] = (*OffPolicySettings.traced, "exploration_noise", "target_noise")

    exploration_noise: NonNegativeFloat = 0.2
    """In training, noise with this standard deviation is added to the actions, which run from −1 to
    1."""
    target_noise: NonNegativeFloat = 0.0
    """Noise with this standard deviation is added to the actions from which the critics learn, to
    smooth their estimates."""
    target_noise_clip: NonNegativeFloat = 0.5
    """That noise is cut off at plus or minus this."""

    def algorithm(self, job: Job) -> Any:
        from agents.learners.off_policy.td3 import Td3

        return Td3(job, self)


class DdpgSettings(DeterministicSettings):
    """A deterministic actor with one critic, which learns from rewards. It is for comparison."""

    critic_count = 1

    name: str = "ddpg"


class Td3Settings(DeterministicSettings):
    """A deterministic actor with two critics, which learns from rewards. It is for comparison."""

    name: str = "td3"
    twin: Literal["mean", "min"] = "min"
    actor_period: Period = 2
    target_noise: NonNegativeFloat = 0.2
