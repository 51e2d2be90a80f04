"""Each learner's update, against the equations written out in NumPy."""

import jax
import numpy as np
import pytest
from scipy import stats

from agents.learners.discrete.policies import Choice
from agents.learners.discrete.transition import Transition
from tests.agents.learners.discrete.probes import EFFECTS, at, history, learner_of, moved

GIVEN = 4 * EFFECTS
PLAIN = {"given": GIVEN, "dimensions": 1, "optimiser": "sgd", "max_gradient_norm": 1e6}


def basis(obs):
    """The features, and a one for the bias."""
    return np.concatenate([np.cos(np.pi * np.arange(4) * obs), np.ones_like(obs)], -1)


def flat(layer):
    return np.append(layer["kernel"], layer["bias"])


def layer_of(weights):
    return {"kernel": weights[:-1, None], "bias": weights[-1:]}


@pytest.mark.parametrize(("traces", "batch"), [("eligibility", 1), ("momentum", 2)])
def test_actor_critic_steps_along_its_traces(traces, batch):
    rates = {"learning_rate": 0.01, "critic_learning_rate": 0.02, "deviation": 0.5}
    learner = learner_of(
        "actor_critic", 1, traces=traces, batch=batch, discount=0.9, trace=0.8, **rates, **PLAIN
    )
    _, states, _ = history(learner, 40)
    steps = at(states.experience.memory, (slice(None), 0, 0))
    assert (
        steps.terminated.any() and (states.experience.timestep.last[:, 0] > steps.terminated).any()
    )

    weights, trace, pending = np.zeros((3, 2, 5))
    for index in range(40):
        step, (actor, critic) = at(steps, index), weights
        before, mean = basis(step.obs), np.tanh(basis(step.obs) @ actor)
        error = step.reward + (0.9 * ~step.terminated * basis(step.next_obs) - before) @ critic
        slopes = np.array([(step.choice.point[0] - mean) / 0.25 * (1 - mean**2), 2])[:, None]
        inside, outside = (error, 1) if traces == "momentum" else (1, error)
        trace = (0.9 * 0.8 * trace + inside * slopes * before) * step.valid
        pending += outside * trace / batch
        if (index + 1) % batch == 0:
            weights, pending = weights + [[0.01], [0.02]] * pending, 0 * pending
    params = at(states.networks.params, -1)
    np.testing.assert_allclose([flat(params["actor"]), flat(params["critic"])], weights, atol=1e-5)


@pytest.mark.parametrize("terminated", [False, True])
@pytest.mark.parametrize(
    ("scored", "weighting"),
    [
        ("chosen", "none"),
        ("executed", "none"),
        ("executed", "joint"),
        ("executed", "per_dimension"),
    ],
)
def test_reinforce_weighs_each_log_density_by_its_advantage(scored, weighting, terminated):
    rng = np.random.default_rng(0)
    learner = learner_of("reinforce", scored=scored, weighting=weighting, discount=0.9, deviation=2)
    path, points, rewards = rng.random((4, 1)), rng.normal(size=(3, 2)), rng.normal(size=3)
    actor, critic, weights = rng.normal(size=(5, 2)), rng.normal(size=5), rng.normal(size=(2, 8))
    params = {"actor": {"kernel": actor[:4], "bias": actor[4]}, "critic": layer_of(critic)}
    params |= {"embeddings": weights, "features": {}}
    actions, valid = np.array([0, 3, 5]), np.array([False, True, True])
    episode = Transition(
        path[:-1], Choice(actions, points), rewards, path[1:], np.full(3, terminated), valid
    )

    values, mean = basis(path) @ critic, np.tanh(basis(path[:-1]) @ actor)
    last = rewards[2] + 0.9 * values[3] * (not terminated)
    advantage = np.array([rewards[1] + 0.9 * last, last]) - values[1:3]
    chosen, executed = (
        stats.norm.logpdf(e, mean, 2)[1:] for e in (points, np.tanh(weights).T[actions])
    )
    ratio = np.exp(executed - chosen)
    weight = {"none": 1, "joint": ratio.prod(1, keepdims=True), "per_dimension": ratio}[weighting]
    scores = np.sum(weight * (chosen if scored == "chosen" else executed), 1)

    def own_loss(params):
        return learner.loss(params, episode, learner.timetable.at(0), None)[0]

    loss, slopes = jax.jit(jax.value_and_grad(own_loss))(params)
    assert loss == pytest.approx(np.mean(advantage**2 - advantage * scores), rel=1e-4)
    # Returns, advantages, weights and embeddings are all held.
    np.testing.assert_allclose(flat(slopes["critic"]), -advantage @ basis(path[1:3]), atol=1e-4)
    aimed = points if scored == "chosen" else np.tanh(weights).T[actions]
    pulls = advantage[:, None] * weight * ((aimed - mean) / 4 * (1 - mean**2))[1:]
    np.testing.assert_allclose(slopes["actor"]["bias"], -pulls.mean(0), atol=1e-4)
    assert not slopes["embeddings"].any()


def test_dpg_fits_its_critic_to_the_targets_and_climbs_it():
    rates = {"learning_rate": 0.1, "target_rate": 0.25, "discount": 0.9, "critic_units": 3}
    learner, rng = learner_of("dpg", **rates, **PLAIN), np.random.default_rng(0)
    shapes = jax.eval_shape(learner.init, jax.random.PRNGKey(0)).networks
    networks = jax.tree.map(lambda x: (rng.normal(size=x.shape) / 2).astype(x.dtype), shapes)
    obs, after, points = rng.random((3, 6, 1))
    rewards, terminated, valid = rng.normal(size=6), np.arange(6) < 2, np.arange(6) < 5
    batch = Transition(obs, Choice(None, points), rewards, after, terminated, valid)
    new, loss = jax.device_get(
        jax.jit(lambda old: learner.update(old, batch, learner.timetable.at(0), None))(networks)
    )

    def value(critic, obs, point):
        drive = basis(obs)[:, :4] @ critic["state"]["kernel"] + critic["state"]["bias"]
        hidden = np.tanh(drive + point @ critic["point"])
        return (hidden @ critic["value"]["kernel"] + critic["value"]["bias"])[:, 0]

    def own_value(critic, actor, obs):
        return value(critic, obs, np.tanh(basis(obs) @ actor)[:, None])

    params, targets = networks.params, networks.targets
    goal = rewards + 0.9 * ~terminated * own_value(targets["critic"], flat(targets["actor"]), after)
    assert loss == pytest.approx(
        np.mean((value(params["critic"], obs, points) - goal)[:5] ** 2), 1e-4
    )
    actor = flat(params["actor"]).astype(float)
    ahead, behind = (
        np.array(
            [own_value(new.params["critic"], actor + h, obs)[:5].mean() for h in size * np.eye(5)]
        )
        for size in (1e-5, -1e-5)
    )
    climbed = actor + 0.1 * (ahead - behind) / 2e-5
    np.testing.assert_allclose(flat(new.params["actor"]), climbed, atol=1e-5)
    followed = 0.75 * flat(targets["actor"]) + 0.25 * climbed
    np.testing.assert_allclose(flat(new.targets["actor"]), followed, atol=1e-5)
    assert moved(params, new.params) == {"actor", "critic"}


def test_lifelong_dpg_explores_with_correlated_noise_that_fades():
    settings = {"exploration_noise": 0.2, "noise_steps": 6400, "replay_size": 64, "batch": 1}
    learner = learner_of("lifelong_dpg", 64, learning_rate=1e-12, **settings, **PLAIN)
    _, states, _ = history(learner, 110)
    noise, steps = states.experience.carry[..., 0], at(states.experience.memory, np.s_[:, :, 0])
    kicks = noise[1:] - 0.85 * noise[:-1] * steps.valid[1:]
    assert stats.kstest(kicks.ravel(), stats.norm(0, 0.2).cdf).pvalue > 0.001
    share = np.maximum(0, 1 - np.arange(1, 110) / 100)[:, None]
    np.testing.assert_allclose(steps.choice.point[1:, :, 0], share * noise[:-1], atol=1e-5)
