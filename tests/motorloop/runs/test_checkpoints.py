import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from mjx_envs.core.errors import MotorloopError
from motorloop.runs.checkpoints import Slot
from tests.motorloop.tiny import REPOSITORY

SIZE = 4_000_000
WRITER = f"""
import sys, numpy as np, pathlib
from motorloop.runs.checkpoints import Slot
slot = Slot(pathlib.Path(sys.argv[1]))
def save(step):
    slot.save(step, {{"values": np.random.default_rng(step).random({SIZE})}})
save(1)
"""


def assert_whole(slot):
    found = slot.restore({"values": np.zeros(SIZE)})["values"]
    np.testing.assert_array_equal(found, np.random.default_rng(slot.step).random(SIZE))


def test_a_kill_during_a_save_leaves_a_whole_checkpoint(tmp_path):
    script = WRITER + "for step in range(2, 200): save(step)"
    writer, slot = (
        subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=REPOSITORY),
        Slot(tmp_path),
    )
    while writer.poll() is None and not (slot.step and list(tmp_path.glob("*tmp*"))):
        time.sleep(0.001)
    writer.kill()
    assert writer.wait() != 0
    assert_whole(slot)
    slot.save(500, {"values": np.ones(1)})
    assert [entry.name for entry in tmp_path.iterdir()] == ["500"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_is_reported_and_leaves_the_last_checkpoint(tmp_path):
    script = (
        WRITER
        + "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)); save(2)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, cwd=REPOSITORY
    )
    assert "is the disk full? The one from step 1 is intact" in done.stderr
    assert [entry.name for entry in tmp_path.iterdir()] == ["1"]
    assert_whole(Slot(tmp_path))


def test_a_checkpoint_that_does_not_fit_or_is_damaged_is_refused(tmp_path):
    slot = Slot(tmp_path)
    slot.save(3, {"weights": np.ones((2, 2)), "unused": np.ones((2, 0))})
    assert slot.restore({"unused": np.ones((2, 0))})["unused"].shape == (2, 0)
    with pytest.raises(MotorloopError, match=r"weights of shape \(3,\) it holds shape \(2, 2\)"):
        slot.restore({"weights": np.ones(3)})
    for folder in (tmp_path / "3").glob("*/"):
        shutil.rmtree(folder)
    with pytest.raises(MotorloopError, match="is damaged"):
        slot.restore({"weights": np.ones((2, 2))})
