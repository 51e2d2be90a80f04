"""The network of areas, against its equations written out in NumPy."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.networks.controller import Controller, UnitChanges
from agents.terms.loss import Loss
from agents.terms.term import PenaltySettings
from mjx_envs.core.env import EnvSpec
from motorloop import Area, Areas, Connection, MotorloopError

SPEC = EnvSpec(3, 0, 2, np.eye(2), 10, obs_names=("goal/x", "goal/y", "touch/0"), period=0.01)
MASK = [[1, 0, 1], [0, 0, 1], [1, 1, 1], [0, 1, 0]]
KEY = jax.random.PRNGKey(0)


def two_areas(noise=0.0, **options):
    return Areas(
        areas=[
            Area(name="M1", units=4, time_constant=0.05, inputs="goal", noise=noise),
            Area(name="cord", units=3, time_constant=0.02, inputs="touch", output=True),
        ],
        connections=[Connection(source="M1", target="cord", delay=0.03, mask=MASK)],
        **options,
    )


def drive(controller, params, obs, changes=None):
    def step(hidden, seen):
        action, units, hidden = controller.act(params, seen[None], hidden, changes)
        return hidden, (action[0], units[0])

    return jax.lax.scan(step, controller.initial_state()[None], obs)[1]


def test_it_follows_its_equations_with_each_areas_senses_delay_and_mask():
    controller = Controller(two_areas(), SPEC)
    params, obs = controller.new_params(KEY), np.random.default_rng(0).normal(size=(12, 3))
    action, units = drive(controller, params, obs)

    own, head = jax.device_get((params["params"]["network"], params["params"]["mean"]))
    x, y, upper, lower = np.zeros(4), np.zeros(3), [np.zeros(4)] * 4, [np.zeros(3)]
    for seen in obs:
        into_upper = upper[-1] @ own["M1->M1"] + seen[:2] @ own["senses->M1"]["kernel"]
        into_lower = lower[-1] @ own["cord->cord"] + seen[2:] @ own["senses->cord"]["kernel"]
        into_lower += upper[-4] @ (own["M1->cord"] * MASK)
        x, y = x + (into_upper - x) * -np.expm1(-0.2), y + (into_lower - y) * -np.expm1(-0.5)
        upper.append(np.tanh(np.logaddexp(0, 4 * x) / 4))
        lower.append(np.tanh(np.logaddexp(0, 4 * y) / 4))
    np.testing.assert_allclose(units, np.c_[upper[4:], lower[1:]], atol=1e-6)
    expected = np.tanh(lower[1:] @ head["kernel"][4:] + head["bias"])
    np.testing.assert_allclose(action, expected, atol=1e-6)


@settings(max_examples=8)
@given(st.integers(0, 2**31), st.sampled_from([0.0, 0.25, 0.5, 1.0]))
def test_dales_law_holds_for_any_parameters(seed, share):
    areas = [Area(name="a", units=8, inputs="all", output=True, inhibitory=share)]
    controller = Controller(Areas(areas=areas, dale=True), SPEC)
    random = np.random.default_rng(seed)
    params = jax.tree.map(lambda x: random.normal(size=x.shape), controller.param_shapes())
    signs = np.where(np.arange(8) < 8 * (1 - share), 1, -1)[:, None]
    (recurrent,) = controller.network.weights(params["params"]["network"]).values()
    assert (np.sign(recurrent) == signs).all()
    assert (np.sign(controller.read_out(params)[0]) == signs).all()


def test_only_plastic_weights_have_a_gradient():
    controller = Controller(two_areas(plastic=["M1->cord"]), SPEC)
    params, never = controller.new_params(KEY), jnp.zeros((8, 1), bool)
    seen = SimpleNamespace(
        obs=jnp.ones((8, 1, 3)), neurons=never, has_neurons=never, first=never, last=never
    )

    def total(params, weight):
        activity = controller.unroll(params, seen.obs, controller.initial_state()[None], never)
        penalties = PenaltySettings().model_copy(update={"weights": weight})
        return activity.action.sum() + Loss(penalties, controller)(params, activity, seen, KEY)[0]

    gradient = jax.jit(jax.grad(total))
    assert ((gradient(params, 0.0)["params"]["network"]["M1->cord"] != 0) == np.array(MASK)).all()
    slopes = gradient(params, 1.0)["params"]
    del slopes["network"]["M1->cord"], slopes["spread"]  # the latter only sizes SAC's exploration
    assert not any(leaf.any() for leaf in jax.tree.leaves(slopes))


def test_noise_has_its_stated_size_in_training_and_is_absent_from_evaluations():
    area = Area(name="a", units=64, inputs="all", output=True, recurrent_gain=0, noise=0.3)
    controller = Controller(Areas(areas=[area]), SPEC)
    params, quiet = controller.new_params(KEY), jnp.zeros((60, 64, 3))
    start = jnp.tile(controller.initial_state(), (64, 1))
    last = controller.unroll(params, quiet, start, jnp.zeros((60, 64), bool), KEY).hidden[-1]
    assert controller.layout.tree(last)["a"]["potential"].std() == pytest.approx(0.3, rel=0.05)
    assert np.ptp(drive(controller, params, quiet[:, 0])[1]) == 0


def test_a_silenced_area_tells_the_others_nothing():
    controller = Controller(two_areas(), SPEC)
    params, silence = controller.new_params(KEY), UnitChanges(gain=jnp.arange(7) // 4 * 1.0)
    one, other = (jnp.tile(jnp.array([goal, 0, 1.0]), (10, 1)) for goal in (1.0, -1.0))
    actions = [[drive(controller, params, x, c)[0] for x in (one, other)] for c in (None, silence)]
    assert np.abs(np.subtract(*actions[0])).max() > 1e-5
    np.testing.assert_array_equal(*actions[1])


def test_a_density_keeps_that_share_of_the_pairs():
    areas = [Area(name="a", units=100, inputs="all", output=True)]
    network = Areas(areas=areas, connections=[Connection(source="a", target="a", density=0.2)])
    controller = Controller(network, SPEC)
    weights = controller.network.weights(controller.new_params(KEY)["params"]["network"])
    assert (weights["a->a"] != 0).mean() == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize(
    "change, words",
    [
        ({"connections": [{"source": "M1", "target": "cords"}]}, "Did you mean 'cord'"),
        ({"connections": [{"source": "M1", "target": "cord", "mask": [[1]]}]}, "4 rows of 3"),
        ({"plastic": "cord->M1"}, "unknown weights 'cord->M1'"),
        ({"areas": [{"name": "a", "inputs": "all"}], "connections": []}, "no path leads"),
        ({"areas": [{"name": "a"}, {"name": "A"}], "connections": []}, "'a' is taken"),
        ({"areas": [{"name": "a", "inputs": "gaol", "output": True}], "connections": []}, "'goal'"),
    ],
)
def test_mistakes_are_named(change, words):
    with pytest.raises((MotorloopError, ValueError), match=words):
        Controller(Areas(**two_areas().model_dump() | change), SPEC)
