import json
import re
import shutil

import pytest

import motorloop
from motorloop.cli import main
from motorloop.reports.comparison import _column, named_runs
from motorloop.reports.differences import unlike_inputs
from motorloop.runs.opening import OpenedRun
from tests.conftest import REPOSITORY

STORED = REPOSITORY / "tests" / "formats" / "2"


def rows_of(page):
    rows = re.findall("<tr>(.*?)</tr>", page.read_text(encoding="utf-8"))
    return [re.findall("<t[dh][^>]*>(.*?)</t[dh]>", row) for row in rows]


def test_two_runs_side_by_side(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [shutil.copytree(STORED / "sac", tmp_path / "_a"), tmp_path / "$^ & b$"]
    shutil.copytree(STORED / "bptt", runs[1])
    scores = {"controller": {"all": 0.75}, "untrained": {"all": 0.5}}
    analysis = {"verdict": ["It beats <none>."], "similarity": scores}
    (runs[1] / "analysis.json").write_text(json.dumps(analysis))
    assert main(["report", *map(str, runs)]) == 0

    rows, odd = rows_of(page := tmp_path / "comparison.html"), "$^ &amp; b$"
    assert ["Key", "_a", odd] in rows and ["learner.name", "sac", "bptt"] in rows
    assert not any(row[0] == "model.path" for row in rows)
    metrics = [json.loads((run / "eval/metrics.json").read_text()) for run in runs]
    errors = [f"{own['conditions']['cycle_3hz']['rmse_mm']:.3f}" for own in metrics]
    assert ["cycle_3hz", "train", *errors] in rows
    assert any(row[0] == "Ripple" and len(row) == 3 for row in rows)
    assert [odd, "controller", "0.750"] in rows and [odd, "untrained", "0.500"] in rows
    text = page.read_text(encoding="utf-8")
    assert "It beats &lt;none&gt;." in text and text.count("It has no analysis") == 1
    assert "trained on different" not in text
    assert not (runs[0] / "analysis.json").exists()


def test_different_tasks_data_and_models_are_each_warned_of(tmp_path):
    edited = shutil.copytree(STORED / "sac", tmp_path / "edited")
    with (edited / "inputs/model/model.xml").open("r+") as file:
        text = file.read().replace("<worldbody>", '<worldbody><site name="more"/>')
        file.seek(0)
        file.write(text)

    def warned(other):
        runs = {"a": OpenedRun(STORED / "sac"), "b": OpenedRun(other)}
        return [
            re.search(r"different (\w+).*\(a\) against \(b\)", w)[1] for w in unlike_inputs(runs)
        ]

    assert warned(STORED / "bptt") == []
    assert warned(edited) == ["models"]
    assert "data" in warned(STORED / "paradigm")
    assert "tasks" in warned(STORED / "curiosity")


def test_many_conditions_become_quartiles_and_keep_their_failures():
    conditions = {f"c{x}": {"split": "train", "rmse_mm": x} for x in [*range(41), None]}
    column = {name: value for (name, _), value in _column(conditions, "rmse_mm", True).items()}
    assert (column["conditions"], column["without a score"], column["median"]) == (42, 1, 20)


def test_runs_of_one_name_are_told_apart_and_bad_requests_refused(tmp_path):
    same = [STORED / "sac", STORED.parent / "1" / "sac"]
    assert [name.replace("\\", "/") for name in named_runs(same)] == ["2/sac", "1/sac"]
    for folders, out, message in [
        ([same[0], same[0]], None, "given twice"),
        ([same[0], tmp_path], None, "not a run folder"),
        (same * 6, None, "up to 10"),
        (same, tmp_path / "config.yaml", r"an \.html file"),
    ]:
        with pytest.raises(motorloop.MotorloopError, match=message):
            motorloop.report(*folders, out=out)
