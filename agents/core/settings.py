"""The `controller`, `penalties` and `learner` sections of a config. Imports no JAX."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, field_validator

Names = tuple[str, ...]
Width = Annotated[int, Field(ge=1, le=8192)]
Layers = Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)]
Period = Annotated[int, Field(ge=1, le=100)]
Momentum = Annotated[float, Field(ge=0, lt=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # Fields that only enter arithmetic, so that a sweep can vmap over them.
    traced: ClassVar[Names] = ()


class ControllerSettings(Settings):
    cell: Literal["rnn", "gru"] = "rnn"
    units: Width = 256
    recurrent_gain: NonNegativeFloat = 0.5
    start_from: str | None = None
    initial_command: float = Field(default=0.2, gt=0, lt=1)

    @property
    def initial_action(self) -> float:
        return 2 * self.initial_command - 1


class PenaltySettings(Settings):
    traced: ClassVar[Names] = ("dynamics", "rates", "weights", "neural")

    dynamics: NonNegativeFloat = 0.0
    rates: NonNegativeFloat = 0.0
    weights: NonNegativeFloat = 0.0
    neural: NonNegativeFloat = 0.0


class LearnerSettings(Settings):
    needs_gradients: ClassVar[bool] = False  # of the physics
    splits_environments: ClassVar[bool] = True  # whether one run gains from several CPU cores
    has_controller: ClassVar[bool] = True  # whether `controller` and `penalties` can apply

    learning_rate: PositiveFloat = 1.5e-3
    decay_updates: int | None = Field(default=None, ge=1)
    final_rate: float = Field(default=0.1, ge=0, le=1)
    max_gradient_norm: PositiveFloat = 1.0

    @property
    def steps_per_iteration(self) -> int:
        """Control steps of each environment in one `train_step`."""
        return 1

    @property
    def updates_per_iteration(self) -> int:
        return 1

    def last_step(self, num_envs: int) -> int | None:
        """Where the learner has nothing more to do, whatever the budget."""
        return None


class OffPolicySettings(LearnerSettings):
    traced: ClassVar[Names] = (
        "learning_rate",
        "critic_learning_rate",
        "discount",
        "trace",
        "target_rate",
    )

    critic_learning_rate: PositiveFloat = 5e-3
    momentum: Momentum = 0.9
    critic_momentum: Momentum = 0.9
    critic_input: Literal["state", "obs"] = "state"
    critic_layers: Layers = (128, 128)
    twin: Literal["mean", "min"] = "mean"
    discount: float = Field(default=0.9, ge=0, lt=1)
    trace: float = Field(default=0.95, ge=0, le=1)
    target_rate: float = Field(default=0.05, gt=0, le=1)
    noise_correlation: float = Field(default=0.85, ge=0, lt=1)

    replay_size: int = Field(default=100_000, ge=1, le=2 * 10**9)
    sample: Literal["windows", "episodes"] = "windows"
    window: int = Field(default=8, ge=1, le=100_000)
    burn_in: int = Field(default=0, ge=0, le=100_000)
    batch: int = Field(default=32, ge=1, le=1_000_000)
    updates: int = Field(default=1, ge=1, le=10_000)
    actor_period: Period = 1
    critic_head_start: int | None = Field(default=None, ge=0, le=10**9)
    warmup_steps: int = Field(default=1000, ge=0, le=10**9)

    @property
    def updates_per_iteration(self) -> int:
        return self.updates


class SacSettings(OffPolicySettings):
    traced: ClassVar[Names] = (*OffPolicySettings.traced, "temperature", "target_entropy")

    name: Literal["sac"] = "sac"
    temperature: PositiveFloat = 1e-3
    tune_temperature: bool = True
    temperature_learning_rate: PositiveFloat | None = None  # by default, the critics'
    temperature_momentum: Momentum = 0.9
    target_entropy: float = -1.0
    log_std_range: tuple[float, float] = (-5.0, 0.0)

    @field_validator("log_std_range")
    @classmethod
    def _ascending(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if not -30 <= bounds[0] <= bounds[1] <= 10:
            raise ValueError("it should be [lowest, highest], within -30 to 10")
        return bounds


class DeterministicSettings(OffPolicySettings):
    traced: ClassVar[Names] = (*OffPolicySettings.traced, "exploration_noise", "target_noise")

    exploration_noise: NonNegativeFloat = 0.2
    target_noise: NonNegativeFloat = 0.0
    target_noise_clip: NonNegativeFloat = 0.5


class DdpgSettings(DeterministicSettings):
    name: Literal["ddpg"] = "ddpg"


class Td3Settings(DeterministicSettings):
    name: Literal["td3"] = "td3"
    twin: Literal["mean", "min"] = "min"
    actor_period: Period = 2
    target_noise: NonNegativeFloat = 0.2


class BpttSettings(LearnerSettings):
    traced: ClassVar[Names] = ("learning_rate",)
    needs_gradients = True

    name: Literal["bptt"] = "bptt"
    learning_rate: PositiveFloat = 3e-3
    window: int = Field(default=64, ge=2, le=10_000)

    @property
    def steps_per_iteration(self) -> int:
        return self.window
