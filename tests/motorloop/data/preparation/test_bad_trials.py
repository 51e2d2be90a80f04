"""Bad trials are planted among sound ones. All are named at once, with the line that drops them."""

import re
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import motorloop
from mjx_envs.core import counting
from motorloop import MotorloopError
from motorloop.checks import trials
from motorloop.config.data import MarkerData
from motorloop.config.parsing import read_overrides
from motorloop.data.preparation.selection import Selection, as_override
from motorloop.reports import ik
from tests.motorloop.data.preparation.lab import RATE, angles, positions

FORCED = {"train": {"force": True}}
WORLD = positions(angles(30))
WRIST_OFF = WORLD + np.array([[0, 0, 0], [0, 0, 0.5]])


def sound_trials(lab, numbers):
    for number in numbers:
        lab.markers(positions(angles(30, phase=number)), f"trial{number}")


def line_in(message):
    (line,) = shlex.split(re.search("add: (.*)", message)[1])
    return line


def test_check_and_train_list_every_bad_trial_and_the_line_that_leaves_them_out(lab):
    sound_trials(lab, range(9, 15))
    (lab.folder / "trial1.npz").write_bytes(b"PK\3\4 markers.npy")
    lab.markers(WORLD[:1], "trial2")
    lab.markers(WORLD * np.nan, "trial3")
    lab.markers(WRIST_OFF, "trial4")
    lab.markers(WORLD, "trial5", names=["elbow", "hand"])
    lab.markers(WORLD[:3], "trial6")
    lab.markers(np.where(np.arange(30)[:, None, None] < 25, np.nan, WORLD), "trial7")
    lab.markers(WORLD, "trial8", rate=None)
    reasons = ["damaged", "one frame", "is missing", "miss 'wrist'", "unknown name 'wrist'"]
    reasons += ["has 3 frames", "83% of it is gaps", "no rate"]
    config = lab.config({"learner": {"name": "bptt"}, "controller": {"units": 4}}, test=[2, 14])

    result = motorloop.check(config, out=lab.folder / "checked")
    found = {finding["topic"]: finding for finding in result["findings"]}
    assert not result["ok"] and found["ik"]["level"] == found["torque"]["level"] == "ok"
    with pytest.raises(MotorloopError) as refusal:
        motorloop.train(config, out=lab.folder / "run")
    for message in (found["trials"]["message"], str(refusal.value)):
        for number, reason in enumerate(reasons, 1):
            assert re.search(f"trial{number}: .*{reason}", message)
    assert len(result["bad_trials"]) == len(result["exclude"]) == 8

    result = motorloop.check(config, [line_in(str(refusal.value))], out=lab.folder / "checked")
    assert {finding["level"] for finding in result["findings"]} == {"ok"}
    assert list(result["ik"]) == [f"trial{number}" for number in range(9, 15)]


@pytest.mark.parametrize(("count", "level"), [(12, "warning"), (3, "error")])
def test_a_marker_that_is_off_blames_its_trial_and_not_the_axes(lab, count, level):
    sound_trials(lab, range(1, count))
    lab.markers(WRIST_OFF, "trial0")
    audit = lab.prepare(FORCED).audit
    assert [(f.topic, f.level) for f in audit.findings if f.level != "ok"] == [("trials", level)]
    assert list(audit.bad_trials) == ["trial0"]


@pytest.mark.long
def test_a_mistake_in_every_trial_blames_none_of_them(lab):
    for number in range(3):
        lab.markers(positions(angles(30, phase=number)) * 1000, f"trial{number}")
    audit = lab.prepare(FORCED).audit
    assert not audit.bad_trials and "data.unit: mm" in audit.findings[0].message


def test_when_no_file_can_be_used_each_reason_is_given_once(lab):
    for number in range(30):
        lab.markers(WORLD, f"trial{number}", rate=None)
    lab.markers(WORLD[:1], "trial30")
    with pytest.raises(MotorloopError, match=r"and 18 more: it states no rate.*\n.*one frame"):
        lab.prepare()


def test_the_line_keeps_what_was_excluded_and_an_excluded_file_is_not_read(lab):
    sound_trials(lab, [3, 4])
    for name in ("trial1", "trial2"):
        (lab.folder / f"{name}.npz").touch()
    with pytest.raises(MotorloopError, match=r"1 of 3 trials are bad") as refusal:
        lab.prepare(exclude=1)
    assert line_in(str(refusal.value)) == "data.exclude=[1,trial2]"


@pytest.mark.parametrize(
    ("exclude", "left"),
    [("a", ["b_1", "b_2"]), ("a_2", ["a_1", "b_1", "b_2"]), ("*_1", ["a_2", "b_2"])],
)
def test_a_file_or_one_window_of_it_can_be_excluded(lab, exclude, left):
    for name in "ab":
        lab.markers(WORLD, name)
    found = lab.conditions(crop=[[0, 0.1], [0.1, 0.2]], exclude=exclude)
    assert [condition.name for condition in found] == left


@pytest.mark.parametrize(
    ("exclude", "message"), [("trail1", "data.exclude.*'trial1'"), ("*", "no condition to train")]
)
def test_excluding_nothing_or_everything_is_refused(lab, exclude, message):
    sound_trials(lab, [1, 2])
    with pytest.raises(MotorloopError, match=message):
        lab.prepare(exclude=exclude)


ODD = ["007", "7", "1e3", "1-2", "no", "null", "a b", "a,b", "it's", "odd[1]", "odd1", "a", "a.1"]
NAMES = [*ODD, "$x", "#é", *(f"t{number}" for number in range(100, 160))]


@pytest.fixture(scope="module")
def odd_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    for name in NAMES:
        (folder / f"{name}.csv").touch()
    return str(folder)


@given(st.sets(st.sampled_from(NAMES[:15]), min_size=1), st.integers(0, 50), st.booleans())
def test_the_line_drops_exactly_the_trials_it_is_for(odd_folder, odd, numbered, with_odd):
    def select(exclude=()):
        data = MarkerData(root=odd_folder, files="*.csv", exclude=exclude)
        return Selection(data, (), lambda line: None)

    bad = set(NAMES[15 : 16 + numbered]) | (odd if with_odd else set())
    (line,) = shlex.split(as_override(select().exclusion(bad)))
    kept = select(read_overrides([line])["data.exclude"]).wanted
    assert {wanted.name for wanted in kept} == set(NAMES) - bad


def test_many_trials_give_short_findings_few_files_and_progress(lab, monkeypatch):
    monkeypatch.setattr(counting, "QUIET_SECONDS", 0)
    monkeypatch.setattr(ik, "MAX_SAVED", 2)
    sound_trials(lab, range(4))
    lab.markers(WRIST_OFF, "trial4")
    for number in range(5, 2500):
        (lab.folder / f"trial{number}.npz").touch()
    inputs = lab.prepare(FORCED)
    message = inputs.audit.findings[1].message
    assert len(message) < 600 and line_in(message) == "data.exclude=[4-2499]"
    assert "Reading the files: 2,400 of 2,500…" in lab.said

    ik.save_ik(inputs.setup, inputs.audit.motions, lab.folder / "checked")
    saved = [path.stem for path in (lab.folder / "checked" / "ik").iterdir()]
    assert len(saved) == 2 and "trial4" in saved


def test_a_line_that_would_be_too_long_is_left_to_the_json(lab, monkeypatch):
    monkeypatch.setattr(trials, "MOST_EXCLUDED", 1)
    sound_trials(lab, [1])
    for name in "ab":
        (lab.folder / f"{name}.npz").touch()
    found = lab.prepare(FORCED).audit.as_json()
    assert "data.exclude=" not in found["findings"][1]["message"]
    assert found["exclude"] == ["a", "b"]


def test_twenty_thousand_conditions_are_the_limit(lab):
    def select(windows):
        crop = [[start, start + 1] for start in range(windows)]
        return Selection(MarkerData(root=str(lab.folder), files="*.npz", crop=crop), (), print)

    sound_trials(lab, [1, 2])
    assert len(select(10_000).wanted) == 20_000
    with pytest.raises(MotorloopError, match="over 20,000 conditions"):
        select(10_001)


def test_files_named_as_catch_trials_keep_apart_from_them(lab):
    for name in ("Catch", "catch_pushed", "catch_recorded"):
        lab.markers(WORLD, name)
    task = {"wait": [0.1, 0.2], "push_chance": 0.5, "episode_seconds": 2}
    played = lab.prepare({"task": task}, test="catch").setup.trials
    assert [(trial.name, trial.split) for trial in played] == [
        ("catch_pushed_recorded", "train"),
        ("catch_recorded", "train"),
        ("Catch_recorded_recorded", "test"),
        ("catch", "train"),
        ("catch_pushed", "test"),
    ]


def test_without_catch_trials_such_a_file_keeps_its_name(lab):
    lab.markers(WORLD, "catch")
    selection = Selection(MarkerData(root=str(lab.folder), files="*.npz"), (), print)
    assert [wanted.name for wanted in selection.wanted] == ["catch"]


def test_trials_with_bad_signals_are_listed_together_too(lab):
    sound_trials(lab, range(1, 5))
    time = np.arange(30) / RATE
    lab.table("emg1.csv", time, {"biceps": time})
    lab.table("emg2.csv", time + 50, {"biceps": time})
    lab.table("emg3.csv", time, {"triceps": time})
    lab.table("emg4.csv", time, {"biceps": 2 * time})
    with pytest.raises(
        MotorloopError, match=r"(?s)trial2: .*clocks.*trial3: .*'biceps'"
    ) as refusal:
        lab.prepare(emg="emg*.csv")
    exclude = read_overrides([line_in(str(refusal.value))])["data.exclude"]
    kept = lab.conditions(emg="emg*.csv", exclude=exclude)
    assert {c.name: c.emg.values.max() for c in kept} == pytest.approx({"trial1": 0.5, "trial4": 1})


def test_a_clock_in_milliseconds_and_a_name_that_the_first_file_lacks_are_named(lab):
    lab.markers(WORLD[:, :1], "trial1", names=["elbow"])
    sound_trials(lab, (2, 3))
    lab.markers(WORLD, "trial4", rate=RATE / 1000)
    lab.prepare()
    said = "\n".join(lab.said)
    assert re.search(r"trial4: its rate is .*milliseconds", said)
    assert re.search(r"trial2.*wrist cannot be used, as trial1.npz has no such name", said)
