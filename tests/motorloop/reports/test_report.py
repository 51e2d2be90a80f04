import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser

import jax
import numpy as np
import pytest

import motorloop
from motorloop.cli import main
from motorloop.reports.markup import player
from motorloop.reports.viewer import Follower
from motorloop.runs.checkpoints import Checkpoints
from tests.conftest import REPOSITORY

ODD_NAME = "</script><img src=x onerror=alert(1)> $\\frac & $"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def test_the_page_needs_nothing_else_and_draws_the_arm_where_it_was(saved_run):
    assert main(["report", str(saved_run)]) == 0
    text = (saved_run / "report.html").read_text(encoding="utf-8")
    links = [a[key] for _, a in Page(text).tags for key in ("src", "href") if key in a]
    assert all(link.startswith(("data:image/png", "#")) for link in links)
    assert sum(link.startswith("data") for link in links) >= 5
    motion = json.loads(re.search(r'application/json">(.*?)</script>', text)[1])
    trial, rollout = motion["trials"][0], np.load(saved_run / "eval/cycle_2hz.npz")
    drawn = np.array([frame["targets"][0] for frame in trial["frames"]])
    real = rollout["target"][rollout["scored"], 0]
    assert np.corrcoef((drawn - drawn.mean(0)).ravel(), (real - real.mean(0)).ravel())[0, 1] > 0.999
    upper_arm, forearm, _ = (
        np.diff(np.reshape(b, (2, 3)), axis=0) for b in trial["frames"][9]["bones"]
    )
    assert np.linalg.norm(upper_arm) / np.linalg.norm(forearm) == pytest.approx(144 / 154, abs=0.01)


def test_names_stay_text(saved_run):
    path = saved_run / "eval/cycle_3hz.npz"
    np.savez(path, **dict(np.load(path)) | {"muscle_names": [ODD_NAME] * 6})
    with (saved_run / "config.yaml").open("a") as config:
        config.write(f"# {ODD_NAME}\n")
    page = Page(motorloop.report(saved_run).read_text(encoding="utf-8"))
    assert any(ODD_NAME in text for text in page.texts)
    embedded = Page(player({"name": ODD_NAME}))
    assert json.loads(embedded.texts[0]) == {"name": ODD_NAME}
    assert not any("onerror" in attributes for _, attributes in page.tags + embedded.tags)


def python_without_a_screen(*arguments, **settings):
    command = [sys.executable, *arguments]
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL")
    env = {name: value for name, value in os.environ.items() if name not in unset} | settings
    return subprocess.run(command, env=env, cwd=REPOSITORY, capture_output=True, text=True)


def evaluate(run, option, **settings):
    return python_without_a_screen("-m", "motorloop", "evaluate", run, option, **settings)


def has_opengl():
    """Asks MuJoCo alone, so that a fault of our own cannot pass for its absence."""
    code = "import mujoco; mujoco.Renderer(mujoco.MjModel.from_xml_string('<mujoco/>')).close()"
    binding = {"MUJOCO_GL": "egl"} if sys.platform == "linux" else {}
    return python_without_a_screen("-c", code, **binding).returncode == 0


@pytest.mark.long
def test_without_opengl_it_says_what_to_install(saved_run):
    options = ["--video", "--view"] if sys.platform == "linux" else ["--video"]
    for option in options:
        done = evaluate(saved_run, option, MUJOCO_GL="disable")
        assert done.returncode == 2 and "apt install" in done.stderr
        assert "Traceback" not in done.stderr


@pytest.mark.long
def test_a_video_shows_the_target_in_motion(saved_run):
    from imageio_ffmpeg import read_frames

    if not has_opengl():
        pytest.skip("no OpenGL")
    done = evaluate(saved_run, "--video")
    assert done.returncode == 0, done.stderr
    _, *frames = read_frames(str(saved_run / "eval/video.mp4"))
    assert len(frames) == pytest.approx(25 * (1 / 2 + 1 / 3 + 1 / 2.5), abs=3)
    pixels = np.frombuffer(b"".join(frames), "B").reshape(-1, 480, 640, 3).astype(int)
    red, green, blue = np.moveaxis(pixels, -1, 0)
    is_target = (red > blue + 80) & (green > blue + 60)
    across = [np.nonzero(mask)[1].mean() for mask in is_target[:12]]
    assert np.ptp(across) > 30


def test_the_viewer_moves_on_to_each_new_best_checkpoint(saved_run):
    follower = Follower(saved_run, print)
    trials = iter(follower)
    assert next(trials).arrays["hidden"].any()
    silent = jax.tree.map(np.zeros_like, follower.params)
    Checkpoints(saved_run / "checkpoints").save_best(640, silent, 1.0)
    assert not next(trials).arrays["hidden"].any()
