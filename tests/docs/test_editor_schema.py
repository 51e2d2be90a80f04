"""The JSON Schema agrees with the loader on what users write."""

import jsonschema
import pytest
import yaml

from mjx_envs.core.errors import MotorloopError
from motorloop.config.loading import Request
from tests.conftest import REPOSITORY
from tests.docs.editor import VALIDATOR, complaints

FILES = ("configs/*.yaml", "examples/*.yaml", "tests/formats/2/*/config.yaml")
MARKERS = "data: {source: markers, files: a.trc, %s}"
SESSION = "data: {source: trials, files: a.nwb, marker: hand, %s}"


def load(text):
    return Request.read(yaml.safe_load(text), {})


def test_it_is_a_schema():
    jsonschema.Draft7Validator.check_schema(VALIDATOR.schema)


@pytest.mark.parametrize("pattern", FILES)
def test_it_accepts_every_config_of_ours(pattern):
    found = {
        path: complaints(path.read_text(encoding="utf-8")) for path in REPOSITORY.glob(pattern)
    }
    assert len(found) > 3
    assert not {path: own for path, own in found.items() if own}


@pytest.mark.parametrize(
    "text",
    [
        "{preset: fast, learner: {window: 32}}",
        "{preset: null, task: null, model: {lock: elbow}}",
        "{learner.name: td3, learner: {target_noise: 0.1}, task.vary.load: 1}",
        "{task: {vary.time: [0.9, 1.1]}, accelerator: {train.num_envs: 64}}",
        "{accelerator.learner.batch: 64, train: {max_steps: 300_000}}",
        "task: {senses: [position, {name: velocity, of: [hand], delay: 0.02}]}",
        MARKERS % "crop: [0, 1], markers: [a, {marker: b, at: c}], emg: e.csv, test: 3, fit: axes",
        MARKERS % "neurons: [a.nwb, b.nwb], emg.rate: 100, unit: 0.001, axes: [x, none, -y]",
        SESSION % "neurons: spikes, where.success: true, goal: target, emg: null",
        SESSION % "neurons.where.area: M1, events: {go: go_time}",
        "{task: {loop: false}, paradigm.training.a: 1,"
        " paradigm: {trials: {a: {push: {force: 1, at: go}}, b: null}}}",
    ],
)
def test_it_accepts_the_shorthands_that_the_loader_does(text):
    load(text)
    assert not complaints(text)


@pytest.mark.parametrize(
    "text",
    [
        "controller: {name: mine, tau: 3}",
        "{learner.name: mine, learner.population: 8, learner: {spread: 1}}",
        "task: {name: mine, gravity: 1}",
        "task: {senses: [mine, {name: mine, gain: 2}], rewards: [{name: mine, weight: 2}]}",
        "penalties: {terms: [smooth, {name: change, arguments: {order: 2}}]}",
    ],
)
def test_it_lets_a_plugins_parts_have_any_keys(text):
    assert not complaints(text)


@pytest.mark.parametrize(
    "text",
    [
        "trian: {max_steps: 1000}",
        "train: {max_step: 1000}",
        "train.max_step: 1000",
        "train: {max_steps: many}",
        "preset: physiologicl",
        "task: {vary: {tiem: [1, 2]}}",
        "task: {vary.tiem: [1, 2]}",
        "task: {random_start: 2}",
        "task: {name: maze, hold: 1}",
        "task: {senses: [{name: position, off: [hand]}]}",
        "learner: {name: bptt, discount: 0.9}",
        "{learner.name: bptt, learner.discount: 0.9}",
        "{preset: fast, learner: {discount: 0.9}}",
        "{learner: {name: bptt}, accelerator: {learner: {batch: 8}}}",
        "controller: {name: areas, areas: [{name: a, unit: 3}]}",
        "data: {source: marker}",
        MARKERS % "emg: {file: e.csv}",
        MARKERS % "markers: [{marker: a, on_body: b}]",
        "paradigm: {trials: {a: {push: {forse: 1, at: go}}}}",
    ],
)
def test_it_flags_what_the_loader_refuses(text):
    with pytest.raises(MotorloopError):
        load(text)
    assert complaints(text)
