import mujoco
import numpy as np

from mjx_envs.bodies.leverage import FLOOR, STRETCH, leverage, marker_accelerations
from mjx_envs.bodies.points import Point

OPPOSED = """
<mujoco><worldbody><body><joint name="x" type="slide" axis="1 0 0"/><geom size=".1" mass="2"/>
</body></worldbody>
<actuator><motor joint="x" gear="3"/><motor joint="x" gear="-3"/></actuator></mujoco>"""


def test_the_difference_of_opposed_actuators_is_stretched_and_their_sum_is_not():
    model, marker = mujoco.MjModel.from_xml_string(OPPOSED), [Point(1)]
    found = marker_accelerations(model, marker, np.zeros(1))
    np.testing.assert_allclose(found, [[1.5, 0, 0], [-1.5, 0, 0]], atol=1e-9)
    matrix = leverage(model, marker, np.zeros((1, 1)))
    np.testing.assert_allclose(matrix @ [1, -1], np.array([1, -1]) * (FLOOR + STRETCH), rtol=1e-5)
    np.testing.assert_allclose(matrix @ [1, 1], [FLOOR, FLOOR], rtol=1e-5)


def test_a_joint_that_an_equality_drags_along_adds_its_mass():
    other = '<body pos="0 0 1"><joint name="y" type="slide"/><geom size=".1" mass="4"/></body>'
    tie = '<equality><joint joint1="x" joint2="y" solimp=".9999 .9999 1"/></equality>'
    model = mujoco.MjModel.from_xml_string(
        OPPOSED.replace("</worldbody>", f"{other}</worldbody>{tie}")
    )
    found = marker_accelerations(model, [Point(1)], np.zeros(2))
    np.testing.assert_allclose(found[:, 0], [0.5, -0.5], atol=1e-3)
