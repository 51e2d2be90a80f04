"""A synthetic session in the layout of the Neural Latents Benchmark's NWB files."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import motorloop
from motorloop import MotorloopError
from motorloop.api.configs import audited
from motorloop.cli.commands import main
from tests.motorloop.data.sessions.maze import Maze

pynwb = pytest.importorskip("pynwb")

SESSION = Maze(trials=48, units=8, mazes=4, seed=100, hertz=200)
FAILED, UNTIMED, BUMPED = [0, 1, 2], [3, 4], SESSION.maze == 0
GOOD = np.arange(5, 48)
WINDOW = np.linspace(-0.6, 0.5, 111)


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    rows = np.arange(48)
    path = SESSION.write(
        tmp_path_factory.mktemp("maze") / "synthetic.nwb",
        lost_electrodes=True,
        success=~np.isin(rows, FAILED),
        move_onset_time=np.where(np.isin(rows, UNTIMED), np.nan, SESSION.onset),
        bump_time=np.where(BUMPED, SESSION.cue + 0.1, np.nan),
        bump_dir=np.where(BUMPED, 90.0, np.nan),
        never=np.full(48, np.nan),
        rare=np.where(np.isin(rows, UNTIMED), "lost", "usual").tolist(),
    )
    return {
        "files": str(path),
        "marker": "hand_pos",
        "where": {"success": True},
        "group_by": ["trial_type"],
        "align": "move_onset_time",
        "window": [-0.6, 0.5],
        "events": {"cue": "target_on_time", "go": "go_cue_time"},
    }


def test_means_are_those_of_the_files_spikes_and_path(read, keys):
    saved = read(**keys, neurons={"where": {"location": "m1"}})
    groups = [GOOD[SESSION.maze[GOOD] == maze] for maze in range(4)]
    assert saved["labels"].tolist() == ["1", "2", "3", "4"]
    assert saved["count"].tolist() == list(map(len, groups))
    assert_allclose(saved["time"], WINDOW, atol=1e-9)
    with pynwb.NWBHDF5IO(keys["files"]) as io:
        train = io.read().units["spike_times"][4]
    offsets = []
    for index, rows in enumerate(groups):
        at = SESSION.onset[rows, None] + WINDOW
        rates = norm.pdf(at[..., None], train, 0.02).sum(-1).mean(0)
        assert_allclose(saved["neurons"][index, :, 0], rates, atol=1e-3)
        hand = SESSION.hand_mm(rows[:, None], at).mean(0) / 1000
        offsets.append(saved["marker"][index, :, 0] - np.pad(hand, ((0, 0), (0, 1))))
        for event, times in {"cue": SESSION.cue, "go": SESSION.go}.items():
            expected = np.mean(times[rows] - SESSION.onset[rows]) + 0.6
            assert read.conditions[index].events[event] == pytest.approx(expected)
    assert np.ptp(offsets, axis=(0, 1)).max() < 2e-5
    assert_allclose(saved["marker"][:, 0, 0], [[0, 0.25, 0]] * 4, atol=0.01)
    assert saved["areas"].tolist() == ["M1"] * 4 and read.conditions[0].onset == pytest.approx(0.6)
    for words in ("keeps 45 of the 48", "2 of 45 trials", "known fault", "model's workspace"):
        assert words in read.said


def test_single_trials_with_detected_onsets_goals_and_bumps(read, keys):
    given = {"group_by": [], "align": "movement_onset", "test": ["40-47"]}
    given |= {"events": keys["events"] | {"bump": "bump_time"}, "neurons": None}
    given |= {"goal": {"column": "target_pos", "unit": "mm"}}
    read(**keys | given, bump={"direction": "bump_dir", "size": 2}, axes=["-y", "x", None])
    assert [c.split for c in read.conditions] == ["train"] * 37 + ["test"] * 8
    for row, condition in enumerate(read.conditions, 3):
        late = SESSION.go[row] + 0.6 - condition.events["go"] - SESSION.onset[row]
        # A minimum-jerk reach has 5% of its peak speed after 6% of its time.
        assert condition.name == f"trial{row}" and late == pytest.approx(0.024, abs=0.006)
        assert_allclose(condition.goal, condition.markers.values[-1], atol=1e-3)
        assert ("bump" in condition.events) == (condition.bump is not None) == BUMPED[row]
        assert not BUMPED[row] or np.allclose(condition.bump, [-2, 0, 0])
    assert f"'bump_time' is missing in {45 - BUMPED[3:].sum()} of 45" in read.said


def test_directions_are_found_and_losses_are_counted(read, keys):
    saved = read(**keys | {"group_by": ["direction"], "window": [-0.2, 1.25], "directions": 4})
    whole = GOOD[SESSION.onset[GOOD] + 1.25 < SESSION.stop[GOOD] - 0.004]
    assert saved["labels"].tolist() == ["deg0", "deg90", "deg180", "deg270"]
    assert saved["count"].tolist() == np.bincount(SESSION.maze[whole]).tolist()
    assert "of 43 trials are left out, as data.window=[-0.2, 1.25]" in read.said
    read(**keys | {"group_by": "rare"})
    assert "1 of 2 groups have no trial left: lost (of 2)" in read.said


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"group_by": "trial_typ"}, r"data.group_by: .*Did you mean 'trial_type'.* 48 rows"),
        ({"where": {"split": "test"}}, r"none of the 48 trials has split: test.* train \(36\)"),
        ({"neurons": {"where": {"location": "S1"}}}, r"none of the 8 units .* PMd \(4\), M1 \(4\)"),
        ({"align": "never"}, "none of the 45 trials can be used: they have no never"),
        ({"events": {"go": "never"}}, "'never' is missing in all of the 43 trials"),
        ({"events": {"go": "split"}}, "not a finite number in 48 of 48 rows.*'val'"),
        ({"window": [-900, -899]}, "none of the 43 trials .* outside the recording"),
        ({"marker": "hand_po"}, "data.marker: .*'hand_po'.* behavior/hand_pos"),
        ({"goal": "target_pos"}, "Give data.goal.unit"),
    ],
)
def test_mistakes_are_named_with_counts(read, keys, change, words):
    with pytest.raises(MotorloopError, match=words):
        read(**keys | change)


def test_the_trials_are_saved_though_no_pose_follows_them(read, keys):
    config = read.config(**keys | {"window": [0, 0.01], "group_by": "rare"}, origin=[0, 0.9, 0])
    with pytest.raises(MotorloopError, match="from any pose"):
        audited(config, print, out=read.folder)
    assert np.load(read.folder / "trials.npz")["neurons"].shape == (1, 2, 8)


def test_inspect_lists_the_tables(keys, capsys):
    assert main(["inspect", keys["files"], "--json"]) == 0
    tables = json.loads(capsys.readouterr().out)["tables"]
    trials = tables["trials"]["columns"]
    assert (tables["trials"]["rows"], trials["success"]) == (48, "true (45), false (3)")
    assert (
        trials["target_pos"] == "arrays of 1–3 × 2" and "missing in 2" in trials["move_onset_time"]
    )
    assert tables["units"]["columns"]["location"] == "PMd (4), M1 (4)"
    assert main(["inspect", keys["files"]]) == 0
    assert "go_cue_time" in capsys.readouterr().out


@pytest.mark.long
def test_a_session_is_trained_on_and_then_stands_alone(keys, tmp_path):
    from scipy.io import loadmat

    copy = shutil.copyfile(keys["files"], tmp_path / "session.nwb")
    data = keys | {"source": "trials", "files": str(copy)}
    rest = {"learner.name": "bptt", "controller.units": 32, "train.max_steps": 1_200_000}
    run = motorloop.train({"data": data} | rest, out=tmp_path / "run")
    copy.unlink()
    result = motorloop.analyze(run)
    for name, row in result["conditions"].items():
        target = np.load(run / "eval" / f"{name}.npz")["target"][:, 0, :2]
        assert row["rmse_mm"] < 1000 * np.sqrt(np.mean((target - target[0]) ** 2)) / 3
    assert list(result["breakdown"]) == ["all", "PMd", "M1"]
    assert list(result["breakdown"]["M1"]) == ["whole", "delay", "reaction", "movement"]
    assert 0.5 < result["breakdown"]["all"]["whole"]["ceiling"] < 1
    page = motorloop.report(run).read_text(encoding="utf-8")
    assert "<td>PMd, delay</td>" in page and "Spindles against kinematics" in page
    motorloop.check(run / "config.yaml", out=tmp_path)
    assert np.load(tmp_path / "trials.npz")["count"].sum() == 43

    motorloop.export(run, musim=tmp_path / "musim")
    rollout = np.load(run / "eval" / "1.npz")
    exported = np.load(tmp_path / "musim" / "test_data.pkl", allow_pickle=True)
    targets = exported["kinematics_mtargets"][0].swapaxes(0, 1)
    assert_allclose(
        targets[:: len(targets) // len(rollout["target"])], rollout["target"], atol=1e-6
    )
    held = loadmat(tmp_path / "musim" / "n_fixedsteps_jpca.mat")["n_fsteps"].ravel()[0]
    cycle = loadmat(tmp_path / "musim" / "condition_tpoints_jpca.mat")["cond_tpoints"].ravel()[0]
    assert held + cycle == pytest.approx(len(targets), abs=10)
