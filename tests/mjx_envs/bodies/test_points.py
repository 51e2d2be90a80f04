import mujoco
import pytest

from mjx_envs.bodies.points import Point, find_point, names
from mjx_envs.core.errors import MotorloopError

MODEL = mujoco.MjModel.from_xml_string("""
<mujoco>
  <worldbody>
    <body name="arm">
      <joint name="joint_2"/><joint axis="0 1 0"/><joint axis="1 0 0"/><geom size="0.1"/>
      <site name="hand" pos="0.1 0.2 0.3"/>
      <body name="hand" pos="1 0 0"><geom size="0.1" pos="0.5 0 0"/></body>
      <body name="thumb" pos="1 0 0"><geom size="0.1" pos="0.5 0 0"/></body>
    </body>
  </worldbody>
</mujoco>""")


def test_a_body_gives_its_frame_origin():
    assert find_point(MODEL, "thumb") == Point(3, (0.0, 0.0, 0.0))


def test_a_site_is_preferred_to_a_body_of_the_same_name():
    assert find_point(MODEL, "hand") == Point(1, (0.1, 0.2, 0.3))


def test_an_unknown_name_lists_the_real_ones():
    with pytest.raises(MotorloopError, match=r"'thum'. Did you mean 'thumb'.*arm, hand, thumb\.$"):
        find_point(MODEL, "thum")


def test_unnamed_elements_get_names_that_clash_with_no_other():
    assert names(MODEL, mujoco.mjtObj.mjOBJ_JOINT) == ["joint_2", "joint_1", "joint_2_"]
