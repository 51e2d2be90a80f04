import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import motorloop
from motorloop.api.configs import read_request
from motorloop.api.starting import SCHEMA_FILE
from motorloop.builders.prepared import read_files
from motorloop.cli import main
from motorloop.config.loading import Request
from motorloop.config.parsing import _parse, read_file
from motorloop.drafting import listing, recordings
from motorloop.drafting.draft import Draft
from tests.conftest import REPOSITORY
from tests.docs.editor import complaints
from tests.motorloop.data import writers
from tests.motorloop.data.preparation.lab import JOINTS, RATE, Lab, angles, positions
from tests.motorloop.data.sessions.maze import Maze

OSIM = """<OpenSimDocument Version="40000"><Model><!-- as -- OpenSim writes --><A::B/>
<Body name="thigh"/><Coordinate name="hip"/><Marker name="knee"/></Model></OpenSimDocument>"""
SCALE = r"""<OpenSimDocument><ScaleTool><model_file> generic.osim </model_file>
<marker_file>C:\lab\still.trc</marker_file><output_model_file>subject.osim</output_model_file>
</ScaleTool></OpenSimDocument>"""
LOADS = (
    "<OpenSimDocument><ExternalLoads><datafile>f.mot</datafile></ExternalLoads></OpenSimDocument>"
)


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "study").mkdir()
    return Lab(tmp_path / "study")


def new(folder):
    assert main(["new", str(folder)]) == 0
    path = folder / f"{folder.name}.yaml"
    assert not complaints(path.read_text(encoding="utf-8"))
    return path, read_file(path)


def fill(path, *answers):
    """As a user does, from the top."""
    text = path.read_text(encoding="utf-8").replace("each ???", "each")
    assert text.count("???") == len(answers), text
    for answer in answers:
        text = text.replace("???", answer, 1)
    path.write_text(text, encoding="utf-8")


def conditions(path):
    return read_files(Request.read(path, {}).resolve(False), print).movements.conditions


def test_what_the_files_do_not_state_is_asked_for_and_stops_training(lab, capsys):
    paths = [positions(angles(phase=phase)) for phase in range(3)]
    for trial, path in enumerate(paths):
        lab.markers(1000 * path, f"trial{trial + 9}", rate=None, unit=None)
    config, tree = new(lab.folder)
    assert (tree["model"]["path"], tree["data"]["files"]) == ("limb.xml", "*.npz")
    said = capsys.readouterr().out
    assert all(f"  data.{key}: " in said for key in ("rate", "unit", "axes"))
    for command in ("check", "train"):
        assert main([command, str(config), "data.rate=100", "--out", str(lab.folder / "o")]) == 2
        assert capsys.readouterr().err.endswith("??? for data.unit, data.axes\n")
    fill(config, "100", "mm", "[x, y, z]")
    for condition, path in zip(conditions(config), paths, strict=True):
        np.testing.assert_allclose(condition.markers.values, path, atol=1e-6)


def test_markers_without_a_namesake_are_asked_for_one_by_one(lab):
    lab.markers(positions(angles()), names=["a", "b"])
    config, _ = new(lab.folder)
    with pytest.raises(
        motorloop.MotorloopError, match=r"data.markers\[0\].at, data.markers\[1\].at"
    ):
        Request.read(config, {})
    fill(config, "[x, y, z]", "elbow", "wrist")
    assert len(conditions(config)) == 1


def test_angles_emg_and_neurons_in_one_folder_are_told_apart(lab):
    time, noise = np.arange(60) / RATE, np.random.default_rng(0).normal(size=(60, 2))
    for trial in (1, 2):
        lab.table(f"t{trial}.csv", time, dict(zip(JOINTS, angles().T, strict=True)))
        lab.table(f"t{trial}_emg.csv", time, {"biceps": noise[:, 0]})
        lab.table(f"t{trial}_spikes.csv", time, {"n1": abs(noise[:, 1])})
    lab.table("room.csv", time, {"warmth": time})
    config, tree = new(lab.folder)
    assert tree["data"]["source"] == "angles" and tree["data"]["emg"]["rectify"]
    assert "not used: room.csv" in config.read_text(encoding="utf-8")
    fill(config, "rad")
    found = [(c.name, c.emg.names, c.neurons.names) for c in conditions(config)]
    assert found == [(f"t{trial}", ("biceps",), ("n1",)) for trial in (1, 2)]


def test_a_session_of_stacked_trials(tmp_path):
    reach = np.linspace(0, 3, 20)[None, :, None] * np.array([[1, 0], [0, 1], [1, 1]])[:, None]
    np.savez(tmp_path / "day.npz", pos=reach, spikes=np.ones((3, 20, 5)), target=[1, 2, 3])
    config, tree = new(tmp_path)
    assert (tree["data"]["source"], tree["data"]["marker"]) == ("trials", "pos")
    fill(config, "50", "cm")
    assert [c.neurons.values.shape[1] for c in conditions(config)] == [5] * 3


def test_a_recording_beside_a_table_of_trials_is_a_session(lab):
    lab.markers(positions(angles(200))[:, 1:], "day", names=["wrist"])
    (lab.folder / "events.csv").write_text("start_time,stop_time\n0,0.5\n1,1.5\n")
    config, tree = new(lab.folder)
    assert (tree["data"]["table"], tree["data"]["marker"]) == ("events.csv", "wrist")
    fill(config, "[x, y, z]")
    assert len(conditions(config)) == 2


def test_a_stray_table_does_not_displace_the_recordings(lab):
    lab.markers(positions(angles()))
    np.savez(
        lab.folder / "results.npz", gain=np.ones((3, 9, 2)), loss=np.ones((3, 9)), day=[1, 2, 3]
    )
    assert new(lab.folder)[1]["data"]["files"] == "trial.npz"


@pytest.mark.long
def test_an_nwb_session_needs_no_answers(tmp_path):
    Maze(trials=12, units=4, mazes=2).write(tmp_path / "maze.nwb")
    config, tree = new(tmp_path)
    assert tree["data"] == {"source": "trials", "files": "maze.nwb", "marker": "hand_pos"}
    assert "go_cue_time" in config.read_text(encoding="utf-8")
    assert conditions(config)[0].neurons is not None


@pytest.mark.parametrize("model", ["generic.osim", "subject.osim"])
def test_opensims_files(tmp_path, model):
    for name, text in {"generic.osim": OSIM, model: OSIM, "s.xml": SCALE, "l.xml": LOADS}.items():
        (tmp_path / name).write_text(text)
    for name in ("walk.trc", "still.trc"):
        writers.trc(tmp_path / name, ["knee"], np.ones((4, 1, 3)))
    config, tree = new(tmp_path)
    assert tree["model"]["path"] == model
    assert tree["data"] == {"source": "markers", "files": "walk.trc", "loads": "l.xml"}
    assert ("generic model" in config.read_text(encoding="utf-8")) == (model == "generic.osim")
    assert tree["model"].get("scale") == ("s.xml" if model == "generic.osim" else None)


def test_a_generic_model_gets_its_scaling_markers_weights_and_root(tmp_path):
    task = '<IK{0}Task name="{1}"><weight>2</weight></IK{0}Task>'
    tasks = task.format("Marker", "heel") + task.format("Coordinate", "toe")
    files = {
        "generic.osim": OSIM.replace("hip", "pelvis_tx"),
        "elsewhere/subject.osim": OSIM,
        "s.xml": SCALE.replace("<marker_f", "<marker_set_file>m.xml</marker_set_file><marker_f"),
        "m.xml": '<OpenSimDocument><MarkerSet><Marker name="heel"/></MarkerSet></OpenSimDocument>',
        "ik.xml": f"<OpenSimDocument><IKTaskSet>{tasks}</IKTaskSet></OpenSimDocument>",
        "l.xml": LOADS,
    }
    (tmp_path / "elsewhere").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    writers.trc(tmp_path / "walk.trc", ["heel"], np.ones((4, 1, 3)))
    config, tree = new(tmp_path)
    model = {"path": "generic.osim", "scale": "s.xml", "prescribe": ["pelvis_*"], "lock": ["toe"]}
    assert tree["model"] == model
    assert (tree["data"]["weights"], tree["data"]["low_pass"]) == ("ik.xml", 6)
    assert (tree["preset"], tree["data"]["loads"]["pose"]) == ("feedforward", "recorded")
    Request.read(config, {})  # nothing is left to answer


def test_several_models_are_not_chosen_among(lab):
    shutil.copy(lab.folder / "limb.xml", lab.folder / "other.xml")
    (lab.folder / "broken.xml").write_text("<mujoco><worldbody>")
    (lab.folder / "book.xlsx").write_text("x")
    config, tree = new(lab.folder)
    assert tree["model"]["path"] == tree["data"]["files"] == "???"
    text = config.read_text(encoding="utf-8")
    assert "broken.xml could not be read" in text and "Save its sheet as CSV" in text


def test_an_empty_folder_gets_a_config_that_needs_nothing_and_is_never_overwritten(
    tmp_path, capsys
):
    config, _ = new(tmp_path)
    Request.read(config, {})
    assert config.read_text(encoding="utf-8").startswith(
        f"# yaml-language-server: $schema=./{SCHEMA_FILE}\n"
    )
    assert "learner" in json.loads((tmp_path / SCHEMA_FILE).read_bytes())["properties"]
    for path in (config, tmp_path / SCHEMA_FILE):
        path.write_text("mine")
    assert main(["new", str(tmp_path)]) == 2 and "exists" in capsys.readouterr().err
    assert main(["new", str(tmp_path), "--out", str(tmp_path / "again.yaml")]) == 0
    assert config.read_text() == (tmp_path / SCHEMA_FILE).read_text() == "mine"


def test_a_config_elsewhere_finds_files_of_any_name(lab, tmp_path):
    odd = "a [1]: #x\nseed: 7 '" if os.name == "posix" else "a [1] #x '"
    for name in (f"{odd}1", f"{odd}2"):
        lab.markers(positions(angles()), name)
    np.savez(lab.folder / "other.npz", warmth=np.ones((5, 1)))
    config = tmp_path / "c.yaml"
    assert main(["new", str(lab.folder), "--out", str(config)]) == 0
    fill(config, "[x, y, z]")
    assert "seed" not in read_file(config) and len(conditions(config)) == 2


@given(st.text(min_size=1))
def test_any_text_stays_text(text):
    draft = Draft()
    draft.notes.append(text)
    draft.set("model.path", text, text)
    draft.offer("data.files", [text], text)
    draft.set("data.markers", [{"marker": text}], text)
    expected = {"model": {"path": text}, "data": {"markers": [{"marker": text}]}}
    assert _parse(draft.text("schema.json").encode(), "") == expected


def test_the_limits(lab, monkeypatch, capsys):
    (lab.folder / "a/b/c/d/e").mkdir(parents=True)
    for letter in "abcdefghij":
        lab.markers(positions(angles(5)), f"reach_{letter}")
    opened, real = [], recordings.read_lazily
    monkeypatch.setattr(recordings, "read_lazily", lambda path: opened.append(path) or real(path))
    monkeypatch.setattr(recordings, "MAX_OPENED", 8)
    config, tree = new(lab.folder)
    assert tree["data"]["files"] == "*.npz" and len(opened) == recordings.ENOUGH_ALIKE
    assert "not searched: a/b/c/d/e." in capsys.readouterr().out
    config.unlink()
    monkeypatch.setattr(listing, "MAX_ENTRIES", 10)
    assert main(["new", str(lab.folder)]) == 2 and not config.exists()


def copied(data_root, name, tmp_path):
    folder = shutil.copytree(data_root / name, tmp_path / name, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    return folder


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "answers"),
    [("arm26", ["[x, -z, y]"]), ("mouse", ["200", "m", "[x, y, z]", "humerus", "ulna"])],
)
def test_a_real_folder_passes_check_once_it_is_answered(data_root, tmp_path, name, answers):
    config, _ = new(copied(data_root, name, tmp_path))
    fill(config, *answers)
    result = motorloop.check(config, out=tmp_path / "checked")
    assert result["ok"], result["findings"]


@pytest.mark.long
def test_a_musim_checkout_gives_what_its_own_config_does(data_root, tmp_path):
    folder = copied(data_root, "musim", tmp_path)
    theirs = read_request(folder / "configs" / "configs.txt", {"preset": "fast"})
    assert Request.read(new(folder)[0], {}).resolve(False) == theirs.resolve(False)


def test_without_a_model_no_marker_is_said_to_lack_a_place(lab, capsys):
    lab.markers(positions(angles()))
    (model := lab.folder / "limb.xml").rename(elsewhere := lab.folder.parent / model.name)
    config, _ = new(lab.folder)
    assert "data.markers" not in capsys.readouterr().out
    fill(config, str(elsewhere), "[x, y, z]")
    assert len(conditions(config)) == 1


def test_the_examples_are_copied_and_an_edited_one_is_kept(tmp_path, capsys):
    out = tmp_path / "new" / "examples"
    assert main(["examples", "--out", str(out)]) == 0
    assert "differ" not in capsys.readouterr().out
    shipped = REPOSITORY / "examples"
    assert {x.name for x in out.iterdir()} == {x.name for x in shipped.glob("*.*")}
    assert (out / "own_loop.py").read_bytes() == (shipped / "own_loop.py").read_bytes()
    (out / "own_loop.py").write_text("mine")
    assert main(["examples", "--out", str(out)]) == 0
    assert "left as they are: own_loop.py." in capsys.readouterr().out
    assert (out / "own_loop.py").read_text() == "mine"
    assert main(["examples", "--out", str(out / "own_loop.py")]) == 2
