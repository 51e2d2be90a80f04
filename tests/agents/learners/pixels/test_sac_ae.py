"""Which parameters each of SAC+AE's losses moves, when, and what replay keeps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from agents.core import replay
from agents.learners.pixels.settings import SacAeSettings
from agents.networks.rnn import Recurrent
from mjx_envs.core.env import ImageSpec
from mjx_envs.tasks.episodic import Episodic
from tests.agents.probes import algorithm

SMALL = {
    "convolutions": 1, "channels": 4, "latent": 4, "layers": [16], "critic_layers": [16],
    "frames": 2, "batch": 16, "replay_size": 400, "warmup_steps": 16, "warmup_updates": 3,
}  # fmt: skip


class Lamp:
    """A lamp lights the left or the right of a 4×4 image, and the action should point at it."""

    action_size, episode_steps = 1, 2

    def __init__(self, sees=True):
        self.sees = sees

    def reset(self, key):
        return jax.random.rademacher(key, (1,), float)

    def step(self, state, action, key):
        return state, (state * action)[0], False

    def observe(self, state):
        image = jnp.tile(state * jnp.array([-1, -1, 1, 1]) > 0, 4)
        return jnp.append(image, 0.5) if self.sees else state

    def simulator_state(self, state):
        return state

    def describe(self, state):
        return {"success": False}


def learner_of(**options):
    settings = SacAeSettings(**SMALL | options)
    sees = settings.encoder == "pixels"
    env = Episodic(Lamp(sees), image=ImageSpec((4, 4, 1)) if sees else ImageSpec())
    return algorithm(settings, env, 4, Recurrent(units=8))


def parts(networks):
    return {
        **networks.critics.params,
        **{f"actor {name}": part for name, part in networks.actor.params.items()},
        **{f"target {name}": part for name, part in networks.target_critics.items()},
        "decoder": networks.extra.decoder.params,
        "temperature": networks.extra.log_temperature.params,
    }


def moved(before, after):
    old, new = parts(before), parts(after)
    return {
        name for name in old if not jax.tree.all(jax.tree.map(np.array_equal, old[name], new[name]))
    }


def random_start(learner):
    """Random weights and a replay of random rows, made without compiling."""
    rng, shapes = np.random.default_rng(0), jax.eval_shape(learner.init, jax.random.key(0))

    def noise(x):
        scale = 200 if x.dtype == np.uint8 else 0.3 * (x.dtype == np.float32)
        return (scale * rng.uniform(-(x.dtype != np.uint8), 1, x.shape)).astype(x.dtype)

    def weights(path, x):
        return np.zeros(x.shape, x.dtype) if "adam" in jax.tree_util.keystr(path) else noise(x)

    rows = jax.tree.map(noise, shapes.experience.replay.rows)
    return jax.tree.map_with_path(weights, shapes.networks), replay.Replay(rows, np.int32(50))


ENCODER, ACTOR = {"trunk", "projection"}, {"actor head", "actor projection", "temperature"}


@pytest.mark.parametrize(
    ("options", "by_critics", "by_actor", "by_decoder"),
    [
        ({}, {"values", *ENCODER}, ACTOR, {"decoder", *ENCODER}),
        ({"block_reward_gradients": True, "decoder": "state"},
         {"values"}, {"actor head", "temperature"}, {"decoder", *ENCODER}),
        ({"latent_dynamics": True, "kl_weight": 0.1, "recurrent": True, "window": 2},
         {"values", "dynamics", *ENCODER}, ACTOR, {"decoder", *ENCODER}),
        ({"encoder": "vector", "decoder": "state"},
         {"values", "projection"}, ACTOR, {"decoder", "projection"}),
    ],
)  # fmt: skip
def test_each_loss_moves_its_own_parameters_and_no_others(
    options, by_critics, by_actor, by_decoder
):
    learner = learner_of(**options)
    networks, memory = random_start(learner)

    @jax.jit
    def each_step(networks, memory, key):
        batch = learner.sample(memory, key)
        rows, trunk = batch.rows, networks.critics.params["trunk"]
        features, pull_back = jax.vjp(
            lambda p: learner.actor.features(p, rows.frame, rows.obs), trunk
        )
        return (
            learner.step_critics(networks, batch, key)[0],
            learner.step_actor(networks, batch, features, key)[0],
            learner.step_autoencoder(networks, batch, features, pull_back, key)[0],
            learner.step_targets(networks),
        )

    *stepped, followed = each_step(networks, memory, jax.random.key(0))
    assert [moved(networks, after) for after in stepped] == [by_critics, by_actor, by_decoder]
    for part, rate in (("projection", 0.05), ("values", 0.01)):
        trees = networks.target_critics, networks.critics.params, followed.target_critics
        old, online, new = (jax.tree.leaves(tree[part])[0] for tree in trees)
        np.testing.assert_allclose(new, old + rate * (online - old), atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"decoder_period": 3},
        {"recurrent": True, "window": 2, "burn_in": 1, "decoder": "none"},
        {"encoder": "identity", "decoder": "none"},
    ],
)
@pytest.mark.long
def test_it_learns_to_point_at_what_it_sees(options):
    rates = {"learning_rate": 0.01, "critic_learning_rate": 0.01, "discount": 0.5}
    learner = learner_of(**rates, **options)

    def step(state, _):
        state, metrics = learner.train_step(state)
        return state, (state.networks, metrics)

    @jax.jit
    def run(key):
        state, history = jax.lax.scan(step, learner.init(key), length=300)
        obs = jax.vmap(learner.env.rules.observe)(jnp.array([[-1.0], [1.0]]))
        start = jnp.zeros((2, learner.actor.state_size))
        return learner.actor.act(learner.policy(state), obs, start)[0], history

    action, (networks, metrics) = jax.device_get(run(jax.random.key(0)))
    assert action[0, 0] < -0.7 and action[1, 0] > 0.7
    counts = metrics["learner/update_count"]
    assert list(counts[learner.warmup_rows - 2 :][:3]) == [0, 3, 1]
    if "decoder_period" in options:
        for index in range(20, 26):
            before, after = (
                jax.tree.map(lambda x, i=i: x[i], networks) for i in (index, index + 1)
            )
            changed = moved(before, after)
            assert (
                ("actor head" in changed)
                == ("target values" in changed)
                == (before.updates % 2 == 0)
            )
            assert ("decoder" in changed) == (before.updates % 3 == 0)
        errors = metrics["learner/reconstruction_loss"]
        assert errors[-30:].mean() < errors[6:36].mean() * 0.8


def test_replay_keeps_one_frame_of_bytes_for_each_step():
    rows = jax.eval_shape(learner_of(frames=4).init, jax.random.key(0)).experience.replay.rows
    stored = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(rows))
    # 16 pixels; a sense, an action and a reward; four flags.
    assert stored == 400 * (16 + 3 * 4 + 4)
