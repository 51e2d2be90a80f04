"""A synthetic lab: a limb, markers that C MuJoCo places on it, and a config of its files."""

import mujoco
import numpy as np
import yaml

from motorloop.api.configs import audited, finished
from motorloop.builders.body import resolve
from motorloop.config.loading import Request

RATE = 100.0
MARKERS = ("elbow", "wrist")
JOINTS = ("swing", "lift", "bend")
LIMB = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.002"/>
  <default>
    <joint damping="0.05" armature="0.002"/>
    <geom type="capsule" size="0.015" contype="0" conaffinity="0"/>
    <motor ctrlrange="-1 1" gear="2"/>
  </default>
  <worldbody>
    <body name="upper" pos="0.1 0.2 0.5">
      <joint name="swing" axis="0 0 1" range="-1 1"/>
      <joint name="lift" axis="0 1 0" range="-0.6 1"/>
      <geom fromto="0 0 0 0.2 0 0"/>
      <site name="elbow" pos="0.2 0 0"/>
      <body name="lower" pos="0.2 0 0">
        <joint name="bend" axis="0 0 1" range="0.2 2"/>
        <geom fromto="0 0 0 0.15 0 0"/>
        <site name="wrist" pos="0.15 0 0"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="swing"/><motor joint="lift"/><motor joint="bend"/></actuator>
</mujoco>
"""


def angles(frames=60, phase=0.0):
    time = np.arange(frames)[:, None] / RATE
    return [0, 0.2, 1.1] + 0.5 * np.sin(2 * np.pi * time * [1.0, 1.4, 0.7] + [phase, 1, 2])


def positions(poses, xml=LIMB):
    model = mujoco.MjModel.from_xml_string(xml)
    data, found = mujoco.MjData(model), []
    for data.qpos in poses:
        mujoco.mj_kinematics(model, data)
        found.append([data.site(name).xpos.copy() for name in MARKERS])
    return np.array(found)


class Lab:
    def __init__(self, folder):
        self.folder, self.said = folder, []
        (folder / "limb.xml").write_text(LIMB)

    def markers(self, values, name="trial", **more):
        arrays = {"markers": values, "names": MARKERS, "rate": RATE, "unit": "m"} | more
        np.savez(self.folder / f"{name}.npz", **{k: v for k, v in arrays.items() if v is not None})

    def table(self, name, time, columns):
        rows = np.column_stack([time, *columns.values()])
        header = ",".join(["time", *columns])
        np.savetxt(self.folder / name, rows, delimiter=",", header=header, comments="")

    def config(self, rest=None, **data):
        data = {"source": "markers", "files": "*.npz"} | data
        path = self.folder / "lab.yaml"
        path.write_text(
            yaml.safe_dump({"model": {"path": "limb.xml"}, "data": data} | (rest or {}))
        )
        return path

    def prepare(self, rest=None, **data):
        config = resolve(Request.read(self.config(rest, **data), {}), accelerator=False)
        draft, audit = audited(config, self.said.append)
        return finished(config, draft, audit)._replace(audit=audit)

    def conditions(self, rest=None, **data):
        return self.prepare(rest, **data).setup.movements.conditions
