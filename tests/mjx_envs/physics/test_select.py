import importlib.util

import jax
import mujoco
import pytest

from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.fused import declined
from mjx_envs.physics.select import make_physics


def arm(root=""):
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <default><geom contype="0" conaffinity="0"/></default>
          <worldbody>
            <body>{root}<geom size="0.1"/><body><joint name="pin"/><geom size="0.1"/></body></body>
          </worldbody>
          <actuator><motor joint="pin"/></actuator>
        </mujoco>""")


FIXED, FLOATING = arm(), arm('<freejoint name="root"/>')


@pytest.mark.parametrize(
    ("device", "model", "need_gradients", "expected"),
    [
        ("cpu", FIXED, False, "fused"),
        ("cpu", FLOATING, False, "mujoco"),
        ("gpu", FIXED, False, "mjx"),
        ("tpu", FLOATING, False, "mjx"),
        ("gpu", FIXED, True, "fused"),
    ],
)
def test_auto(device, model, need_gradients, expected, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: device)
    physics, words = make_physics(model, [], "auto", need_gradients=need_gradients)
    assert physics.name == expected
    assert words.startswith(expected)


def test_falling_back_says_what_fused_declined():
    assert declined(FLOATING)[0] in make_physics(FLOATING, [], "auto")[1]


def test_fused_by_name_does_not_fall_back():
    with pytest.raises(MotorloopError, match=r"physics\.backend=auto") as refusal:
        make_physics(FLOATING, [], "fused")
    assert declined(FLOATING)[0] in str(refusal.value)


@pytest.mark.parametrize("backend", ["auto", "fused", "mujoco", "mjx"])
def test_gradients_that_nothing_can_give_point_to_sac(backend):
    with pytest.raises(MotorloopError, match=r"learner\.name=sac") as refusal:
        make_physics(FLOATING, [], backend, need_gradients=True)
    assert declined(FLOATING)[0] in str(refusal.value)


def test_gradients_from_the_wrong_back_end_point_to_fused():
    with pytest.raises(MotorloopError, match=r"physics\.backend=fused"):
        make_physics(FIXED, [], "mujoco", need_gradients=True)


def test_an_unknown_back_end_names_the_nearest():
    with pytest.raises(MotorloopError, match="Did you mean 'mujoco'"):
        make_physics(FIXED, [], "mujocco")


@pytest.mark.skipif(importlib.util.find_spec("warp") is not None, reason="Warp is installed")
def test_warp_without_its_extra_names_the_install_command():
    with pytest.raises(MotorloopError, match=r'pip install "\.\[warp\]"'):
        make_physics(FIXED, [], "warp")
