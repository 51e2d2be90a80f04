"""Wires a config and its task into a learner."""

from collections.abc import Callable

from agents.actor import Actor
from agents.bptt import Bptt
from agents.curiosity.actor import CuriousActor
from agents.curiosity.learner import Curious
from agents.curiosity.settings import CuriositySettings
from agents.discrete.actor_critic import ActorCritic
from agents.discrete.dpg import Dpg
from agents.discrete.policies import make_policy
from agents.discrete.reinforce import Reinforce
from agents.discrete.settings import DiscreteSettings
from agents.learner import Acting, Learner
from agents.pixels.actor import SeeingActor
from agents.pixels.sac_ae import SacAe
from agents.pixels.settings import SacAeSettings
from agents.sac import Sac
from agents.td3 import Ddpg, Td3
from mjx_envs.protocol import EnvSpec
from mjx_envs.tracking import tracking_spec
from motorloop.config.schema import BaseConfig, Config
from motorloop.inputs import Inputs
from motorloop.tasks.problem import Problem

Controller = Actor | SeeingActor | CuriousActor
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
    return Actor(config.controller, spec.action_size)


def make_controller(config: Config, inputs: Inputs) -> Controller:
    """The actor of a tracking run."""
    actor = make_actor(config, tracking_spec(inputs.scenario, inputs.calibration, config.task))
    assert isinstance(actor, Controller)
    return actor


def make_learner(config: BaseConfig, problem: Problem) -> Learner:
    """Cheap and traceable: `config` may hold the traced values of a sweep."""
    return LEARNERS[config.learner.name](
        problem.env(config),
        config.train.num_envs,
        config.learner,
        config.controller,
        config.penalties,
        problem.start,
    )
