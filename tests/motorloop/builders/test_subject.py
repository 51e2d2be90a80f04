"""Scaling a synthetic leg to a synthetic subject whose size is known."""

import re
import sys

import numpy as np
import pytest

from mjx_envs.bodies.osim.scaling import SCALE_SET, SCALED_MODEL, files_of_scaling
from mjx_envs.core.errors import MotorloopError
from motorloop.builders.body import load_body
from motorloop.config.loading import Request
from tests.motorloop.data import writers

SETUP = r"""<OpenSimDocument Version="40000"><ScaleTool name="ann"><mass>10</mass>
<GenericModelMaker><model_file>C:\models\leg.osim</model_file></GenericModelMaker>
<ModelScaler><scaling_order>measurements</scaling_order><MeasurementSet file="measures.xml"/>
<marker_file>..\trials\static.trc</marker_file><time_range>0 0.1</time_range>
<preserve_mass_distribution>true</preserve_mass_distribution>
<output_model_file>{folder}/leg.osim</output_model_file>
<output_scale_file>scales.xml</output_scale_file></ModelScaler>
<MarkerPlacer><marker_file>static.trc</marker_file><time_range>0 0.1</time_range><IKTaskSet>
<objects><IKMarkerTask name="knee"><weight>100</weight></IKMarkerTask>
<IKMarkerTask name="ankle"><weight>1</weight></IKMarkerTask></objects></IKTaskSet>
<output_model_file>{folder}/ann.osim</output_model_file>
<output_motion_file>{folder}/static.mot</output_motion_file></MarkerPlacer>
</ScaleTool></OpenSimDocument>"""
MEASURE = """<Measurement name="{0}"><MarkerPairSet><objects><MarkerPair><markers>{1}</markers>
</MarkerPair></objects></MarkerPairSet><BodyScaleSet><objects><BodyScale name="{0}">
<axes>X Y Z</axes></BodyScale></objects></BodyScaleSet></Measurement>"""
MEASURES = MEASURE.format("thigh", "hip knee") + MEASURE.format("shank", "knee lost")
KEYS = {"static": "static.trc", "mass": 10}


def write_static(folder, thigh=1.2, shank=0.9):
    heights = np.array([0, 400 * thigh, 400 * (thigh + shank)])
    places = np.tile(np.outer(800 - heights, [0, 1, 0]), (20, 1, 1))
    writers.trc(folder / "static.trc", ["hip", "knee", "ankle"], places)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "leg.osim").write_text("<OpenSimDocument/>")
    (tmp_path / "setup.xml").write_text(SETUP.format(folder=tmp_path))
    measures = f"<MeasurementSet><objects>{MEASURES}</objects></MeasurementSet>"
    (tmp_path / "measures.xml").write_text(
        f'<OpenSimDocument Version="40000">{measures}</OpenSimDocument>'
    )
    write_static(tmp_path)
    return tmp_path


@pytest.fixture
def opensim(study):
    """With a leg in the study that has a marker at each joint."""
    opensim = pytest.importorskip("opensim", reason="needs the opensim extra")
    from tests.mjx_envs.opensim import synthetic

    opensim.Logger.removeFileSink()
    model = synthetic.leg(synthetic.MUSCLES[:1])
    for name, height in (("hip", 0), ("knee", -0.4)):
        thigh = model.getBodySet().get("thigh")
        model.addMarker(opensim.Marker(name, thigh, opensim.Vec3(0, height, 0)))
    synthetic.saved(model, study / "leg.osim")
    return opensim


def configured(folder, scale, **overrides):
    model = {"path": "leg.osim", "scale": scale}
    return Request.read({"model": model, "data.root": folder}, overrides).resolve(False)


def factors(opensim, loaded, folder):
    (folder / SCALE_SET).write_text(files_of_scaling(loaded)[SCALE_SET])
    scales = opensim.ScaleSet(str(folder / SCALE_SET))
    every = map(scales.get, range(scales.getSize()))
    return {own.getSegmentName(): own.getScaleFactors().to_numpy() for own in every}


def test_an_override_adds_to_a_setup_file_or_takes_scaling_away(study):
    scale = configured(study, "setup.xml", **{"model.scale.mass": 60}).model.scale
    assert (scale.setup, scale.mass) == ("setup.xml", 60)
    assert configured(study, KEYS, **{"model.scale": None}).model.scale is None


@pytest.mark.parametrize(
    ("scale", "keys", "cause"),
    [
        ({"static": "static.trc"}, {}, "the `static` trial and the `mass`"),
        (KEYS | {"time": [2, 1]}, {}, "start before end"),
        (KEYS | {"axes": ["x", "x", "y"]}, {}, "each of x, y and z once"),
        (KEYS | {"time": [5, 6]}, {}, "has no frame from 5 to 6 s"),
        (KEYS | {"markers": "setup.xml"}, {}, "holds no <MarkerSet>"),
        (KEYS | {"static": "lost.trc"}, {}, "model.scale.static: there is no file"),
        ("measures.xml", {}, "holds no <ScaleTool>"),
        ("static.trc", {}, "not well-formed XML"),
        (KEYS, {"model.path": "builtin:primate_arm"}, "needs an OpenSim model"),
    ],
)
def test_mistakes_are_named_before_opensim_starts(study, monkeypatch, scale, keys, cause):
    monkeypatch.setitem(sys.modules, "opensim", None)
    with pytest.raises(MotorloopError, match=cause):
        load_body(configured(study, scale, **keys))


def test_a_setup_that_lacks_a_file_says_which(study):
    (study / "static.trc").unlink()
    with pytest.raises(MotorloopError, match=r"setup.xml: its <marker_file> is \.\..trials"):
        load_body(configured(study, "setup.xml"))


@pytest.mark.long
def test_a_setup_scales_without_writing_and_is_cached_by_its_inputs(
    study, opensim, monkeypatch, tmp_path_factory
):
    monkeypatch.chdir(study)
    before, apart = {p: p.read_bytes() for p in study.iterdir()}, tmp_path_factory.mktemp("apart")
    loaded = load_body(config := configured(study, "setup.xml"))
    assert {path: path.read_bytes() for path in study.iterdir()} == before
    found = factors(opensim, loaded, apart)
    np.testing.assert_allclose([found["thigh"], found["shank"]], [[1.2] * 3, [1] * 3])
    assert loaded.model.body_mass.sum() == pytest.approx(10)
    said = " ".join(loaded.notices)
    assert "thigh 1.200; shank 1.000" in said and "has a gap in it: shank." in said
    # The shank was left 40 mm too long, give or take the slide of the knee.
    assert float(re.search(r"at most (\S+) mm \(ankle\)", said)[1]) == pytest.approx(40, abs=8)

    monkeypatch.setitem(sys.modules, "opensim", None)
    assert load_body(config).files == loaded.files
    for name in ("static.trc", "measures.xml", "leg.osim"):
        old = (study / name).read_text()
        (study / name).write_text(old.replace("knee", "KNEE"))
        with pytest.raises(MotorloopError, match="needs an extra"):
            load_body(config)
        (study / name).write_text(old)


@pytest.mark.long
def test_a_few_keys_find_each_bodys_size(study, opensim):
    loaded = load_body(configured(study, KEYS))
    found = factors(opensim, loaded, study)
    # The knee slides by some millimetres as it bends, which the shank's measurement takes in.
    np.testing.assert_allclose([found["thigh"], found["shank"]], [[1.2] * 3, [0.9] * 3], atol=0.02)
    assert any("mm RMS from the model's" in notice for notice in loaded.notices)
    (study / SCALED_MODEL).write_text(files_of_scaling(loaded)[SCALED_MODEL])
    theirs = opensim.Model(str(study / SCALED_MODEL))
    for marker in theirs.getMarkerSet():
        ours = loaded.model.site(marker.getName()).pos
        np.testing.assert_allclose(ours, marker.get_location().to_numpy(), atol=1e-9)

    writers.trc(study / "static.trc", ["x", "y"], np.ones((20, 2, 3)))
    with pytest.raises(MotorloopError, match="has 0 of the static trial's markers"):
        load_body(configured(study, KEYS))


@pytest.mark.long
def test_gait2354_gets_the_published_factors(data_root, opensim, tmp_path):
    folder = data_root / "opensim" / "gait2354"
    keys = {"model.path": "gait2354_simbody.osim"}
    loaded = load_body(configured(folder, "subject01_Setup_Scale.xml", **keys))
    ours = factors(opensim, loaded, tmp_path)
    theirs = opensim.ScaleSet(str(folder / "reference" / "subject01_scaleSet_applied.xml"))
    for own in map(theirs.get, range(theirs.getSize())):
        np.testing.assert_allclose(
            ours[own.getSegmentName()], own.getScaleFactors().to_numpy(), atol=1e-5
        )
    assert loaded.model.body_mass.sum() == pytest.approx(72.6)
