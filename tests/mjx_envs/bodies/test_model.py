import shutil
import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest

from mjx_envs.bodies import mjcf
from mjx_envs.bodies.model import load_model
from mjx_envs.bodies.points import find_point
from mjx_envs.core.errors import MotorloopError

MOTOR = '<actuator><motor joint="pin"/></actuator>'
BALL = '<geom name="ball" size="0.1234567890123456" pos="0.3333333333333333 0 0"/>'
FLOOR = '<worldbody><geom name="floor" type="plane" size="1 1 1"/></worldbody>'


def tetrahedron(size=0.1):
    corners = np.vstack([np.zeros(3), size * np.eye(3)])
    faces = "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    return "".join(f"v {x} {y} {z}\n" for x, y, z in corners) + faces


def document(sections="", geoms=BALL, actuators=MOTOR):
    body = f'<worldbody><body><joint name="pin" axis="0 1 0"/>{geoms}</body></worldbody>'
    return f"<mujoco>{sections}{body}{actuators}</mujoco>"


def with_mesh(file, compiler=""):
    assets = f'<compiler {compiler}/><asset><mesh file="{file}"/></asset>'
    return document(assets, '<geom type="mesh" mesh="bone"/>')


def write(folder, files):
    """Writes the files, and gives the path of the first."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / next(iter(files))


def trajectory(model):
    data = mujoco.MjData(model)
    data.ctrl[:] = 0.3
    mujoco.mj_step(model, data, 50)
    return np.concatenate([data.qpos, data.qvel, model.body_mass]).tobytes()


def contact_count(model):
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return data.ncon


def assert_stands_alone(loaded, originals, tmp_path):
    shutil.rmtree(originals)
    loaded.save(tmp_path / "saved")
    path = (tmp_path / "saved").rename(tmp_path / "moved") / "model.xml"
    again = load_model(path)
    assert again.notices == ()
    assert trajectory(again.model) == trajectory(loaded.model)
    assert trajectory(mujoco.MjModel.from_xml_path(str(path))) == trajectory(loaded.model)


LAYOUTS = {
    "comments with dashes": {"arm.xml": document("<!----- a -- b ----->")},
    "meshdir": {"arm.xml": with_mesh("bone.obj", 'meshdir="m"'), "m/bone.obj": tetrahedron()},
    "assetdir and strippath": {
        "arm.xml": with_mesh("gone/bone.obj", 'assetdir="m" strippath="true"'),
        "m/bone.obj": tetrahedron(),
    },
    "nested includes": {
        "main/arm.xml": document('<include file="../parts/a.xml"/>', '<include file="g.xml"/>'),
        "main/g.xml": '<mujocoinclude><geom type="mesh" mesh="bone"/></mujocoinclude>',
        "parts/a.xml": '<mujoco><include file="deep/b.xml"/></mujoco>',
        "parts/deep/b.xml": '<mujoco><asset><mesh file="bone.obj"/></asset></mujoco>',
        "parts/deep/bone.obj": tetrahedron(),
    },
    "meshes of one file name": {
        "arm.xml": document(
            '<asset><mesh name="l" file="l/bone.obj"/><mesh name="r" file="r/bone.obj"/></asset>',
            '<geom type="mesh" mesh="l"/><geom type="mesh" mesh="r"/>',
        ),
        "l/bone.obj": tetrahedron(0.1),
        "r/bone.obj": tetrahedron(0.2),
    },
    "an attached model": {
        "arm.xml": document(
            '<asset><model name="hand" file="hand/hand.xml"/></asset>',
            BALL + '<attach model="hand" body="palm" prefix="right_"/>',
        ),
        "hand/hand.xml": with_mesh("bone.obj").replace("<body>", '<body name="palm">'),
        "hand/bone.obj": tetrahedron(),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_loads_as_mujoco_does_and_the_saved_copy_stands_alone(layout, tmp_path):
    path = write(tmp_path / "original", LAYOUTS[layout])
    loaded = load_model(path)
    assert loaded.notices == ()
    assert trajectory(loaded.model) == trajectory(mujoco.MjModel.from_xml_path(str(path)))
    assert_stands_alone(loaded, tmp_path / "original", tmp_path)


@pytest.mark.parametrize(
    ("name", "notice"),
    [
        ("mouse/mouse_arm.xml", "6 absolute path"),
        ("arm26/arm26_cvt3.xml", 'collision="predefined"'),
    ],
)
def test_published_models_are_repaired_in_memory(name, notice, data_root, tmp_path):
    source = data_root / name
    copy = shutil.copytree(source.parent, tmp_path / "copy", copy_function=shutil.copyfile)
    for folder in [copy, *copy.glob("*/")]:
        folder.chmod(0o755)
    loaded = load_model(copy / source.name)
    assert [notice in words for words in loaded.notices] == [True]
    assert (copy / source.name).read_bytes() == source.read_bytes()
    assert contact_count(loaded.model) == 0
    assert_stands_alone(loaded, copy, tmp_path)


@pytest.mark.parametrize(
    ("file", "compiler"),
    [
        ("/no/such/lab/right/bone.obj", ""),
        (r"C:\Users\lab\right\bone.obj", ""),
        ("bone.obj", 'meshdir="/no/such/lab/right"'),
    ],
)
def test_a_path_from_another_machine_finds_the_file_whose_folders_match(file, compiler, tmp_path):
    meshes = {"a/left/bone.obj": tetrahedron(0.2), "a/right/bone.obj": tetrahedron(0.1)}
    loaded = load_model(write(tmp_path, {"arm.xml": with_mesh(file, compiler), **meshes}))
    assert loaded.model.body_mass[1] == pytest.approx(1000 * 0.1**3 / 6)
    assert str(tmp_path / "a/right") in loaded.notices[0]


@pytest.mark.parametrize(
    ("mode", "colliding"),
    [("all", {"ball", "cube"}), ("predefined", {"ball"}), ("dynamic", {"cube"})],
)
def test_the_obsolete_collision_option_keeps_its_meaning(mode, colliding, tmp_path):
    geoms = '<geom name="ball" size="0.1" contype="0" conaffinity="0"/>'
    geoms += '<geom name="cube" type="box" size="0.1 0.1 0.1"/>'
    pair = '<contact><pair geom1="floor" geom2="ball"/></contact>'
    xml = document(f'<option collision="{mode}"/>{FLOOR}{pair}', geoms)
    loaded = load_model(write(tmp_path, {"arm.xml": xml}))
    data = mujoco.MjData(loaded.model)
    mujoco.mj_forward(loaded.model, data)
    assert {loaded.model.geom(geom).name for geom in data.contact.geom2} == colliding
    assert mode in loaded.notices[0]


@pytest.mark.parametrize("option", ["", '<option><flag contact="enable"/></option>'])
def test_contacts_can_be_turned_off_and_stay_off_when_saved(option, tmp_path):
    path = write(tmp_path, {"arm.xml": document(option + FLOOR)})
    assert contact_count(load_model(path).model) == 1
    load_model(path, contacts=False).save(tmp_path / "saved")
    assert contact_count(load_model(tmp_path / "saved/model.xml").model) == 0


def with_lost_mesh(geom, sections="", others=BALL):
    assets = '<asset><mesh file="gone/bone.stl" scale="0.001 0.001 0.001"/></asset>'
    return document(assets + sections, f'{others}<geom name="bone" mesh="bone" {geom}/>')


UNTOUCHED = 'type="mesh" contype="0" conaffinity="0"'
INERTIAL = '<inertial pos="0.1 0 0" mass="1" diaginertia="0.1 0.1 0.1"/>'
DRAWN = f'<default><default class="drawn"><geom {UNTOUCHED} density="0"/></default></default>'
PAIR = f'{FLOOR}<contact><pair geom1="floor" geom2="bone"/></contact>'


@pytest.mark.parametrize(
    ("geom", "sections", "others", "contacts"),
    [
        (f'{UNTOUCHED} mass="0"', "", BALL, True),
        ('class="drawn"', DRAWN, BALL, True),
        (UNTOUCHED, "", INERTIAL, True),
        ('type="mesh"', "", INERTIAL, False),
    ],
)
def test_a_mesh_that_is_only_drawn_may_be_missing(geom, sections, others, contacts, tmp_path):
    path = write(tmp_path / "original", {"arm.xml": with_lost_mesh(geom, sections, others)})
    loaded = load_model(path, contacts=contacts)
    assert ["'gone/bone.stl' does not exist" in notice for notice in loaded.notices] == [True]
    without = mujoco.MjModel.from_xml_string(document(geoms=others))
    assert trajectory(loaded.model) == trajectory(without)
    with pytest.raises(MotorloopError, match="unknown body or site 'bone'"):
        find_point(loaded.model, "bone")
    assert_stands_alone(loaded, tmp_path / "original", tmp_path)


@pytest.mark.parametrize("kind", ['type="2d" file', 'type="cube" fileup'])
def test_a_texture_may_be_missing(kind, tmp_path):
    assets = f'<texture name="skin" {kind}="skin.png"/><material name="skin" texture="skin"/>'
    loaded = load_model(write(tmp_path, {"arm.xml": document(f"<asset>{assets}</asset>")}))
    assert "'skin.png' does not exist" in loaded.notices[0]
    assert trajectory(loaded.model) == trajectory(mujoco.MjModel.from_xml_string(document()))


def with_muscle(muscle):
    tendon = '<tendon><fixed name="cord"><joint joint="pin" coef="0.02"/></fixed></tendon>'
    return document(tendon, actuators=f'<actuator><muscle name="flexor" {muscle}/></actuator>')


@pytest.mark.parametrize("muscle", ['joint="pin"', 'tendon="cord"'])
def test_a_muscle_on_an_unlimited_joint_is_told_what_to_add_and_both_remedies_work(
    muscle, tmp_path
):
    with pytest.raises(MotorloopError, match=r"'flexor'.*none on 'pin'. Add range=.*lengthrange="):
        load_model(write(tmp_path, {"arm.xml": with_muscle(muscle)}))
    limited = with_muscle(muscle).replace('name="pin"', 'name="pin" range="0 90" limited="true"')
    for xml in (limited, with_muscle(f'{muscle} lengthrange="0 1"')):
        assert np.ptp(load_model(write(tmp_path, {"arm.xml": xml})).model.actuator_lengthrange) > 0


def test_a_compiled_model_is_called_that(tmp_path):
    mujoco.mj_saveModel(mujoco.MjModel.from_xml_string(document()), str(tmp_path / "arm.mjb"))
    with pytest.raises(MotorloopError, match=r"compiled MuJoCo model.*Give the MJCF"):
        load_model(tmp_path / "arm.mjb")


BAD_MODELS = {
    "bone.stl' does not exist.*takes its inertia from it": {"arm.xml": with_lost_mesh(UNTOUCHED)},
    "collides with its shape.*model.contacts=false": {
        "arm.xml": with_lost_mesh('type="capsule" mass="0"')
    },
    "collides with its shape": {"arm.xml": with_lost_mesh(f'{UNTOUCHED} mass="0"', PAIR)},
    "not well-formed XML.*line 3": {"arm.xml": "<mujoco><!--\n-->\n<worldbody></mujoco>"},
    "not an MJCF model.*<OpenSimDocument>": {"arm.xml": "<OpenSimDocument/>"},
    "no actuators": {"arm.xml": document(actuators="")},
    'colour.*at <geom size="1" colour="red"': {
        "arm.xml": document(geoms='<geom size="1" colour="red"/>')
    },
    "include file 'gone.xml' does not exist": {"arm.xml": document('<include file="gone.xml"/>')},
    "cycle: arm.xml -> a.xml -> arm.xml": {
        "arm.xml": document('<include file="a.xml"/>'),
        "a.xml": '<mujoco><include file="arm.xml"/></mujoco>',
    },
    "cycle: arm.xml -> arm.xml": {"arm.xml": document('<asset><model file="arm.xml"/></asset>')},
    "'/no/such/bone.obj' does not exist, and was not found": {
        "arm.xml": with_mesh("/no/such/bone.obj")
    },
    "could be any of .*l/bone.obj, .*r/bone.obj": {
        "arm.xml": with_mesh("/no/such/bone.obj"),
        "l/bone.obj": tetrahedron(0.1),
        "r/bone.obj": tetrahedron(0.2),
    },
    "nest more than 200 deep": {"arm.xml": document(geoms="<body>" * 5000 + "</body>" * 5000)},
    "at most 1000 XML files": {
        "arm.xml": document('<include file="a.xml"/>' * 40),
        "a.xml": "<mujoco>" + '<include file="b.xml"/>' * 40 + "</mujoco>",
        "b.xml": "<mujoco/>",
    },
}


@pytest.mark.parametrize("cause", BAD_MODELS)
def test_a_bad_model_is_refused_with_its_file_and_the_cause(cause, tmp_path):
    with pytest.raises(MotorloopError, match=cause) as refusal:
        load_model(write(tmp_path, BAD_MODELS[cause]))
    assert str(tmp_path) in str(refusal.value)


@pytest.mark.parametrize("name", ["absent.xml", "."])
def test_a_path_that_is_no_file_is_refused(name, tmp_path):
    with pytest.raises(MotorloopError, match="does not exist or is not a file"):
        load_model(tmp_path / name)


@pytest.mark.parametrize("limit", ["MAX_XML_BYTES", "MAX_ASSET_BYTES"])
def test_an_oversized_model_is_refused(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(mjcf, limit, 50)
    with pytest.raises(MotorloopError, match="may total"):
        load_model(write(tmp_path, LAYOUTS["meshdir"]))


def test_loading_needs_no_jax_and_warnings_leave_no_log_file(tmp_path):
    path = write(tmp_path, {"arm.xml": document()})
    script = f"""
import sys, pathlib, mujoco
sys.path.insert(0, {str(Path(__file__).parents[3])!r})
from mjx_envs.bodies.model import load_model
model = load_model(pathlib.Path("arm.xml")).model
data = mujoco.MjData(model)
data.qvel[:] = float("nan")
mujoco.mj_step(model, data)
assert data.warning.number.any() and "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert list(tmp_path.iterdir()) == [path]
