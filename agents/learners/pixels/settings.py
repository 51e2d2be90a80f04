"""The `learner` section of SAC+AE. Imports no JAX."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from agents.learners.descending import Layers, Momentum, Names, Period
from agents.learners.learner import Job, budget
from agents.learners.off_policy.settings import SoftSettings
from agents.networks.network import Network, Width
from mjx_envs.core.task import TaskPart


class SacAeSettings(SoftSettings):
    """SAC with an autoencoder, to learn from a camera. The defaults are Yarats et al.'s (2021)."""

    traced: ClassVar[Names] = (
        *SoftSettings.traced, "encoder_learning_rate", "decoder_learning_rate",
        "temperature_learning_rate", "encoder_target_rate", "latent_penalty", "decoder_decay",
    )  # fmt: skip

    name: str = "sac_ae"
    encoder: Literal["pixels", "vector", "identity"] = "pixels"
    """The senses are turned into a short code by convolutions of the `pixels`. With no camera,
    `vector` uses two dense layers, and `identity` passes them on as they are."""
    decoder: Literal["pixels", "state", "none"] = "pixels"
    """The code is also trained to rebuild the `pixels`, or to predict the simulator's `state`, or
    with `none` to do neither."""
    frames: int = Field(default=3, ge=1, le=16)
    """The encoder sees a stack of this many of the latest images."""
    convolutions: int = Field(default=4, ge=1, le=8)
    """The encoder has this many convolutions, of which the first has stride 2. The image's side
    must be even, and at least 4 pixels for each."""
    channels: int = Field(default=32, ge=1, le=512)
    """Each convolution has this many channels."""
    latent: Width = 50
    """The code has this many numbers."""
    layers: Layers = (1024, 1024)
    """The actor has hidden layers of these numbers of units, unless it is `recurrent`. So has a
    decoder of the `state`."""
    recurrent: bool = False
    """If this is true, the code feeds the network of `controller`, and `penalties` apply. Tracking
    a movement needs it."""
    shift: int = Field(default=0, ge=0, le=32)
    """Each replayed image is moved at random by up to this many pixels."""

    latent_penalty: NonNegativeFloat = 1e-6
    """This weighs half the summed squares of the code in the decoder's loss."""
    decoder_decay: NonNegativeFloat = 1e-7
    """This is the weight decay of the decoder, which pulls its weights towards zero."""
    kl_weight: NonNegativeFloat = 0.0
    """Above 0, the encoder is variational, and this weighs its KL divergence from a standard
    normal. Evaluations use its mean."""
    latent_dynamics: bool = False
    """If this is true, the code is also trained to predict the next code."""
    block_reward_gradients: bool = False
    """If this is true, rewards never train the encoder, and the actor shares the critics' code."""

    learning_rate: PositiveFloat = 1e-3
    critic_learning_rate: PositiveFloat = 1e-3
    encoder_learning_rate: PositiveFloat = 1e-3
    """This sets the size of each update that the decoder's loss makes to the encoder."""
    decoder_learning_rate: PositiveFloat = 1e-3
    """This sets the size of each update to the decoder."""
    temperature_learning_rate: PositiveFloat = 1e-4
    temperature_momentum: Momentum = 0.5
    max_gradient_norm: PositiveFloat = 1e6

    critic_input: Literal["obs"] = "obs"
    """The critics see what the controller senses, so this stays `obs`."""
    critic_layers: Layers = (1024, 1024)
    twin: Literal["mean", "min"] = "min"
    discount: float = Field(default=0.99, ge=0, lt=1)
    target_rate: float = Field(default=0.01, gt=0, le=1)
    encoder_target_rate: float = Field(default=0.05, gt=0, le=1)
    """The slow copy of the encoder moves this share of the way to the trained one at each of its
    updates."""
    temperature: PositiveFloat = 0.1
    log_std_range: tuple[float, float] = (-10.0, 2.0)
    noise_correlation: float = Field(default=0.0, ge=0, lt=1)

    sample: Literal["windows"] = "windows"
    """This learner replays only `windows`."""
    window: int = Field(default=1, ge=1, le=1000)
    """A replayed window has this many control steps. With more than 1, the critics fit
    λ-returns."""
    batch: int = Field(default=128, ge=1, le=1_000_000)
    actor_period: Period = 2
    target_period: Period = 2
    """The slow copies of the networks move once in this many updates."""
    decoder_period: Period = 1
    """The decoder learns once in this many updates."""
    warmup_updates: int = Field(default=1000, ge=0, le=10**6)
    """This many updates are made in one burst after `learner.warmup_steps`, during which the
    actions are random."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.encoder != "pixels" and (self.decoder == "pixels" or self.shift):
            raise ValueError(
                f"learner.encoder={self.encoder} sees no image, so it needs learner.shift=0 and "
                "learner.decoder=none or state"
            )
        if self.encoder == "identity" and (self.decoder != "none" or self.kl_weight):
            raise ValueError(
                "learner.encoder=identity has nothing to train, so it needs learner.decoder=none "
                "and learner.kl_weight=0"
            )
        if self.burn_in and not self.recurrent:
            raise ValueError("learner.burn_in needs learner.recurrent=true")
        if self.block_reward_gradients and self.decoder == "none" and not self.latent_dynamics:
            raise ValueError(
                "with learner.block_reward_gradients and learner.decoder=none, nothing would "
                "train the encoder"
            )
        return self

    @classmethod
    def defaults(cls, accelerator: bool, task: type[TaskPart]) -> dict[str, Any]:
        return budget(8, 100_000)

    def check_config(self, config: Any) -> None:
        if config.controller.start_from is not None:
            raise ValueError("learner.name=sac_ae cannot take controller.start_from")
        if not self.recurrent and (config.sets_controller or config.task.is_scored_in_mm):
            raise ValueError(
                "`controller`, `penalties` and task.name=tracking need a recurrent controller, "
                "which learner.name=sac_ae has with learner.recurrent=true"
            )

    def build_policy(self, spec: Any, network: Network) -> Any:
        from agents.learners.pixels.actor import SeeingActor, check_sight

        check_sight(self, spec)
        return SeeingActor(self, network, spec)

    def algorithm(self, job: Job) -> Any:
        from agents.learners.pixels.sac_ae import SacAe

        return SacAe(job, self)

    def pictures(self, controller: Any, params: Any, obs: Any, final: bool) -> dict[str, Any]:
        from agents.learners.pixels.pictures import film_strip

        return film_strip(controller, params, obs, "any pixel decoder rebuilds")
