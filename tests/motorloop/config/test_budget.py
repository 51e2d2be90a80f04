"""What a config comes to on an accelerator."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mjx_envs.core.registry import is_built_in, registered
from motorloop.config.loading import Request, shipped_configs
from motorloop.training.forecast import counts
from motorloop.training.plan import plan_run

LEARNERS = {name: kind for name, kind in registered("learner").items() if is_built_in(kind)}
HOMES = {"sac_ae": "reacher_pixels", "bayesian_curiosity": "tmaze_latent"}
HOMES["latent_curiosity"] = "tmaze_curiosity"
# Every shipped config as it is, and every learner on one that suits it.
CASES = [(name, None) for name in shipped_configs()] + [
    (HOMES.get(name, "maze_embedding" if kind.takes_patterns else "arm_cycling"), name)
    for name, kind in LEARNERS.items()
]
WORK = ("updates", "evaluations", "saves")


def wide(config, **overrides):
    keys = {key.replace("__", "."): value for key, value in overrides.items() if value is not None}
    return Request.read(config, keys).resolve(accelerator=True)


@cache
def plan(name, learner, num_envs=None, max_steps=None):
    config = wide(name, learner__name=learner, train__num_envs=num_envs, train__max_steps=max_steps)
    return counts(config)


def assert_no_more_work(smaller, larger):
    assert all(smaller[key] <= larger[key] for key in WORK), (smaller, larger)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_width_alone_never_changes_the_work(case):
    """A shipped config that sets `train.max_steps` needs `train.widen: true` for this."""
    for width in (1, 8192):
        found = plan(*case, num_envs=width)
        assert found["num_envs"] == width
        assert [found[key] for key in WORK] == [plan(*case)[key] for key in WORK]


@settings(max_examples=60)
@given(st.sampled_from(CASES), st.floats(-6, 0.5), st.floats(0, 1), st.sampled_from([None, 1, 24]))
def test_fewer_steps_never_come_to_more_work_and_are_never_exceeded(case, size, gap, width):
    usual = plan(*case, num_envs=width)
    fewer = max(3072, int(usual["max_steps"] * 10**size))
    more = fewer + 1 + int(fewer * gap**4)
    smaller, larger = (plan(*case, width, steps) for steps in (fewer, more))
    assert_no_more_work(smaller, larger)
    assert 0.8 * fewer <= smaller["max_steps"] <= fewer or smaller["updates"] <= 40
    assert_no_more_work(*((smaller, usual) if fewer <= usual["max_steps"] else (usual, smaller)))


def test_the_default_config_names_mjx_at_full_width_unless_its_learner_needs_gradients():
    config = wide("arm_cycling")
    assert (config.physics.backend, config.train.num_envs) == ("mjx", 4096)
    assert wide("arm_cycling", train__max_steps=1000).physics.backend == "mjx"
    for override in ({"learner__name": "bptt"}, {"preset": "fast"}):
        assert wide("arm_cycling", **override).physics.backend == "auto"
    assert Request.read("arm_cycling", {}).resolve(accelerator=False).physics.backend == "auto"


def test_what_a_user_states_is_kept():
    own = {"num_envs": 16, "max_steps": 48_000, "evaluate_every": 100}
    train = wide({"train": own}).train
    assert {key: getattr(train, key) for key in own} == own
    assert wide({"train": own}, train__num_envs=8).train.max_steps == 48_000


def test_a_users_accelerator_section_applies_and_narrows_to_a_small_budget():
    section = {"num_envs": 8192, "max_steps": 8_192_000}
    config = {"train.max_steps": 9600, "accelerator": {"train": section}}
    assert (wide(config).train.num_envs, wide(config).total_updates) == (8192, 4000)
    assert wide(config, train__max_steps=4_096_000).train.num_envs == 4096
    assert wide(config, train__max_steps=100).total_updates == 4


def test_a_long_budget_leaves_the_rate_time_to_decay():
    config = wide({"learner": {"name": "bptt", "decay_updates": 3000}, "train.max_steps": 3e6})
    typed = wide(
        "arm_reach", learner__name="bptt", learner__decay_updates=3000, train__max_steps=3e6
    )
    for one in (config, typed):
        assert one.total_updates == 3000 and one.train.max_steps <= 3e6


def test_a_resumed_run_keeps_its_width_under_a_larger_budget(tmp_path):
    def planned(steps):
        return plan_run("arm_reach", {"train.max_steps": steps}, tmp_path, resume=True)

    first = planned(640_000).config(accelerator=True)
    planned(640_000).folder.write_manifest(first.on_engine("fused"), "gpu", "fused")
    planned(640_000).folder.write_config(first.on_engine("fused"))
    later = planned(2_560_000).config(accelerator=True).train
    assert wide("arm_reach", train__max_steps=2_560_000).train.num_envs > first.train.num_envs
    assert (later.num_envs, later.max_steps) == (first.train.num_envs, 2_560_000)


def test_a_cpu_keeps_the_budget_in_steps():
    config = Request.read("delayed_reach", {"train.num_envs": 8}).resolve(accelerator=False)
    assert (config.train.max_steps, config.train.widen) == (2_150_400, False)


@pytest.mark.parametrize("learner", ["sac", "td3", "bptt"])
def test_a_files_decay_ends_with_its_budget_under_another_learner(learner):
    config = wide("myo_reach", learner__name=learner)
    assert config.learner.decay_updates == config.total_updates
