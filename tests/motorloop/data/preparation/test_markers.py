"""Markers that were moved into a camera's frame come back to where C MuJoCo had them."""

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from motorloop import MotorloopError
from tests.motorloop.data.preparation.lab import LIMB, RATE, angles, positions

WORLD = positions(angles())


def test_given_axes_unit_scale_and_origin_undo_the_cameras_frame(lab):
    x, y, z = np.moveaxis((WORLD - [0.1, 0, 0.3]) * 1000 / 1.1, -1, 0)
    lab.markers(np.stack([x, z, -y], -1), unit="mm")
    (found,) = lab.conditions(axes=["x", "-z", "y"], scale=1.1, origin=[0.1, 0, 0.3])
    np.testing.assert_allclose(found.markers.values, WORLD, atol=1e-12)
    assert found.markers.rate == pytest.approx(RATE)


@pytest.mark.parametrize("seed", range(2))
def test_axes_scale_and_origin_are_fitted_on_the_training_conditions_alone(lab, seed):
    turn, unseen = Rotation.random(random_state=seed), positions(angles(phase=2))
    world = positions(angles(frames=200))
    for name, values in (("fitted", world), ("unseen", unseen + 0.01)):
        lab.markers(0.7 * (values - [0.3, -0.2, 0.1]) @ turn.as_matrix(), name)
    inputs = lab.prepare(fit=["axes", "scale", "origin"], test="unseen")
    assert inputs.audit.fitted["data.scale"] == pytest.approx(1 / 0.7, rel=0.005)
    assert all(row["mean_mm"] < 0.5 for row in inputs.audit.ik["fitted"].values())
    assert max(row["mean_mm"] for row in inputs.audit.ik["unseen"].values()) > 3
    # A turn about the first joint's axis is a change of pose, which no marker can tell.
    assert "do not determine the axes" in inputs.audit.findings[0].message
    found = inputs.setup.movements.conditions[0].markers.values
    np.testing.assert_allclose(found[..., 2], world[..., 2], atol=0.002)


def test_a_fitted_offset_finds_a_marker_beside_the_bone(lab):
    lab.markers(positions(angles(200), LIMB.replace('pos="0.15 0 0"', 'pos="0.13 0 0.02"')))
    markers = ["elbow", {"marker": "wrist", "at": "lower", "offset": [0.15, 0, 0]}]
    wrist = lab.prepare(markers=markers, fit="offsets").audit.fitted["data.markers"][1]
    assert wrist["at"] == "lower"
    np.testing.assert_allclose(wrist["offset"], [0.13, 0, 0.02], atol=0.003)


def test_fitted_keys_can_be_pasted_whatever_the_markers_are_called(lab):
    lab.markers(WORLD, names=["007", "L: a, b"])
    markers = [{"marker": "007", "at": "elbow"}, {"marker": "L: a, b", "at": "wrist"}]
    lab.prepare(markers=markers, fit="offsets")
    (said,) = (text for text in lab.said if text.startswith("Fitted"))
    pasted = yaml.safe_load(said.partition("\n")[2])["data.markers"]
    assert [entry["marker"] for entry in pasted] == ["007", "L: a, b"]


def test_pixels_need_a_scale_and_a_plane_and_their_depth_is_not_scored(lab):
    lab.markers(WORLD[..., :2] * [500, -500], unit="pixels")
    with pytest.raises(MotorloopError, match="markers are in 2-D"):
        lab.prepare()
    with pytest.raises(MotorloopError, match=r"its unit is 'pixels'. Give data.unit"):
        lab.prepare(axes=["x", "-y", "none"])
    movements = lab.prepare(axes=["x", "-y", "none"], unit=0.002).setup.movements
    found = movements.conditions[0].markers.values
    np.testing.assert_allclose(found[..., :2], WORLD[..., :2], atol=1e-12)
    assert np.isfinite(found).all() and movements.recorded_axes.tolist() == [[1, 1, 0]] * 2


def test_doubtful_points_are_bridged_if_brief_and_masked_if_not(lab):
    values, confidence = WORLD.copy(), np.ones(WORLD.shape[:2])
    for frames in (slice(10, 12), slice(30, 40)):
        values[frames, 1], confidence[frames, 1] = 9, 0.1
    lab.markers(values, confidence=confidence)
    expected = WORLD.copy()
    expected[30:40, 1] = np.nan
    (found,) = lab.conditions(min_confidence=0.5)
    np.testing.assert_allclose(found.markers.values, expected, atol=0.002)
    assert any("16.7% of wrist" in line for line in lab.said)


def test_windows_of_one_file_become_numbered_conditions(lab):
    lab.markers(WORLD)
    first, second = lab.conditions(crop=[[0.3, 0.5], [0, 0.2]], test=1, resample=200)
    assert (first.name, first.split, second.name) == ("trial_2", "train", "trial_1")
    np.testing.assert_allclose(second.markers.values[::2], WORLD[30:51], atol=1e-12)


@pytest.mark.parametrize(
    ("file", "data", "message"),
    [
        ({"rate": None}, {}, r"trial.npz: it states no rate. Give data.rate"),
        ({"unit": None}, {}, r"trial.npz: it states no unit"),
        ({"markers": WORLD * [[1], [np.nan]]}, {}, r"trial.npz: 'wrist' is missing"),
        ({"names": ["a", "b"]}, {}, "Attach them in data.markers"),
        ({}, {"markers": [{"marker": "wrst", "at": "lower"}]}, "wrst.*wrist"),
        ({}, {"markers": [{"marker": "wrist", "at": "lowr"}]}, "lowr.*lower"),
        ({}, {"markers": [{"marker": "wrist", "at": "world"}]}, "no joint moves"),
        ({}, {"min_confidence": 0.5}, "no confidences"),
        ({}, {"crop": [5, 6]}, "runs from 0 to 0.59 s"),
    ],
)
def test_a_mistake_is_named(lab, file, data, message):
    lab.markers(WORLD, **file)
    with pytest.raises(MotorloopError, match=message):
        lab.prepare(**data)
