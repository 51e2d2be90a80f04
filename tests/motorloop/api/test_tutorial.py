"""The tutorial's commands run as written, and agree with OpenSim."""

import json
import re
import shlex
import shutil

import numpy as np
import pytest

from motorloop.builders.body import resolve
from motorloop.cli import main
from motorloop.config.loading import Request
from tests.motorloop.tiny import REPOSITORY

PAGE = (REPOSITORY / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(f"```{language}\n(.*?)\n```", PAGE, re.DOTALL)


@pytest.mark.long
def test_the_tutorial(data_root, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "arm26"
    shutil.copytree(data_root / "arm26", folder, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    (folder / "elbow.yaml").write_text(*blocks("yaml"))
    inspect, unrotated, rotated, train, report = (shlex.split(line)[1:] for line in blocks("sh"))

    main(inspect)
    assert "r_radius_styloid" in capsys.readouterr().out
    assert main(unrotated) == 2
    assert blocks("text")[0] in " ".join(capsys.readouterr().out.split())

    assert main(rotated) == 0
    fit = np.load("checks/elbow/ik/arm26_elbow_flex.npz")
    rows = (folder / "arm26_InverseKinematics.mot").read_text().partition("endheader")[2]
    opensim = np.genfromtxt(rows.strip().splitlines(), names=True)
    assert fit["residual"].mean() < 0.001
    for joint in ("r_shoulder_elev", "r_elbow_flex"):
        ours = np.degrees(fit["qpos"][:, fit["joint_names"].tolist().index(joint)])
        assert np.sqrt(np.mean((ours - opensim[joint]) ** 2)) < 1

    main([*train, "train.max_steps=200000"])
    scores = json.loads((tmp_path / "runs/elbow/eval/metrics.json").read_text())["conditions"]
    assert scores["arm26_elbow_flex"]["distance_mm"] < 6
    main(report)
    assert "arm26_elbow_flex" in (tmp_path / "runs/elbow/report.html").read_text(encoding="utf-8")
    capsys.readouterr()
    exec(*blocks("python"), {})
    assert "BIClong" in capsys.readouterr().out

    written = Request.read(folder / "elbow.yaml", {"data.axes": ["x", "-z", "y"]})
    shipped = Request.read("arm26_flexion", {"data.root": str(folder)})
    assert resolve(written, False) == resolve(shipped, False)
