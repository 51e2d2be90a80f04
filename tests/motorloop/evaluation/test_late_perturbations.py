"""A change to a sense reaches the network as late as the sense does."""

import numpy as np
import pytest

import motorloop
from motorloop.evaluation.experiments.schedules import Schedules
from motorloop.evaluation.experiments.schema import Delayed, Perturb
from motorloop.evaluation.experiments.variants import Variants
from motorloop.runs.opening import OpenedRun

BLIP = {"perturb": "difference", "add": 0.01, "onset": 0.1, "duration": 0.03}


@pytest.fixture
def late_run(saved_run):
    """Commands come every 10 ms, and the senses are 70 ms late."""
    config = saved_run / "config.yaml"
    config.write_text(config.read_text().replace("  delay: 0.0\n", "  delay: 0.07\n"))
    return saved_run


def offsets(run, *items):
    return Schedules(Variants(OpenedRun(run), [list(items)]), items).written["sense_offset"]


@pytest.mark.parametrize(
    ("items", "first"),
    [
        ([Perturb(**BLIP)], 17),
        ([Perturb(**BLIP, direct=True)], 10),
        ([Perturb(**BLIP), Delayed(delay=0.024, of=["difference"])], 13),
        ([Perturb(**BLIP), Delayed(delay=0, of=["muscle_length"])], 17),
    ],
)
def test_it_arrives_after_the_delay_that_is_in_force(late_run, items, first):
    assert np.flatnonzero(offsets(late_run, *items).any(1)).tolist() == [
        first,
        first + 1,
        first + 2,
    ]


def test_a_waveform_arrives_from_its_beginning(late_run, tmp_path):
    np.save(tmp_path / "ramp.npy", np.arange(1.0, 6)[:, None])
    ramp = BLIP | {"add": str(tmp_path / "ramp.npy")}
    late, direct = (offsets(late_run, Perturb(**ramp, direct=way)) for way in (False, True))
    np.testing.assert_array_equal(late[7:], direct[:-7])


def test_one_that_would_never_arrive_is_refused(late_run):
    with pytest.raises(motorloop.MotorloopError, match="never reaches the network"):
        offsets(late_run, Perturb(**BLIP | {"onset": 2.0}))


@pytest.mark.long
def test_the_commands_change_only_then(late_run, tmp_path):
    (tmp_path / "blip.yaml").write_text(str(BLIP))
    motorloop.evaluate(late_run, experiment=tmp_path / "blip.yaml")
    blip, usual = (
        np.load(late_run / "experiments" / name / "cycle_2hz.npz")["ctrl"]
        for name in ("blip", "baseline")
    )
    assert (blip != usual).any(1).argmax() == 17
