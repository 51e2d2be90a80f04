"""The `learner` section of the two curious learners. Imports no JAX."""

from abc import ABC
from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from agents.learners.descending import Layers, Names, Period
from agents.learners.learner import Job, budget
from agents.learners.off_policy.settings import SoftSettings
from agents.networks.network import Network, Width
from mjx_envs.core.task import TaskPart

Bonus = Literal["none", "error", "information_gain"]


class CuriositySettings(SoftSettings, ABC):
    traced: ClassVar[Names] = (
        *SoftSettings.traced, "model_learning_rate", "temperature_learning_rate", "bonus_weight",
        "bonus_decay", "kl_weight",
    )  # fmt: skip
    has_controller = False

    bonus: Bonus
    """The reward gains a bonus for the forward model's `error` of prediction, or for its
    `information_gain`, or `none`. Error also pays for noise that can never be predicted."""
    bonus_weight: NonNegativeFloat
    """The bonus is at first multiplied by this. Choose it by comparing `term/curiosity` with
    `term/reward` in the log."""
    bonus_decay: float = Field(default=1.0, gt=0, le=1)
    """The bonus's weight is multiplied by this at every update, so that curiosity can fade."""
    centre_bonus: bool = False
    """If this is true, each batch's mean bonus is taken from every step's, so that the agent is not
    paid for making an episode last. Information gain under `scope: batch` is one number for the
    whole batch, and is left as it is."""
    kl_weight: NonNegativeFloat
    """This weighs the KL divergence from the prior in the forward model's loss."""
    model_learning_rate: PositiveFloat
    """This sets the size of each update to the forward model, which predicts what will be sensed
    next."""
    width: Width
    """The forward model's layers have this many units."""
    channels: int = Field(default=16, ge=1, le=512)
    """The forward model's convolutions have this many channels."""
    layers: Layers
    """The actor has hidden layers of these numbers of units."""

    action_prior: Literal["normal", "uniform"] = "normal"
    """`normal` costs the actor half the summed squares of its actions, which can outweigh small
    rewards. `uniform` costs nothing."""
    temperature: NonNegativeFloat
    """The entropy of the actions, which rewards exploring, is at first multiplied by this and added
    to their value. At 0 it stays off."""
    temperature_learning_rate: PositiveFloat = 0.01
    log_std_range: tuple[float, float] = (-20.0, 2.0)
    noise_correlation: float = Field(default=0.0, ge=0, lt=1)
    max_gradient_norm: PositiveFloat = 1e6
    critic_input: Literal["obs"] = "obs"
    """The critics see only what the agent senses, so this stays `obs`."""
    twin: Literal["mean", "min"] = "min"
    trace: float = Field(default=0.0, ge=0, le=1)

    sample: Literal["episodes"] = "episodes"
    """These learners replay only whole `episodes`."""
    burn_in: Literal[0] = 0
    """Whole episodes need no refreshed state, so this stays 0."""
    actor_period: Period = 2
    warmup_steps: int = Field(default=0, ge=0, le=10**9)
    collect: int = Field(default=30, ge=1, le=10_000)
    """Every environment takes this many control steps between one round of updates and the next."""

    @property
    def steps_per_iteration(self) -> int:
        return self.collect

    @property
    def is_centred(self) -> bool:
        return self.centre_bonus

    @classmethod
    def defaults(cls, accelerator: bool, task: type[TaskPart]) -> dict[str, Any]:
        return budget(1, 30_000)

    def build_policy(self, spec: Any, network: Network) -> Any:
        from agents.learners.curiosity.actor import CuriousActor, check_foresight

        check_foresight(self, spec)
        return CuriousActor(self, spec)

    def algorithm(self, job: Job) -> Any:
        from agents.learners.curiosity.learner import Curious

        return Curious(job, self)

    def pictures(self, controller: Any, params: Any, obs: Any, final: bool) -> dict[str, Any]:
        from agents.learners.pixels.pictures import film_strip

        return film_strip(controller, params, obs, "the forward model predicted")


class BayesianCuriositySettings(CuriositySettings):
    """SAC with curiosity, from a forward model that has one layer of Bayesian weights."""

    name: str = "bayesian_curiosity"
    bonus: Bonus = "error"
    scope: Literal["batch", "episode", "step"] = "batch"
    """Information gain is measured on the real update, which gives the whole `batch` one bonus, or
    on a trial update for each `episode` or `step` alone. Prefer `step`."""
    bonus_weight: NonNegativeFloat = 1.0
    kl_weight: NonNegativeFloat = 0.001
    draws: int = Field(default=5, ge=1, le=100)
    """Each update draws this many samples of the Bayesian weights."""
    look_ahead: int = Field(default=1, ge=1, le=100)
    """The forward model predicts this many control steps ahead."""
    width: Width = 64
    layers: Layers = (128, 128)
    critic_layers: Layers = (128, 128)

    temperature: NonNegativeFloat = 1.0
    learning_rate: PositiveFloat = 0.005
    critic_learning_rate: PositiveFloat = 0.005
    model_learning_rate: PositiveFloat = 0.005
    batch: int = Field(default=16, ge=1, le=1_000_000)
    replay_size: int = Field(default=9000, ge=1, le=2 * 10**9)

    @property
    def is_centred(self) -> bool:
        """Nothing would be left of a bonus that the whole batch shares."""
        return self.centre_bonus and (self.bonus, self.scope) != ("information_gain", "batch")


class LatentCuriositySettings(CuriositySettings):
    """SAC with curiosity, from a forward model with latent states (Tinker, Doya, Tani, 2024)."""

    name: str = "latent_curiosity"
    bonus: Bonus = "none"
    bonus_weight: NonNegativeFloat = 0.5
    kl_weight: NonNegativeFloat = 0.01
    width: Width = 32
    layers: Layers = (32, 32, 32, 32)
    critic_layers: Layers = (32,)

    temperature: NonNegativeFloat = 0.0
    learning_rate: PositiveFloat = 0.01
    critic_learning_rate: PositiveFloat = 0.01
    model_learning_rate: PositiveFloat = 0.01
    target_rate: float = Field(default=0.1, gt=0, le=1)
    replay_size: int = Field(default=7500, ge=1, le=2 * 10**9)
