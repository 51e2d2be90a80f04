import pickle

import pytest

from motorloop.cli import main


@pytest.mark.long
def test_a_checkout_trains_and_exports_through_the_commands(make_checkout, tmp_path, capsys):
    run, small = str(tmp_path / "run"), ["train.max_steps=60", "learner.warmup_steps=40"]
    assert main(["train", str(make_checkout()), *small, "--out", run]) == 0
    assert capsys.readouterr().out.count("preset=fast") == 1
    assert main(["export", run, "--musim", str(tmp_path)]) == 0
    exported = pickle.loads((tmp_path / "test_data.pkl").read_bytes())
    assert [units.shape[1] for units in exported["rnn_activity"].values()] == [6, 6, 6]
