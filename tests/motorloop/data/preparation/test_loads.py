"""`data.loads` and `model.prescribe`, from a lab's files to what `check` finds."""

import json
import re

import mujoco
import numpy as np
import pytest

import motorloop
from mjx_envs.core.movements import Load
from mjx_envs.tasks.tracking.demands import Demands
from motorloop import MotorloopError
from motorloop.api.configs import audited
from motorloop.builders.body import resolve
from motorloop.builders.prepared import read_files
from motorloop.config.loading import Request
from motorloop.data.reading import read_force_plates, read_recording
from motorloop.runs.integrity import data_hash
from tests.motorloop.tiny import REPOSITORY, TINY_SAC


def leg(side, across):
    return f"""<body name="leg_{side}" pos="0 0 {across}"><joint name="hip_{side}" axis="0 0 1"/>
      <inertial pos="0 -0.4 0" mass="5" diaginertia="0.3 0.05 0.3"/>
      <body name="foot_{side}" pos="0 -0.9 0">
        <joint name="ankle_{side}" axis="0 0 1" armature="0.05"/>
        <site name="heel_{side}" pos="-0.05 -0.05 0"/><site name="toe_{side}" pos="0.15 -0.05 0"/>
        <inertial pos="0.05 -0.05 0" mass="1" diaginertia="0.01 0.01 0.01"/></body></body>"""


LEG_JOINTS = ["hip_r", "ankle_r", "hip_l", "ankle_l"]
WALKER = f"""<mujoco><option gravity="0 -9.81 0" timestep="0.002"/><worldbody><body name="pelvis">
  <joint name="pelvis_tx" type="slide" axis="1 0 0"/>
  <joint name="pelvis_ty" type="slide" axis="0 1 0"/>
  <inertial pos="0 0 0" mass="38" diaginertia="1 1 1"/><site name="sacrum"/>
  {leg("r", 0.15)}{leg("l", -0.15)}</body></worldbody>
<actuator>{"".join(f'<motor joint="{j}" gear="200" ctrlrange="-1 1"/>' for j in LEG_JOINTS)}
</actuator></mujoco>"""
SITES = ["sacrum", "heel_r", "toe_r", "heel_l", "toe_l"]
WEIGHT = 50 * 9.81
TIME, FAST = 1 + np.arange(81) / 100, 1 + np.arange(801) / 1000
XML = """<?xml version="1.0" encoding="UTF-8" ?>
<OpenSimDocument Version="40000"><ExternalLoads name="walk"><objects>
  <ExternalForce name="right"><applied_to_body> /bodyset/foot_r </applied_to_body>
    <force_identifier>r_v</force_identifier><point_identifier>r_p</point_identifier>
    <torque_identifier>r_t</torque_identifier></ExternalForce>
  <ExternalForce name="left"><applied_to_body>foot_l</applied_to_body>
    <force_identifier>l_v</force_identifier><point_identifier>l_p</point_identifier>
    <torque_identifier>l_t</torque_identifier></ExternalForce>{more}
</objects><datafile>{datafile}</datafile></ExternalLoads></OpenSimDocument>"""
FORCES = [
    {"body": f"foot_{s}", "force": f"{s}_v", "point": f"{s}_p", "torque": f"{s}_t"} for s in "rl"
]
PRESCRIBED = {"model": {"path": "limb.xml", "prescribe": "pelvis_*"}}


def poses(time):
    wave = np.sin(2 * np.pi * (time - 1) / 0.8)
    return np.c_[time - 1, 0.95 + 0.002 * wave, 0.1 * wave, 0.1 * wave, -0.1 * wave, 0.05 * wave]


def sites(time):
    model = mujoco.MjModel.from_xml_string(WALKER)
    data, found = mujoco.MjData(model), []
    for data.qpos in poses(time):
        mujoco.mj_kinematics(model, data)
        found.append([data.site(name).xpos.copy() for name in SITES])
    return np.array(found)


def ground():
    """[samples, feet, force and point and torque, 3]: the right foot stands, and then the left."""
    standing = np.c_[FAST < 1.4, FAST >= 1.4][..., None]
    points = sites(FAST)[:, 1:].reshape(-1, 2, 2, 3).mean(2)
    parts = standing * [20, WEIGHT, 5], np.where(standing, points, np.nan), standing * [0, 2, 1]
    return np.stack(parts, 2)


GROUND = ground()


def storage(path, time, names, values):
    header = f"synthetic\nversion=1\nnRows={len(time)}\nnColumns={1 + len(names)}\ninDegrees=no\n"
    header += "endheader\n" + "\t".join(["time", *names])
    rows = np.c_[time, values.reshape(len(time), -1)]
    np.savetxt(path, rows, delimiter="\t", header=header, comments="")


def write(lab, values=GROUND, datafile="grf.mot", more="", angles=None):
    (lab.folder / "limb.xml").write_text(WALKER)
    angles = poses(TIME) if angles is None else angles
    storage(lab.folder / "walk.sto", TIME, ["pelvis_tx", "pelvis_ty", *LEG_JOINTS], angles)
    names = [f"{side}_{part}{axis}" for side in "rl" for part in "vpt" for axis in "xyz"]
    storage(lab.folder / "grf.mot", FAST, names, values)
    (lab.folder / "grf.xml").write_text(XML.format(datafile=datafile, more=more))


def config(lab, rest=PRESCRIBED, **data):
    data = {"source": "angles", "files": "walk.sto", "loads": "grf.xml"} | data
    return resolve(Request.read(lab.config(rest, **data), {}), accelerator=False)


def read(lab, **data):
    return read_files(config(lab, **data), lab.said.append)


def findings(lab, rest=PRESCRIBED, **data):
    found = audited(config(lab, rest | {"train": {"force": True}}, **data), lab.said.append)[1]
    return {(f.topic, f.level): f.message for f in found.findings}


def about_origin(prepared):
    """[samples, loads, 6]."""
    values = prepared.movements.conditions[0].loads.values
    moment = values[:, :, 1] + np.cross(np.eye(3), values[:, :, 2:]).sum(2)
    return np.concatenate([values[:, :, 0], moment], -1)


def assert_is_the_ground(prepared, first=0):
    force, point, torque = np.nan_to_num(GROUND).transpose(2, 0, 1, 3)
    wanted = np.concatenate([force, torque + np.cross(point, force)], -1)[first::2]
    found = about_origin(prepared)[: len(wanted)]
    # The samples at either end of a contact are averaged with their neighbours.
    steady = np.abs(FAST[first::2][: len(found), None] - [1, 1.4, 1.8]).min(1) > 0.003
    assert prepared.movements.loads == (Load("foot_r"), Load("foot_l")) and steady.sum() > 150
    np.testing.assert_allclose(found[steady], wanted[: len(found)][steady], atol=0.02)


@pytest.mark.parametrize("datafile", ["grf.mot", r" C:\Users\lab\walk\GRF.mot ", "/gone/grf.mot"])
def test_external_loads_are_read_wherever_they_were_written(lab, datafile):
    off = '<ExternalForce name="old"><isDisabled> true </isDisabled></ExternalForce>'
    write(lab, datafile=datafile, more=off)
    assert_is_the_ground(read(lab))
    assert any("'old' is disabled" in line for line in lab.said)


def test_a_table_with_its_bodies_is_the_same_data_and_other_forces_are_not(lab):
    write(lab)
    table = {"files": "grf.mot", "forces": FORCES}
    swapped = [FORCES[0] | {"body": "foot_l"}, FORCES[1] | {"body": "foot_r"}]
    given = "grf.xml", table, table | {"forces": swapped}, table | {"low_pass": 20}, None
    hashes = [data_hash(*read(lab, loads=loads)[:2]) for loads in given]
    assert hashes[0] == hashes[1] and len(set(hashes)) == 4


def test_loads_are_cropped_with_the_movement_and_cut_it_where_they_end(lab):
    write(lab)
    assert_is_the_ground(read(lab, crop=[1.2, 1.7]), first=200)
    late = read(lab, loads={"files": "grf.xml", "start": 1.3}).movements.conditions[0]
    assert late.markers.period == late.loads.period == pytest.approx(0.52)


@pytest.mark.parametrize("axes", [["x", "z", "-y"], ["x", "z", "y"]])
def test_loads_take_the_markers_axes_scale_and_origin(lab, axes):
    turn = np.array([[1, 0, 0], [0, 0, 1], [0, -1 if axes[2] == "-y" else 1, 0]])
    origin, scale = np.array([0.3, -0.2, 0.1]), 1.25
    force, point, torque = GROUND.transpose(2, 0, 1, 3)
    torque = np.linalg.det(turn) * torque / scale
    write(lab, np.stack([force, 1000 * (point - origin) / scale, 1000 * torque], 2) @ turn)
    lab.markers((sites(TIME) - origin) @ turn / scale, names=SITES, rate=None, time=TIME)
    placed = {"axes": axes, "origin": origin.tolist(), "scale": scale}
    loads = {"files": "grf.xml", "unit": "mm"}
    assert_is_the_ground(read(lab, source="markers", files="*.npz", loads=loads, **placed))


@pytest.mark.parametrize(
    ("loads", "message"),
    [
        ("grf.mot", "say which of its columns act on which body"),
        ("limb.xml", "holds no <ExternalLoads>"),
        ({"files": "grf.xml", "start": 9}, "its forces run from 9 to 9.8 s"),
        ({"files": "grf.mot", "forces": {"body": "foot_r", "force": "r_"}}, "but 9 do"),
        ({"files": "grf.mot", "forces": {"body": "fot_r", "force": "r_v"}}, "mean 'foot_r'"),
        ({"files": "grf.mot", "forces": {"body": "ground", "force": "r_v"}}, "does nothing"),
        (
            {"files": "f.csv", "forces": {"body": "foot_r", "force": "v", "point": "p"}},
            "loads.unit",
        ),
        ({"files": "f.csv", "forces": {"body": "foot_r", "force": "k"}}, "not in newtons"),
        ({"files": "f.csv", "forces": {"body": "foot_r", "force": "g"}}, "has a gap .* at 1.3 s"),
        ({"bodies": "foot_r", "plates": "foot_r"}, "keep one"),
    ],
)
def test_mistakes_are_named(lab, loads, message):
    write(lab)
    columns = {f"{part}{axis}": TIME for part in "vp" for axis in "xyz"}
    columns |= {f"k{axis} (kN)": TIME for axis in "xyz"}
    columns |= {f"g{axis}": np.where(np.abs(TIME - 1.4) < 0.105, np.nan, 9) for axis in "xyz"}
    lab.table("f.csv", TIME, columns)
    with pytest.raises(MotorloopError, match=message):
        read(lab, loads=loads)


def test_a_prescribed_joint_needs_a_recording(lab):
    write(lab)
    with pytest.raises(MotorloopError, match="no column for pelvis_ty"):
        read(lab, joints=["pelvis_tx", *LEG_JOINTS])
    lab.markers(sites(TIME)[:20, :3], names=SITES[:3])
    with pytest.raises(MotorloopError, match="'hip_l' moves no marker"):
        rest = {"model": {"path": "limb.xml", "prescribe": "hip_l"}}
        findings(lab, rest, source="markers", files="*.npz", loads=None)


def test_a_whole_recording_passes_and_its_pelvis_counts_in_no_error(lab):
    write(lab)
    draft, audit = audited(config(lab), lab.said.append)
    assert {f.topic: f.level for f in audit.findings if f.level != "ok" or f.topic == "ground"} == {
        "ground": "ok"
    }
    body = draft.setup.body_index
    assert [body.error_names[index] for index in body.tracked] == LEG_JOINTS
    assert "pelvis_centre" not in body.markers and "load/foot_l.torque.z" in draft.setup.obs_names


def test_check_says_when_a_ground_force_is_missing(lab):
    write(lab, GROUND * [[[1]], [[0]]])
    missed = findings(lab)["ground", "warning"]
    assert re.search(r"MISSING.* 0\.(39|4|41) to 0\.8 s into walk", missed)
    assert "MISSING" in findings(lab, loads=None)["ground", "warning"]
    falling = findings(lab, {}, loads=None)
    assert "100% of its weight" in falling["ground", "error"]
    assert falling["torque", "warning"].startswith("The muscles' strength is not checked")


@pytest.mark.long
def test_check_names_other_faults_of_a_driven_body(lab):
    write(lab, GROUND * [[1], [1000], [1]])
    found = findings(lab, PRESCRIBED | {"task": {"hold": 0.1}})
    assert "data.loads.unit" in found["loads", "warning"]
    assert "task.hold=0" in found["prescribed", "warning"]
    write(lab, angles=poses(TIME) + np.random.default_rng(0).normal(0, 5e-4, (len(TIME), 6)))
    assert "data.low_pass" in findings(lab)["prescribed", "warning"]
    assert ("prescribed", "warning") not in findings(lab, low_pass=6)
    assert "model.prescribe: [pelvis_tx, pelvis_ty]" in findings(lab, {})["loads", "warning"]


def test_the_strength_finding_counts_the_loads(lab):
    write(lab)
    (lab.folder / "limb.xml").write_text(WALKER.replace('gear="200"', 'gear="15"'))
    assert ("torque", "ok") in findings(lab, loads=None)
    assert "lack torque" in findings(lab)["torque", "warning"]


def write_c3d(path, plates):
    """`plates` is as `GROUND` is, for plates that lie level in a lab whose y is up."""
    import ezc3d

    file, count = ezc3d.c3d(), plates.shape[1]
    groups = file["parameters"]
    groups["POINT"]["RATE"]["value"], groups["POINT"]["LABELS"]["value"] = [100], SITES
    groups["POINT"]["UNITS"]["value"] = ["mm"]
    points = 1000 * sites(TIME[:-1]).transpose(2, 1, 0)
    file["data"]["points"] = np.vstack([points, np.ones_like(points[:1])])
    own = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # each row is one of a plate's axes
    force, point, torque = np.nan_to_num(plates[:-1]).transpose(2, 0, 1, 3)
    channels = np.stack([force + 3, 1000 * (torque + np.cross(point, force))], 2) @ own.T
    channels[:, :, 0] -= (np.abs(force).sum(-1, keepdims=True) > 0) * (3 * np.ones(3) @ own.T)
    groups["ANALOG"]["RATE"]["value"] = [1000]
    groups["ANALOG"]["LABELS"]["value"] = [f"c{index}" for index in range(6 * count)]
    file["data"]["analogs"] = channels.reshape(len(channels), -1).T[None]
    corners = 1000 * np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) @ own[:2]
    described = {
        "USED": [count],
        "TYPE": [2] * count,
        "CORNERS": np.repeat(corners.T[..., None], count, -1),
        "ORIGIN": np.zeros((3, count)),
        "CHANNEL": np.arange(1, 6 * count + 1).reshape(count, 6).T,
    }
    for name, value in described.items():
        groups["FORCE_PLATFORM"][name]["value"] = np.array(value)
        groups["FORCE_PLATFORM"][name]["type"] = 4 if name in ("CORNERS", "ORIGIN") else 2
    file.write(str(path))


@pytest.mark.long
def test_plates_go_to_the_named_or_the_nearest_foot_and_a_shared_one_is_refused(lab):
    write(lab)
    c3d = {"source": "markers", "files": "walk.c3d"}
    write_c3d(lab.folder / "walk.c3d", GROUND[:, ::-1])
    assert_is_the_ground(read(lab, loads={"bodies": ["foot_r", "FOOT_L"]}, **c3d))
    assert read(lab, loads={"plates": [None, "foot_r"]}, **c3d).movements.loads == (Load("foot_r"),)
    write_c3d(lab.folder / "walk.c3d", np.nan_to_num(GROUND).sum(1, keepdims=True))
    with pytest.raises(MotorloopError, match="unclear which body is on plate 1"):
        read(lab, loads={"bodies": ["foot_r", "foot_l"]}, **c3d)


@pytest.mark.long
def test_a_real_files_plates_are_those_that_opensim_finds(data_root):
    folder = data_root / "opensim" / "forceplates"
    ours = read_force_plates(folder / "walking2.c3d")
    theirs = read_recording(folder / "std_cop_walking2_grfs.sto", "signals")
    rows = np.round((theirs.time - ours.time[0]) * ours.rate).astype(int)
    np.testing.assert_allclose(ours.values[rows], theirs.values, rtol=1e-5, atol=0.01)


@pytest.mark.long
def test_inverse_dynamics_with_loads_in_any_frame_is_opensims(lab):
    osim = pytest.importorskip("opensim")
    osim.Logger.removeFileSink()
    model = osim.Model()
    model.setGravity(osim.Vec3(0, -9.81, 0))

    def add(name, mass, centre, inertia, kind, parent, place):
        body = osim.Body(name, mass, osim.Vec3(*centre), osim.Inertia(*inertia))
        zero = osim.Vec3(0)
        model.addBody(body)
        model.addJoint(kind(f"{name}_joint", parent, osim.Vec3(*place), zero, body, zero, zero))
        return body

    pelvis = add("pelvis", 38, (0, 0, 0), (1, 1, 1), osim.PlanarJoint, model.getGround(), (0, 0, 0))
    for side, across in (("r", 0.15), ("l", -0.15)):
        upper = add(
            f"leg_{side}", 5, (0, -0.4, 0), (0.3, 0.05, 0.3), osim.PinJoint, pelvis, (0, 0, across)
        )
        add(f"foot_{side}", 1, (0.05, -0.05, 0), [0.01] * 3, osim.PinJoint, upper, (0, -0.9, 0))
    more = "".join(
        f"<ExternalForce name='extra{index}'><applied_to_body>leg_l</applied_to_body>"
        f"<force_expressed_in_body>{force_in}</force_expressed_in_body>"
        f"<point_expressed_in_body>{point_in}</point_expressed_in_body>"
        f"<force_identifier>r_v</force_identifier><torque_identifier>r_t</torque_identifier>"
        + "<point_identifier>r_p</point_identifier>" * (index < 3)
        + "</ExternalForce>"
        for index, (force_in, point_in) in enumerate(
            [("foot_r", "ground"), ("ground", "leg_l"), ("leg_r", "foot_l"), ("ground", "ground")]
        )
    )
    write(lab, np.nan_to_num(GROUND), lab.folder / "grf.mot", more)
    (lab.folder / "limb.xml").write_text(WALKER.replace(' armature="0.05"', ""))
    model.addModelComponent(osim.ExternalLoads(str(lab.folder / "grf.xml"), True))
    state, solver = model.initSystem(), osim.InverseDynamicsSolver(model)
    setup, (motion,) = audited(config(lab, PRESCRIBED | {"train": {"force": True}}), print)[0][1:]
    coordinates, demands = list(model.getCoordinateSet())[1:], Demands.of(setup)
    places = []
    for coordinate in coordinates:
        state.setQ(osim.Vector(state.getNQ(), 0.0))
        coordinate.setValue(state, 1.0, False)
        places.append(int(state.getQ().to_numpy().argmax()))
    for frame in (10, 25, 60):
        qpos, qvel, qacc = (np.zeros(7) for _ in range(3))
        qpos[places], qvel[places], qacc[places], _ = motion.at(frame)
        state.setTime(TIME[frame])
        state.setQ(osim.Vector(qpos.tolist()))
        state.setU(osim.Vector(qvel.tolist()))
        theirs = solver.solve(state, osim.Vector(qacc.tolist())).to_numpy()[places]
        ours = demands.torques(*motion.at(frame)).needed
        # Demands counts from each motor's lowest command.
        ours -= [0, 0, 200, 200, 200, 200]
        np.testing.assert_allclose(ours, theirs, atol=0.01)


@pytest.mark.long
def test_a_run_stands_alone_and_plain_mujoco_replays_it_as_the_docs_say(lab, monkeypatch):
    write(lab)
    lab.markers(sites(TIME), names=SITES, rate=None, time=TIME)
    path = lab.config(PRESCRIBED, loads="grf.xml", crop=[1, 1.3])
    settings = [key for key in TINY_SAC if not key.startswith("data.")]
    settings += ["physics.backend=mujoco", "train.devices=1"]
    run = motorloop.train(path, settings, out=lab.folder / "run")
    for name in ("grf.xml", "grf.mot", "trial.npz"):
        (lab.folder / name).unlink()
    rollout = dict(np.load(run / "eval" / "trial.npz"))
    scores = json.loads((run / "eval" / "metrics.json").read_text())["conditions"]["trial"]
    misses = (rollout["marker"] - sites(1 + rollout["time"]))[rollout["scored"]]
    assert np.abs(misses[:, 0]).max() < 1e-3
    assert scores["rmse_mm"] == pytest.approx(1000 * np.sqrt(np.mean(misses[:, 1:] ** 2)), 1e-3)

    page = (REPOSITORY / "docs" / "loads.md").read_text(encoding="utf-8")
    monkeypatch.chdir(run)
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], replayed := {})
    np.testing.assert_allclose(replayed["data"].qpos, rollout["qpos"][-1], atol=2e-4)

    (lab.folder / "swap.yaml").write_text(f"same:\n  - model: {lab.folder / 'limb.xml'}\n")
    found = motorloop.evaluate(run, experiment=lab.folder / "swap.yaml")
    for name in ("same", "baseline"):
        assert found[name]["conditions"]["trial"]["rmse_mm"] == pytest.approx(
            scores["rmse_mm"], 1e-3
        )
    assert motorloop.report(run).is_file()
