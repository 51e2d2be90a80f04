"""Whatever befalls a run's files, a resume goes on exactly or refuses and touches nothing."""

import random
import shutil
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import pytest

import motorloop
from motorloop.runs.folder import RunFolder
from motorloop.runs.log import read_log
from motorloop.runs.rollouts import read_metrics
from tests.motorloop.tiny import TINY_SAC, start
from tests.motorloop.wanderer import NUDGE, contents, state_of, train

WRITES = ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir")


def as_kills_leave_it(config, folder, chance, draw):
    """Trains once, and copies the folder just before some of the operations on its files."""
    run, copies, idle = folder / "run", [], threading.Lock()

    def copy(event, arguments):
        if event in WRITES and str(run) in str(arguments[0]) and idle.acquire(blocking=False):
            if run.exists() and draw.random() < chance:
                copies.append(folder / f"killed-{len(copies)}")
                with suppress(shutil.Error):  # Orbax's threads go on meanwhile
                    shutil.copytree(run, copies[-1])
            idle.release()

    sys.addaudithook(copy)
    try:
        train(config, out=run)
    finally:
        idle.acquire()  # a hook cannot be removed
    return copies


def damage(run, draw):
    """A part is drawn first, so that the many files of a checkpoint do not get all the blows."""
    if not (parts := sorted([*run.iterdir(), *run.glob("checkpoints/*")])):
        return None
    part = draw.choice(parts)
    path = draw.choice([part, *sorted(part.rglob("*"))])
    if path.is_dir():
        shutil.rmtree(path)
    elif draw.random() < 0.4:
        path.unlink()
    else:
        kept = path.read_bytes()[: draw.randint(0, path.stat().st_size)]
        path.write_bytes(kept + b"\n" * (path.suffix == ".jsonl"))
    return path.relative_to(run)


def rows(run):
    return [row | {"seconds": None} for row in read_log(RunFolder(run))]


def outcome(run, whole, config, blows, overrides=()):
    before, logged = contents(run), rows(run)
    try:
        train(config, *overrides, out=run, resume=True)
    except motorloop.MotorloopError:
        assert blows, "a kill alone must never stop a resume"
        assert contents(run) == before, blows
        return "refused"
    assert state_of(run) == state_of(whole), blows
    assert read_metrics(run / "eval") == read_metrics(whole / "eval"), blows
    if any(blow and blow.name == "metrics.jsonl" for blow in blows):
        assert rows(run)[: len(logged)] == logged
        assert rows(run) == [row for row in rows(whole) if row in rows(run)]
    else:
        assert rows(run) == rows(whole), blows
    return "continued"


@pytest.mark.parametrize(
    ("seed", "count"), [(0, 8), *(pytest.param(n, 60, marks=pytest.mark.long) for n in (1, 2, 3))]
)
def test_after_kills_cuts_and_deletions(seed, count, whole, tmp_path):
    draw, outcomes = random.Random(seed), Counter()
    killed = as_kills_leave_it(NUDGE, tmp_path, count / 100, draw)
    for index in range(count):
        run = shutil.copytree(draw.choice([*killed, whole]), tmp_path / f"case-{index}")
        blows = [damage(run, draw) for _ in range(index % 4)]
        # With no config, the run's own files are all that it has to go by.
        config = None if index % 2 and (run / "run.json").exists() else NUDGE
        outcomes[outcome(run, whole, config, blows)] += 1
    assert outcomes["refused"] and outcomes["continued"]


@pytest.mark.long
def test_after_real_kills_of_a_real_learner(tmp_path):
    draw, settings = random.Random(0), [*TINY_SAC, "train.max_steps=3200"]
    whole, run = train(None, *settings, out=tmp_path / "whole"), tmp_path / "run"
    for step in sorted(draw.sample(range(160, 2600, 160), 3)):
        process = start(*settings, "--out", run, "--resume")
        while process.poll() is None and not any(row["step"] >= step for row in rows(run)):
            time.sleep(0.005)
        time.sleep(draw.uniform(0, 0.1))
        process.kill()
        process.communicate()
    for index in range(8):
        copy = shutil.copytree(run, tmp_path / f"case-{index}")
        blows = [damage(copy, draw) for _ in range(index % 4)]
        outcome(copy, whole, None, blows, settings)
