import pickle

import numpy as np
import pytest

MODEL = """
<mujoco>
  <option timestep="0.004" gravity="0 0 0"/>
  <worldbody>
    <body name="hand" pos="0.1 0.1 0.85">
      <joint name="x" type="slide" axis="1 0 0" damping="2"/>
      <joint name="z" type="slide" axis="0 0 1" damping="2"/>
      <joint name="turn" axis="0 1 0" damping="0.01"/>
      <geom size="0.05" mass="0.2"/>
      <site name="tip" pos="0.02 0 0"/>
    </body>
  </worldbody>
  <actuator>
    <general joint="x" dyntype="filter" dynprm="0.02" ctrlrange="-1 1"/>
    <motor joint="z" ctrlrange="-1 1"/>
    <motor joint="turn" gear="0.02" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
"""
CONFIG = """# A hand on slides
trajectory_scaling = [50]
center = [[0.01, 0.02, 0]]
frame_repeat = 3
n_fixedsteps = 7
timestep_limit = 60
hidden_size = 6
policy_replay_size = 10
RL_algorithm = 'SAC'
visual_distance_bodies = [[tip;target0]]
multi_policy_loss = True
"""


def circle(samples):
    angle = 2 * np.pi * np.arange(samples) / samples
    return np.array([[np.cos(angle), np.sin(angle), np.full(samples, np.nan)]])


@pytest.fixture(scope="session")
def make_checkout(tmp_path_factory):
    """Makes a small µSim checkout, with `lines` added to its config, and returns that file."""

    def make(*lines):
        root = tmp_path_factory.mktemp("checkout")
        kinematics = {
            "train": {0: circle(20), 1: circle(31)},
            "test": {0: circle(25)},
            "marker_names": ["tip"],
        }
        for name, content in {
            "configs/configs.txt": (CONFIG + "\n".join(lines)).encode(),
            "musculoskeletal_model/musculoskeletal_model.xml": MODEL.encode(),
            "kinematics_data/kinematics.pkl": pickle.dumps(kinematics),
        }.items():
            (root / name).parent.mkdir()
            (root / name).write_bytes(content)
        return root / "configs" / "configs.txt"

    return make
