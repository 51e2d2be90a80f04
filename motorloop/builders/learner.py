"""Wires a config and its task into a learner."""

from collections.abc import Callable

from agents.core.learner import Acting, Learner
from agents.learners.bptt import Bptt
from agents.learners.curiosity.actor import CuriousActor
from agents.learners.curiosity.learner import Curious
from agents.learners.curiosity.settings import CuriositySettings
from agents.learners.discrete.actor_critic import ActorCritic
from agents.learners.discrete.dpg import Dpg
from agents.learners.discrete.policies import make_policy
from agents.learners.discrete.reinforce import Reinforce
from agents.learners.discrete.settings import DiscreteSettings
from agents.learners.off_policy.sac import Sac
from agents.learners.off_policy.td3 import Ddpg, Td3
from agents.learners.pixels.actor import SeeingActor
from agents.learners.pixels.sac_ae import SacAe
from agents.learners.pixels.settings import SacAeSettings
from agents.networks.controller import Controller
from mjx_envs.core.env import EnvSpec
from mjx_envs.tasks.tracking.env import tracking_spec
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import BaseConfig, Config

AnyController = Controller | SeeingActor | CuriousActor
LEARNERS: dict[str, Callable[..., Learner]] = {
    "sac": Sac,
    "td3": Td3,
    "ddpg": Ddpg,
    "bptt": Bptt,
    "sac_ae": SacAe,
    "bayesian_curiosity": Curious,
    "latent_curiosity": Curious,
    "actor_critic": ActorCritic,
    "reinforce": Reinforce,
    "dpg": Dpg,
    "lifelong_actor_critic": ActorCritic,
    "lifelong_dpg": Dpg,
    "softmax_actor_critic": ActorCritic,
    "softmax_reinforce": Reinforce,
    "per_electrode": ActorCritic,
}


def make_actor(config: BaseConfig, spec: EnvSpec) -> Acting:
    """The learner's own, without its environment."""
    if isinstance(config.learner, DiscreteSettings):
        return make_policy(config.learner, spec)
    if isinstance(config.learner, SacAeSettings):
        return SeeingActor(config.learner, config.controller, spec)
    if isinstance(config.learner, CuriositySettings):
        return CuriousActor(config.learner, spec)
    return Controller(config.controller, spec.action_size)


def make_controller(config: Config, inputs: PreparedTask) -> AnyController:
    """The actor of a tracking run."""
    actor = make_actor(config, tracking_spec(inputs.setup, inputs.calibration, config.task))
    assert isinstance(actor, AnyController)
    return actor


def make_learner(config: BaseConfig, problem: BuiltTask) -> Learner:
    """Cheap and traceable: `config` may hold the traced values of a sweep."""
    return LEARNERS[config.learner.name](
        problem.env(config),
        config.train.num_envs,
        config.learner,
        config.controller,
        config.penalties,
        problem.start,
    )
