"""Small synthetic files, through the command line, against the values in cases.json."""

import json
from pathlib import Path

import pytest

from motorloop.cli import main

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=case["kind"]) for case in CASES],
)
def test_case(case, monkeypatch, capsys):
    monkeypatch.chdir(FOLDER)
    status, expected = main(case["args"]), case["expect"]
    printed = capsys.readouterr()
    if "refused" in expected:
        assert status == 2 and expected["refused"] in printed.err
        return
    assert not status, printed.err
    found = json.loads(printed.out)
    for key in {"names", "frames", "missing"} & set(expected):
        assert found[key] == expected[key]
    assert found["rate"] == (expected["rate"] and pytest.approx(expected["rate"], rel=1e-6))
    for name, mean in expected.get("mean", {}).items():
        assert found["mean"][name] == pytest.approx(mean, rel=1e-5, abs=1e-7)
