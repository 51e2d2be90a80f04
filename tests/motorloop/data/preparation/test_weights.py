import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.points import Point
from mjx_envs.core.errors import MotorloopError
from motorloop.builders.prepared import calibrated, read_inputs
from motorloop.builders.stored import load_inputs, save_inputs
from motorloop.config.data import MarkerData
from motorloop.config.loading import Request
from motorloop.data.preparation.weights import marker_weights
from tests.motorloop.data import writers

SLIDER = """<mujoco><option gravity="0 0 0"/><worldbody><body>
<joint name="x" type="slide" axis="1 0 0"/><geom size="0.1"/>
<site name="a" pos="0 0.2 0"/><site name="b" pos="0 0 0.2"/><site name="c"/>
</body></worldbody><actuator><motor joint="x" ctrlrange="-1 1"/></actuator></mujoco>"""
MODEL = mujoco.MjModel.from_xml_string(SLIDER)


def tasks(*entries):
    task = '<IK{0}Task name="{1}"><apply> {2} </apply><weight>{3}</weight></IK{0}Task>'
    each = "".join(task.format(*entry) for entry in entries)
    return f"<OpenSimDocument><IKTaskSet><objects>{each}</objects></IKTaskSet></OpenSimDocument>"


def weighed(folder, weights, said):
    data = MarkerData(root=str(folder), files="walk.trc", weights=weights)
    return marker_weights(data, MODEL, ["Ann:A", "b", "c"], said.append)


@given(st.lists(st.tuples(st.floats(-0.1, 0.1), st.floats(0.01, 100)), min_size=2, max_size=6))
def test_a_slider_goes_to_the_weighted_mean_of_its_markers(markers):
    places, weights = np.transpose(markers)
    targets, points = np.outer(places, [1, 0, 0])[None], [Point(1, (0, 0.2, 0))] * len(places)
    qpos, _ = fit_poses(MODEL, points, targets + points[0].offset, weights=weights, restarts=0)
    assert qpos.item() == pytest.approx(np.average(places, weights=weights), abs=2e-5)


def test_weights_reach_the_poses_and_stay_with_a_run(tmp_path):
    (tmp_path / "slider.xml").write_text(SLIDER)
    places = np.array([[0, 200, 0], [10, 0, 200], [90, 0, 0]])
    writers.trc(tmp_path / "walk.trc", ["a", "b", "c"], np.tile(places, (20, 1, 1)))
    data = {"source": "markers", "root": tmp_path, "files": "walk.trc", "weights": {"b": 4, "c": 0}}
    config = Request.read({"model.path": "slider.xml", "data": data}, {}).resolve(False)
    draft = read_inputs(config, print)
    assert draft.setup.movements.marker_names == ("a", "b")
    np.testing.assert_allclose(draft.motions[0].qpos, 0.008, atol=2e-5)
    save_inputs(calibrated(config, draft), tmp_path / "inputs")
    assert load_inputs(config, tmp_path / "inputs").setup.movements.weights.tolist() == [1, 4]


def test_opensims_tasks_say_which_markers_are_followed(tmp_path):
    entries = [("Marker", "a", "true", 5), ("Marker", "b", "false", 1), ("Marker", "d", "true", 1)]
    (tmp_path / "tasks.xml").write_text(tasks(*entries, ("Coordinate", "x", "true", 1000)))
    setup = r'<OpenSimDocument><!-- -- --><IKTaskSet file="C:\lab\tasks.xml"/></OpenSimDocument>'
    (tmp_path / "setup.xml").write_text(setup)
    for file in ("tasks.xml", "setup.xml"):
        assert weighed(tmp_path, file, said := []) == {"Ann:A": 5}
        assert "tasks for x" in said[0] and "lacks: d" in said[1] and "followed: b, c" in said[2]


@pytest.mark.parametrize(
    ("encoding", "before", "declared"),
    [
        ("utf-8-sig", "", "UTF-8"),
        ("utf-8-sig", "<!-- Ann's -->\r\n", "UTF-8"),
        ("latin-1", "", "ISO-8859-1"),
        ("latin-1", "", "UTF-8"),
    ],
)
def test_a_setup_reads_the_same_with_a_byte_order_mark_or_in_another_encoding(
    tmp_path, encoding, before, declared
):
    text = tasks(("Marker", "a", "true", 5), ("Marker", "genou_é", "false", 1))
    header = f'{before}<?xml version="1.0" encoding="{declared}"?>'
    (tmp_path / "plain.xml").write_text(text, "utf-8")
    (tmp_path / "ik.xml").write_text(header + text, encoding)
    assert weighed(tmp_path, "ik.xml", []) == weighed(tmp_path, "plain.xml", []) == {"Ann:A": 5}


@pytest.mark.parametrize(
    ("weights", "text", "cause"),
    [
        ({"bb": 2}, "", "unknown followed marker 'bb'"),
        ({"a": 0, "b": 0, "c": 0}, "", "no weight to any"),
        ("lost.xml", "", "there is no file"),
        ("ik.xml", "<OpenSimDocument/>", "holds no <IKTaskSet>"),
        ("ik.xml", "<OpenSimDocument>", "not well-formed"),
        pytest.param("ik.xml", "<a>" * 999 + "</a>" * 999, "nest more than 200", id="deep"),
        ("ik.xml", tasks(("Marker", "a", "true", -1)), "the weight of 'a' is '-1'"),
        ("ik.xml", tasks(("Marker", "a", "true", "nan")), "the weight of 'a' is 'nan'"),
        ("ik.xml", tasks(("Marker", "a", "false", 1)), "gives no marker a weight"),
    ],
)
def test_mistakes_are_named(tmp_path, weights, text, cause):
    (tmp_path / "ik.xml").write_text(text)
    with pytest.raises(MotorloopError, match=cause):
        weighed(tmp_path, weights, [])
