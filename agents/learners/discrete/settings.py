"""The `learner` section for tasks with discrete actions. Imports no JAX."""

from abc import ABC
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from agents.learners.descending import DESCENT, Descending, Names
from agents.learners.learner import Job, budget
from agents.networks.network import Network, Width
from mjx_envs.core.task import TaskPart

MAX_DIMENSIONS = 32
LIFELONG_ADAPTATION_STEPS = 6_000

AdaptationSteps = Annotated[int, Field(ge=1, le=10**8)]


class DiscreteSettings(Descending, ABC):
    traced: ClassVar[Names] = (
        *DESCENT, "critic_learning_rate", "feature_learning_rate", "discount", "trace",
        "deviation", "exploration_noise", "target_rate", "embedding_decay", "kl_weight",
        "representation_learning_rate", "adaptation_learning_rate", "sharpness",
    )  # fmt: skip
    splits_environments = False
    has_controller = False
    takes_patterns = True

    features: Literal["coupled", "uncoupled", "learned"] = "coupled"
    """The senses are expanded into Fourier features, `coupled` or `uncoupled`, or pass through a
    `learned` tanh layer. There are (order + 1)^senses coupled ones, and 8,192 is the limit."""
    order: int = Field(default=3, ge=1, le=64)
    """The Fourier features go up to this order."""
    feature_units: Width = 128
    """A `learned` layer of features has this many units."""
    optimiser: Literal["sgd", "adam", "rmsprop"] = "adam"
    """This method turns gradients into updates."""
    max_gradient_norm: PositiveFloat = 1.0
    """A larger gradient of any one network, the critic too, is scaled down to this size. Entries
    that are not finite count as zero."""
    learning_rate: PositiveFloat = 1.5e-3
    """This sets the size of each update to the actor, which chooses the patterns."""
    critic_learning_rate: PositiveFloat = 0.01
    """This sets the size of each update to the critic, which predicts the reward to come."""
    feature_learning_rate: PositiveFloat = 1e-3
    """This sets the size of each update to `learned` features."""
    discount: float = Field(default=0.99, ge=0, le=1)
    """A reward counts this many times as much for each control step that it lies ahead."""

    @classmethod
    def defaults(cls, accelerator: bool, task: type[TaskPart]) -> dict[str, Any]:
        # The same everywhere: action sets change by step count, and seeds can fill an accelerator.
        size = budget(16, 320_000)
        # A body has too many senses for Fourier features.
        return size | {"learner.features": "learned"} if task.needs_body else size

    def build_policy(self, spec: Any, network: Network) -> Any:
        from agents.learners.discrete.checks import check_features
        from agents.learners.discrete.policies import make_policy

        check_features(self, spec)
        return make_policy(self, spec)

    def check(self, job: Job) -> Iterable[str]:
        from agents.learners.discrete.checks import check_action_set

        return check_action_set(self, job)


class Changing(DiscreteSettings, ABC):
    """Of learners that can follow an action set as it changes."""

    reset: Literal["nothing", "actor", "everything"] = "nothing"
    """When the set of patterns changes, `nothing` starts afresh, or the `actor` does with any
    embeddings, or `everything` does."""


class Embedded(DiscreteSettings, ABC):
    """Of learners that act in a space of embeddings."""

    embeddings: Literal["learned", "loaded", "displacements"] = "learned"
    """Each pattern's place in a small space is `learned` from what it does, `loaded` from a file,
    or fixed at its true `displacements`. The last two skip the first adaptation."""
    embeddings_from: str | None = None
    """`loaded` embeddings are read from this `.npy` file of [patterns, dimensions], whose values
    lie within ±1."""
    dimensions: int = Field(default=2, ge=1, le=MAX_DIMENSIONS)
    """The embeddings have this many dimensions. On muscles, allow about one for each that is
    stimulated."""
    sharpness: PositiveFloat = 8.0
    """In fitting the embeddings, a pattern's odds fall as exp(−this × its squared distance from the
    inverse model's guess). Raise `learner.embedding_decay` with it, and lower the noise, since the
    embeddings then lie closer."""
    embedding_decay: NonNegativeFloat = 0.5
    """This weighs the mean square of the embeddings' parameters, which pulls them towards zero."""
    representation_weight: NonNegativeFloat = 0.0
    """Above 0, the embeddings go on training beside the policy, with this weight. Rewards never
    reach them."""
    representation_learning_rate: PositiveFloat = 1e-4
    """This sets the size of those further updates to the embeddings and their inverse model."""
    adaptation_steps: AdaptationSteps = 96_000
    """Each adaptation tries random patterns for this many control steps, and then fits the
    embeddings to them. Allow 20 or more for each pattern."""
    adaptation_batch: int = Field(default=32, ge=1, le=65_536)
    """Each update of an adaptation uses this many of those steps."""
    adaptation_epochs: int = Field(default=25, ge=1, le=10_000)
    """An adaptation passes over its steps at most this many times."""
    adaptation_learning_rate: PositiveFloat = 2e-3
    """This sets the size of each update in an adaptation."""
    stop_after_adapting: bool = False
    """If this is true, the run ends after the first adaptation, with only the embeddings
    trained."""

    def adaptation_iterations(self, num_envs: int) -> int:
        return -(-self.adaptation_steps // num_envs)

    def last_step(self, num_envs: int) -> int | None:
        return self.adaptation_iterations(num_envs) * num_envs if self.stop_after_adapting else None

    def read_start(self, spec: Any, stored: Path | None) -> Any:
        from agents.learners.discrete.embeddings import given_embeddings

        return given_embeddings(self, spec, stored)

    def save_start(self, start: Any, folder: Path) -> None:
        from agents.learners.discrete.embeddings import save_embeddings

        save_embeddings(start, folder)

    def pictures(self, controller: Any, params: Any, obs: Any, final: bool) -> dict[str, Any]:
        if not final:
            return {}
        from agents.learners.discrete.pictures import embedding_picture

        return embedding_picture(controller, params)

    @model_validator(mode="after")
    def _source_is_consistent(self) -> Self:
        if (self.embeddings == "loaded") != (self.embeddings_from is not None):
            raise ValueError("learner.embeddings=loaded and learner.embeddings_from go together")
        if self.embeddings != "learned" and self.stop_after_adapting:
            raise ValueError("learner.stop_after_adapting needs learner.embeddings=learned")
        if self.embeddings == "displacements" and self.representation_weight:
            raise ValueError(
                "learner.embeddings=displacements are frozen, so learner.representation_weight "
                "must be 0"
            )
        return self


class Lifelong(Embedded, Changing, ABC):
    kl_weight: NonNegativeFloat = 0.01
    """This weighs the KL divergence of the variational inverse model in the embeddings' loss."""
    adaptation_steps: AdaptationSteps = LIFELONG_ADAPTATION_STEPS


class Gaussian(Embedded, ABC):
    deviation: PositiveFloat = 0.6
    """The actor explores the space of embeddings with Gaussian noise of this standard deviation.
    Too small a one never finds a distant goal."""
    learn_deviation: bool = False
    """If this is true, the actor learns that deviation."""


class OnPolicy(DiscreteSettings, ABC):
    batch: int = Field(default=1, ge=1, le=100_000)
    """Each update averages this many successive gradients."""


class Traced(OnPolicy, ABC):
    trace: float = Field(default=0.9, ge=0, le=1)
    """This is λ: with the discount, it sets the share of a past action's credit that is kept at
    each control step."""
    traces: Literal["eligibility", "momentum"] = "eligibility"
    """`eligibility` traces add up the gradients themselves. `momentum` adds them up weighted by the
    critic's error, as the authors' code does."""

    def algorithm(self, job: Job) -> Any:
        from agents.learners.discrete.actor_critic import ActorCritic

        return ActorCritic(job, self)


class MonteCarlo(OnPolicy, ABC):
    learning_rate: PositiveFloat = 3e-3
    critic_learning_rate: PositiveFloat = 0.1
    max_gradient_norm: PositiveFloat = 10.0

    def algorithm(self, job: Job) -> Any:
        from agents.learners.discrete.reinforce import Reinforce

        return Reinforce(job, self)


class Deterministic(Embedded, ABC):
    learning_rate: PositiveFloat = 5e-4
    critic_learning_rate: PositiveFloat = 3e-3
    max_gradient_norm: PositiveFloat = 10.0
    critic_units: Width = 64
    """The critic's hidden layer has this many units."""
    target_rate: float = Field(default=0.05, gt=0, le=1)
    """The slow copies of the networks, from which the critic learns, move this share of the way to
    the trained ones at each update."""
    exploration_noise: NonNegativeFloat = 0.5
    """At each control step, the noise in the space of embeddings gets a kick with this standard
    deviation. With less, some seeds never find the maze's goal."""
    noise_correlation: float = Field(default=0.85, ge=0, lt=1)
    """That noise keeps this share of its value from one control step to the next."""
    replay_size: int = Field(default=100_000, ge=1, le=10**9)
    """The memory of past experience holds this many control steps, summed over the environments."""
    batch: int = Field(default=64, ge=1, le=65_536)
    """Each update replays this many control steps."""

    def algorithm(self, job: Job) -> Any:
        from agents.learners.discrete.dpg import Dpg

        return Dpg(job, self)


class ActorCriticSettings(Gaussian, Traced):
    """Chooses among a fixed set of patterns by their embeddings, and learns at every step."""

    name: str = "actor_critic"


class ReinforceSettings(MonteCarlo, Gaussian):
    """Chooses among a fixed set of patterns by their embeddings, and learns after each episode."""

    name: str = "reinforce"
    scored: Literal["chosen", "executed"] = "chosen"
    """The return is credited to the point that the actor has `chosen`, or to the embedding of the
    pattern that was `executed`, which is biased."""
    weighting: Literal["none", "joint", "per_dimension"] = "none"
    """Where the `executed` embedding is scored, its importance weight is `none`, one `joint`
    weight, or one `per_dimension`."""

    @model_validator(mode="after")
    def _weighs_the_executed(self) -> Self:
        if self.weighting != "none" and self.scored != "executed":
            raise ValueError(f"learner.weighting={self.weighting} needs learner.scored=executed")
        return self


class DpgSettings(Deterministic):
    """Chooses among a fixed set of patterns by their embeddings, and learns from replay."""

    name: str = "dpg"


class LifelongActorCriticSettings(Lifelong, Gaussian, Traced):
    """As `actor_critic`, for a set of patterns that changes during training."""

    name: str = "lifelong_actor_critic"


class LifelongDpgSettings(Deterministic, Lifelong):
    """As `dpg`, for a set of patterns that changes during training."""

    name: str = "lifelong_dpg"
    adaptation_steps: AdaptationSteps = LIFELONG_ADAPTATION_STEPS
    noise_steps: int = Field(default=600_000, ge=1, le=10**13)
    """The noise of exploration fades to nothing over this many control steps."""


class SoftmaxActorCriticSettings(Changing, Traced):
    """A baseline with one output for each pattern, which learns at every step."""

    name: str = "softmax_actor_critic"
    learning_rate: PositiveFloat = 3e-3
    critic_learning_rate: PositiveFloat = 0.03


class SoftmaxReinforceSettings(MonteCarlo, Changing):
    """A baseline with one output for each pattern, which learns after each episode."""

    name: str = "softmax_reinforce"
    learning_rate: PositiveFloat = 0.01


class PerElectrodeSettings(Changing, Traced):
    """Switches each electrode by itself. Try it first where any may be combined."""

    name: str = "per_electrode"
    learning_rate: PositiveFloat = 3e-3
