"""Whole learners: they adapt, improve, and follow a changing set of actions."""

import jax
import numpy as np
import pytest

from tests.agents.learners.discrete.probes import EFFECTS, at, history, learner_of, moved

ADAPTING = {"adaptation_steps": 400, "adaptation_learning_rate": 0.03, "dimensions": 1}
LEARNED = {"features": "learned", "feature_units": 8}
CONTINUED = {"representation_weight": 0.5}
REPRESENTATION = {"embeddings", "inverse"}


def opening_moves(learner, state):
    """The displacement that the deterministic policy chooses at either start."""
    act = jax.jit(learner.actor.act)
    return EFFECTS[np.asarray(act(learner.policy(state), np.array([[0.2], [0.8]]), None)[0]), 0]


@pytest.mark.parametrize(
    ("name", "options", "adapted", "improved"),
    [
        ("actor_critic", LEARNED | CONTINUED, {"features"}, {"features", *REPRESENTATION}),
        ("reinforce", {"optimiser": "rmsprop"}, set(), set()),
        ("dpg", LEARNED | CONTINUED, {"inverse_features"},
         {"actor_features", "critic_features", "inverse_features", *REPRESENTATION}),
        ("lifelong_dpg", LEARNED | CONTINUED, {"features"}, {"features", *REPRESENTATION}),
    ],
)  # fmt: skip
@pytest.mark.long
def test_adapting_finds_the_effects_and_improving_the_best_moves(name, options, adapted, improved):
    small = {"replay_size": 400, "critic_units": 16, "batch": 16} if "dpg" in name else {}
    learner = learner_of(
        name,
        learning_rate=0.01,
        discount=0.5,
        adaptation_epochs=200,
        **ADAPTING,
        **options,
        **small,
    )
    first, states, metrics = history(learner, 1000)
    before, fitted, last = (at(states.networks.params, index) for index in (98, 99, -1))
    assert moved(first.networks.params, before) == set()
    assert moved(before, fitted) == REPRESENTATION | adapted
    assert moved(fitted, last) == {"actor", "critic"} | improved
    assert 20 <= metrics["learner/epoch_count"].sum() < 200
    assert abs(np.corrcoef(np.tanh(fitted["embeddings"][0]), EFFECTS[:, 0])[0, 1]) > 0.95
    assert not moved(at(states.networks.targets, 99), fitted)
    right, left = opening_moves(learner, at(states, -1))
    assert right > 0.05 and left < -0.05


@pytest.mark.parametrize("name", ["softmax_actor_critic", "softmax_reinforce", "per_electrode"])
def test_a_baseline_learns_the_best_moves_that_are_left_after_a_loss(name):
    learner = learner_of(name, stages={0: range(8), 2000: range(4)}, learning_rate=0.03, discount=0)
    _, states, _ = history(learner, 1000)
    np.testing.assert_allclose(opening_moves(learner, at(states, 499)), [0.2, -0.2])
    np.testing.assert_allclose(opening_moves(learner, at(states, -1)), [0.1, -0.2])
    assert states.experience.memory.choice.action[503:].max() < 4


@pytest.mark.parametrize(
    ("reset", "cleared"),
    [
        ("nothing", set()),
        ("actor", {"actor", *REPRESENTATION}),
        ("everything", {"actor", "critic", "features", *REPRESENTATION}),
    ],
)
def test_new_actions_bring_a_reset_and_an_adaptation_and_masked_ones_are_never_run(reset, cleared):
    stages = {0: [1, 2], 800: [1, 2, 5, 6], 1600: [1, 5, 6]}
    learner = learner_of(
        "lifelong_actor_critic",
        stages=stages,
        reset=reset,
        adaptation_epochs=3,
        **ADAPTING,
        **LEARNED,
    )
    _, states, metrics = history(learner, 600)
    params = states.networks.params
    assert moved(at(params, 199), at(params, 200)) == cleared
    assert params["actor"]["kernel"][200].any() == (reset == "nothing")
    # A loss alone leaves the other embeddings true.
    ends = [99, 299] if reset == "nothing" else [99, 299, 499]
    assert list(np.flatnonzero(metrics["learner/epoch_count"])) == ends

    iterations = np.arange(600)
    executed = states.experience.memory.choice.action[iterations, :, iterations % 100]
    for stage, allowed in zip(np.split(executed, 3), stages.values(), strict=True):
        assert set(stage.ravel()) == set(allowed)
