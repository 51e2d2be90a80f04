"""The tutorials run as they are written, and say what they find."""

import json
import re
import shutil

import numpy as np
import pytest

from motorloop.builders.body import resolve
from motorloop.config.loading import Request
from tests.conftest import REPOSITORY
from tests.docs.following import blocks, follow

DOCS = REPOSITORY / "docs"
WALK = DOCS / "tutorials" / "walk.md"
SELF_CONTAINED = sorted({*DOCS.glob("tutorials/*.md")} - {WALK})
BRIEF = ["train.max_steps=20480"]
FEW_TRIALS = [f"paradigm.blocks.{name}.repeat=4" for name in ("field", "washout", "relearning")]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def missing_figures(page, folder):
    named = re.findall(r"`(\S+\.(?:png|html))`", page.read_text(encoding="utf-8"))
    assert named
    return [name for name in named if not (folder / name).exists()]


@pytest.mark.long
@pytest.mark.parametrize("page", SELF_CONTAINED, ids=lambda page: page.stem)
def test_a_tutorial_trains_and_draws_its_figures(page, tmp_path):
    follow(page, BRIEF + FEW_TRIALS * (page.stem == "adaptation"))
    (log,) = tmp_path.glob("runs/*/metrics.jsonl")
    rows = map(json.loads, log.read_text().splitlines())
    first, *_, last = (row["rmse_mm"] for row in rows if "rmse_mm" in row)
    assert last < first
    assert not missing_figures(page, tmp_path)


@pytest.mark.long
def test_the_walk_uses_its_muscles_as_the_page_says(data_root, tmp_path, capsys):
    pytest.importorskip("opensim", reason="needs the opensim extra")
    (folder := tmp_path / "gait").mkdir()
    table = re.findall(r"(?m)^\|.*", WALK.read_text(encoding="utf-8"))
    for name in re.findall(r"`(\S+)`", "".join(table)):
        shutil.copyfile(data_root / "opensim" / "gait2354" / name, folder / name)
    follow(WALK)  # its own budget is already small
    assert not missing_figures(WALK, tmp_path)
    printed = " ".join(capsys.readouterr().out.split())
    for words in (*blocks(WALK, "text")[0].splitlines(), "half diverged", "Saved 8 files"):
        assert " ".join(words.split()) in printed

    scores = json.loads((tmp_path / "runs/walk/eval/metrics.json").read_text())
    assert scores["conditions"]["subject01_walk1"]["distance_mm"] < 14
    assert not scores["card"]["warnings"]

    def peaks(where):
        """The time and height of each muscle's, in the stride that the page draws."""
        rollout = np.load(f"runs/walk/{where}/subject01_walk1.npz")
        stride = (rollout["time"] >= 0.63) & (rollout["time"] < 1.86)
        time, activation = rollout["time"][stride], rollout["activation"][stride]
        return (
            dict(zip(rollout["muscle_names"], values, strict=True))
            for values in (time[activation.argmax(0)], activation.max(0))
        )

    (when, usual), (_, weak) = peaks("eval"), peaks("experiments/a_fifth")
    assert when["vas_int_r"] < 1 < when["med_gas_r"] < when["psoas_r"] < 1.41
    assert not 0.8 < when["tib_ant_r"] < 1.41
    assert usual["soleus_r"] < 0.5 < weak["soleus_r"]
    assert usual["med_gas_r"] < 0.95 < weak["med_gas_r"]


@pytest.mark.long
def test_arm26_agrees_with_opensim(data_root, tmp_path, capsys):
    page, folder = DOCS / "tutorial.md", tmp_path / "arm26"
    shutil.copytree(data_root / "arm26", folder, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    follow(page, ["train.max_steps=200000"])
    printed = " ".join(capsys.readouterr().out.split())
    for words in ("r_radius_styloid", "'BIClong': ", *blocks(page, "text")):
        assert words.strip() in printed

    fit = np.load("checks/elbow/ik/arm26_elbow_flex.npz")
    rows = (folder / "arm26_InverseKinematics.mot").read_text().partition("endheader")[2]
    opensim = np.genfromtxt(rows.strip().splitlines(), names=True)
    assert fit["residual"].mean() < 0.001
    for joint in ("r_shoulder_elev", "r_elbow_flex"):
        ours = np.degrees(fit["qpos"][:, fit["joint_names"].tolist().index(joint)])
        assert np.sqrt(np.mean((ours - opensim[joint]) ** 2)) < 1

    scores = json.loads((tmp_path / "runs/elbow/eval/metrics.json").read_text())["conditions"]
    assert scores["arm26_elbow_flex"]["distance_mm"] < 6
    assert "arm26_elbow_flex" in (tmp_path / "runs/elbow/report.html").read_text(encoding="utf-8")

    written = Request.read(folder / "elbow.yaml", {"data.axes": ["x", "-z", "y"]})
    shipped = Request.read("arm26_flexion", {"data.root": str(folder)})
    assert resolve(written, False) == resolve(shipped, False)


def test_a_command_that_fails_fails_its_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nmotorloop inspect gone.trc  # this stops\n```\n")
    follow(page)
    page.write_text("```sh\nmotorloop inspect gone.trc\n```\n")
    with pytest.raises(AssertionError, match=r"gone\.trc"):
        follow(page)
