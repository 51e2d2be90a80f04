"""`relaxed` and `physiological`: what they set for each body and learner."""

import pytest

import motorloop
from motorloop.api.configs import as_flat, read_request
from motorloop.builders.body import resolve
from motorloop.config.loading import to_yaml
from tests.mjx_envs.small_task import MOTORS

RECEPTORS = ["spindle_ia", "spindle_ii", "tendon_organ"]
NO_PENALTIES = "penalties.dynamics=0 penalties.rates=0 penalties.weights=0"
ROD = """<mujoco><option timestep="0.001"/><worldbody><body name="hand"><joint name="j"/>
<geom size=".001" mass="{mass}"/><site pos="{length} 0 0"/></body></worldbody>
<actuator><motor joint="j"/></actuator></mujoco>"""


def resolved(config, *overrides):
    return resolve(read_request(config, as_flat(overrides, config)), accelerator=False)


def senses(config):
    return [sense.name for sense in config.task.senses]


@pytest.mark.parametrize(
    ("length", "mass", "delays", "tolerance", "load"),
    [
        (0.012, 0.001, (0.005, 0.005), 4.8e-5, 0.0025),
        (0.3, 0.4, (0.02, 0.01), 0.0012, 1.0),
        (1.7, 70, (0.03, 0.01), 0.0024, 12.0),
    ],
)
def test_physiological_is_scaled_to_the_body(tmp_path, length, mass, delays, tolerance, load):
    (tmp_path / "rod.xml").write_text(ROD.format(length=length, mass=mass))
    task = resolved({"preset": "physiological", "model.path": str(tmp_path / "rod.xml")}).task
    assert (task.proprioceptive_delay, task.command_delay) == delays
    assert (task.tolerance, task.vary.load, task.delay) == (tolerance, load, 0.07)


def test_a_users_keys_win_and_a_stored_config_needs_no_preset(tmp_path):
    config = resolved(
        "delayed_reach", "task.tolerance=0", "controller.cell=gru", "task.vary.shift=0"
    )
    assert (config.task.tolerance, config.controller.cell, config.task.vary.shift) == (0, "gru", 0)
    assert config.task.command_delay == 0.01 and config.task.vary.turn_degrees == 15
    (tmp_path / "config.yaml").write_text(to_yaml(config))
    assert resolved(tmp_path / "config.yaml") == config


def test_the_senses_suit_the_task():
    assert senses(resolved({"preset": "physiological"})) == [*RECEPTORS, "difference", "preview"]
    trials = resolved("arm_reach", "preset=physiological", "task.wait=[0.1,0.2]")
    assert senses(trials) == [*RECEPTORS, "position", "goal", "go", "condition"]
    angles = resolved({"preset": "physiological", "data": {"source": "angles", "files": "a.mot"}})
    assert senses(angles) == [*RECEPTORS, "angle_error", "preview"]
    assert senses(resolved({"preset": "feedforward"})) == [
        "difference",
        "joint_velocity",
        "preview",
    ]
    with pytest.raises(motorloop.MotorloopError, match="called tracking, which walking is not"):
        resolved("gait_walking", "preset=feedforward")


def test_only_the_keys_that_a_learner_or_a_network_has_are_set():
    sac, td3, bptt = (resolved("arm_cycling", f"learner.name={n}") for n in ("sac", "td3", "bptt"))
    assert sac.learner.target_entropy == -3.5 and td3.learner.exploration_noise == 0.04
    assert bptt.task.effort_on == "activation"
    areas = "controller.areas=[{name: m1, inputs: all, output: true}]"
    own = resolved("delayed_reach", "controller.name=areas", areas)
    assert own.controller.initial_command == 0.04 and own.task.reflex_gain == 1


@pytest.mark.parametrize(
    ("config", "overrides"),
    [
        ("arm_cycling", "task.name=reacher"),
        ("arm_cycling", f"task.name=maze learner.name=actor_critic {NO_PENALTIES}"),
        ("delayed_reach", "task.name=reach"),
        ("delayed_reach", "task.name=stimulation learner.name=actor_critic penalties.rates=0"),
        ("delayed_reach", "learner.name=bayesian_curiosity penalties.rates=0"),
        ("delayed_reach", "data.source=cycling task.wait=null task.loop=true"),
        ("delayed_reach", "controller.cell=rnn controller.units=8 train.max_steps=1024"),
        ("delayed_reach", "preset=fast"),
    ],
)  # fmt: skip
def test_overrides_from_before_the_presets_still_make_a_config(config, overrides):
    found = resolved(config, *overrides.split())
    if found.task.name != "tracking":
        assert found.controller.initial_command == 0.2


def test_a_body_with_motors_takes_the_preset_but_another_task_refuses_it(tmp_path):
    (tmp_path / "motors.xml").write_text(MOTORS)
    assert resolved("delayed_reach", f"model.path={tmp_path / 'motors.xml'}").task.vary.shift > 0
    with pytest.raises(motorloop.MotorloopError, match="track a movement, which reach is not"):
        resolved("arm_pixels", "preset=physiological")
