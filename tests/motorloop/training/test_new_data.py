"""Recordings of a similar size find the programs that others compiled, and padding is inert."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mjx_envs.core.trials import room_for
from mjx_envs.tasks.tracking import rig, tracks
from motorloop.api.configs import prepare, read_request
from motorloop.builders.body import resolve
from motorloop.builders.task import BuiltTask
from motorloop.evaluation.choice import make_evaluator
from motorloop.training.sizing import make_trainer

SMALL = {"controller.units": 8, "train.num_envs": 4, "task.episode_seconds": 0.03}
LEARNERS = {
    # Between them, they read every figure that calibration gives.
    "bptt": {"preset": "physiological", "learner.name": "bptt", "learner.window": 2},
    "sac": {"preset": "relaxed", "learner.critic_layers": [8], "learner.window": 2},
}
ONE = {"data.train_hz": [2, 3], "data.test_hz": [2.5]}
OTHER = {"data.train_hz": [1.5, 2.2, 4], "data.test_hz": [0.9], "data.radius": 0.025}


def built_from(*layers):
    keys = {key: value for layer in (SMALL, *layers) for key, value in layer.items()}
    config = resolve(read_request(keys, {}), accelerator=False)
    return BuiltTask(config, prepare(config, print))


def texts_of(built):
    """JAX's cache keys a program by this text, the options, and the machine."""
    trainer = make_trainer([built.config], built)
    programs = [trainer.init_program, trainer.advance_program, *make_evaluator(built).programs]
    return [program.lowered.as_text() for program in programs]


@pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
def test_other_values_lengths_and_counts_give_the_same_programs(learner):
    one, other = built_from(learner, ONE), built_from(learner, OTHER)
    assert one.spec.command_scale != other.spec.command_scale
    assert not np.allclose(one.trials.scales.obs.scale, other.trials.scales.obs.scale)
    assert [a == b for a, b in zip(texts_of(one), texts_of(other), strict=True)] == [True] * 3


def test_padding_changes_no_episode(monkeypatch):
    def episodes():
        built = built_from({"task.vary.shift": 0.01, "physics.backend": "mujoco"}, OTHER)

        def run(trials):
            env, key = built.job(built.config, trials).env, jax.random.key(0)
            first, action = env.reset(key, 4)[0], np.zeros((4, env.spec.action_size), "f4")
            keys = jax.random.split(key, 12)
            return jax.lax.scan(lambda state, key: env.step(state, action, key), first, keys)[1]

        return jax.tree.leaves(jax.jit(run)(built.trials)), built.trials

    padded, roomy = episodes()
    for module in (rig, tracks):
        monkeypatch.setattr(module, "room_for", lambda rows: rows)
    monkeypatch.setattr(tracks, "FEWEST_SAMPLES", 0)
    exact, tight = episodes()
    assert len(tight.goals) == 4 < len(roomy.goals)
    assert len(tight.markers.values) < len(roomy.markers.values)
    for ours, theirs in zip(padded, exact, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@given(st.integers(1, 10**9) | st.integers(1, 10**5))
def test_a_table_at_most_doubles_and_a_large_one_grows_by_a_quarter(rows):
    room = room_for(rows)
    assert rows <= room <= (1.25 * rows if rows > 2**16 else max(16, 2 * rows))
    assert room_for(room) == room
