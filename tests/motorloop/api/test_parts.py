"""A user's own networks, terms, senses and learners, through the public names alone."""

import json
import shutil
import subprocess
import sys
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import motorloop as ml
from motorloop.config.loading import Request
from tests.motorloop.tiny import REPOSITORY, assert_same_state, finish, log_rows, start

EXAMPLES = REPOSITORY / "examples"
BUDGET = {"num_envs": 4, "max_steps": 80, "log_every": 40, "evaluate_every": 80, "save_every": 80}
ARM = {"data": {"train_hz": [3], "test_hz": [4]}, "task.episode_seconds": 0.2, "train": BUDGET}
REPLAY = {"critic_layers": [8], "batch": 4, "window": 3, "replay_size": 64, "warmup_steps": 16}
BPTT = {"name": "bptt", "window": 5}
PLUGIN = """
import jax, jax.numpy as jnp, motorloop as ml

class Pair(ml.Network):
    Half: int = 4
    @property
    def regions(self):
        return {"Upper": slice(self.Half), "lower": slice(self.Half, None)}
    def initial_state(self):
        return {"Upper": jnp.full(self.Half, 0.5), "lower": jnp.zeros(self.Half), "n": 0}
    def init(self, key, inputs):
        a, b = jax.random.split(key)
        return [jax.random.normal(a, (inputs, self.Half)), jax.random.normal(b, (self.Half,) * 2)]
    def step(self, params, state, obs, key):
        upper = 0.5 * state["Upper"] + jnp.tanh(obs @ params[0])
        lower = jnp.tanh(state["Upper"] @ params[1]) + 0.01 * jax.random.normal(key, self.Half)
        return {"Upper": upper, "lower": lower, "n": state["n"] + 1}, jnp.hstack([upper, lower])

class Stretch(ml.Sense):
    modality = "proprioception"
    def names(self, body):
        return body.muscles
    def init(self, moment):
        return moment.muscle_length
    def step(self, state, moment, key):
        return moment.muscle_length, 100 * (moment.muscle_length - state)

def speed(window):
    return window.mean(window.moments.marker_velocity ** 2)
"""


class Slide(ml.Task):
    action_size = 2
    episode_steps: int = 8

    def reset(self, key):
        return jax.random.uniform(key, 2, minval=-1)

    def step(self, state, action, key):
        return state + 0.3 * action, -jnp.sum(state**2), False

    def observe(self, state):
        return state

    def describe(self, state):
        return {"success": jnp.abs(state).max() < 0.2}


class Small(ml.Network):
    units: int = 8

    def init(self, key, inputs):
        return 0.3 * jax.random.normal(key, (inputs + self.units, self.units))

    def step(self, params, state, obs, key):
        state = jnp.tanh(jnp.hstack([obs, state]) @ params)
        return state, state


def quiet(window):
    return window.mean(window.activity**2)


def ignore(row):
    pass


def command(*words, status=0):
    """In a process that has not seen the parts."""
    line = [sys.executable, "-m", "motorloop", *map(str, words)]
    done = subprocess.run(line, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A run with a network, a sense and a term from a plugin."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "parts.py").write_text(PLUGIN)
    ml.load_plugin(folder / "parts.py")
    config = ARM | {
        "learner": BPTT,
        "controller.name": "Pair",
        "task.senses": [{"name": "stretch", "delay": 0.02}, "difference"],
        "penalties": {"terms": [{"name": "speed", "weight": 0.1}], "dynamics": 1e-3},
    }
    return ml.train(config, out=folder / "run", progress=ignore), folder / "parts.py"


def test_a_run_stores_names_and_fields_and_its_policy_repeats_its_rollouts(own):
    run, rollout = ml.load_run(own[0]), np.load(own[0] / "eval" / "cycle_4hz.npz")
    assert run.config["controller"]["name"] == "pair" and run.config["controller"]["Half"] == 4
    assert log_rows(own[0])[-1]["penalty/speed"] > 0
    assert [weights.shape for weights in run.params] == [(9, 4), (4, 4)]
    hidden = run.policy.initial_state()
    for obs, expected in zip(rollout["obs"], rollout["ctrl"], strict=True):
        ctrl, hidden = run.policy(obs, hidden)
        np.testing.assert_allclose(ctrl, expected, atol=1e-5)
    # The first state is the network's own, and its noise is drawn anew at each step.
    upper, lower = np.split(rollout["hidden"], 2, 1)
    noise = lower - np.tanh(np.vstack([np.full(4, 0.5), upper[:-1]]) @ run.params[1])
    assert noise.std(0) == pytest.approx(0.01, rel=0.3) and np.abs(noise).max() < 0.05


def test_an_area_is_silenced_and_analysed_by_name(own, tmp_path):
    run = shutil.copytree(own[0], tmp_path / "run")
    (tmp_path / "lesion.yaml").write_text("silence: units\nof: [upper]")
    ml.evaluate(run, experiment=tmp_path / "lesion.yaml")
    hidden = np.load(run / "experiments" / "lesion" / "cycle_3hz.npz")["hidden"]
    # From the second step on, the lower area hears nothing, and is left with its noise.
    assert not hidden[:, :4].any() and np.abs(hidden[1:, 4:]).max() < 0.05 < np.abs(hidden[0]).max()
    found = ml.analyze(run, area="upper")
    assert found["area"] == "Upper" and len(found["pca"]["variance"]) == 4
    assert (run / "areas" / "Upper" / "analysis" / "units.png").is_file()
    with pytest.raises(ml.MotorloopError, match=r"unknown area 'uper'\. Did you mean 'Upper'"):
        ml.analyze(run, area="uper")


def test_a_report_needs_no_plugin_and_an_evaluation_asks_for_it(own, tmp_path):
    run = shutil.copytree(own[0], tmp_path / "run")
    command("report", run)
    analysis = json.loads((run / "analysis.json").read_text())
    assert "untrained" in analysis["tangling"] and "--plugin" in analysis["skipped"]["fixed_points"]
    assert "--plugin FILE.py" in command("evaluate", run, status=2)


@pytest.mark.long
def test_a_plugin_resumes_a_run_and_a_changed_one_warns(own, tmp_path):
    run, changed = shutil.copytree(own[0], tmp_path / "run"), tmp_path / "changed.py"
    assert "--plugin" in command("train", "--out", run, "--resume", status=2)
    more = ("train.max_steps=160", "--plugin", own[1])
    assert "changed" not in command("train", "--out", run, "--resume", *more)
    command("train", own[0] / "config.yaml", "--out", tmp_path / "whole", *more)
    assert_same_state(run, tmp_path / "whole")
    changed.write_text(PLUGIN.replace("0.01 *", "0.02 *"))
    command("train", "--out", run, "--resume", "--plugin", changed)  # with nothing left to train
    said = command("analyze", run, "--plugin", changed)
    assert "code of network Pair has changed" in said and "sense Stretch" not in said
    assert json.loads((run / "analysis.json").read_text())["fixed_points"]


@pytest.mark.parametrize(
    "learner, network",
    [
        ("sac", nn.LSTMCell(8)),
        pytest.param("sac", Small(), marks=pytest.mark.long),
        pytest.param("td3", Small(), marks=pytest.mark.long),
        pytest.param("ddpg", Small(), marks=pytest.mark.long),
        ("bptt", Small()),
    ],
    ids=["sac-flax", "sac", "td3", "ddpg", "bptt"],
)
def test_a_users_network_learns_in_a_sweep_under_each_learner(learner, network, tmp_path):
    own = {"window": 9} if learner == "bptt" else {"critic_layers": [32], "warmup_steps": 200}
    config = {
        "task": Slide(),
        "controller": network,
        "learner": {"name": learner, "learning_rate": 0.01, **own},
        "penalties.terms": [ml.Term(quiet, 0.01)],
        "train": {"num_envs": 8, "max_steps": 6000, "log_every": 6000, "evaluate_every": 3000},
    }
    for run in ml.sweep(config, {"seed": [0, 1]}, out=tmp_path, progress=ignore):
        first, *_, last = log_rows(run)
        # Standing still returns −16/3.
        assert first["return"] < -10 and last["return"] > -3
        assert last["penalty/quiet"] > 0


@pytest.mark.long
@pytest.mark.parametrize("learner", ["sac", "bptt"])
def test_a_users_network_trains_alike_on_one_device_and_on_two(learner, tmp_path):
    keys = REPLAY if learner == "sac" else {"window": 5}
    words = [
        *(f"learner.{key}={value}" for key, value in keys.items()),
        *(f"train.{key}={value}" for key, value in BUDGET.items()),
        f"learner.name={learner}", "controller.name=leaky", "controller.units=8",
        "penalties.terms=[smooth]", "--plugin", EXAMPLES / "own_network.py",
    ]  # fmt: skip
    for count in (1, 2):
        out, devices = tmp_path / str(count), f"train.devices={count}"
        said = finish(start(*words, devices, "--out", out, env={"JAX_NUM_CPU_DEVICES": "2"}))
        assert f"on {count} × cpu" in said
    assert_same_state(tmp_path / "1", tmp_path / "2", tolerance=1e-3)


def test_progress_replaces_printing(tmp_path, capsys):
    rows = []
    config = {"task": Slide(), "controller": Small(), "learner": BPTT, "train": BUDGET}
    run = ml.train(config, out=tmp_path, progress=rows.append)
    assert capsys.readouterr().out == ""
    assert [(row["step"], row["max_steps"], row["run"]) for row in rows] == [
        (step, 80, run) for step in (0, 40, 80)
    ]
    assert rows[-1]["return"] == log_rows(run)[-1]["return"]


def test_a_learner_in_a_file_of_its_own_trains_resumes_and_reports(tmp_path):
    ml.load_plugin(EXAMPLES / "own_learner.py")
    config = {
        "task": Slide(),
        "controller": Small(),
        "learner": {"name": "evolution", "horizon": 8, "rate": 0.03, "spread": 0.05},
        "train": {"max_steps": 25_600, "log_every": 25_600, "evaluate_every": 25_600},
    }
    run = ml.train(config, out=tmp_path / "halves", progress=ignore)
    ml.train(overrides={"train.max_steps": 51_200}, out=run, resume=True, progress=ignore)
    whole = ml.train(config, ["train.max_steps=51200"], out=tmp_path / "whole", progress=ignore)
    assert_same_state(run, whole)
    assert log_rows(run)[0]["return"] < -10 < -3 < log_rows(run)[-1]["return"]
    command("report", run)
    assert "Trained with evolution" in (run / "report.html").read_text(encoding="utf-8")


def broken(base, **methods):
    return type("Broken", (base,), methods | {"__module__": __name__})()


class Still(ml.Learner):
    def init(self, job, key):
        return {"params": job.first_params(key), "count": 0}

    def train_step(self, job, state):
        return state | {"count": state["count"] + 1}, {}

    def policy(self, job, state):
        return state["params"]


def settling(self, params, state, obs, key):
    state = jax.lax.while_loop(lambda x: x.sum() > 1, lambda x: x / 2, state + params[0])
    return state, state


def by_unit(window):
    return window.activity.mean(0)


def of_the_body(window):
    return window.moments.qvel.sum()


FAULTS = {
    r"network Broken\.step failed with TypeError.*line \d+ of .*test_parts.py": lambda: {
        "controller": broken(Small, step=lambda self, w, state, obs, key: (state, obs @ w))
    },
    r"Broken\.step must return two things": lambda: {
        "controller": broken(Small, step=lambda self, w, state, obs, key: state)
    },
    r"Broken\.step must return a state like .*float32\[8\], but it gave float32\[2\]": lambda: {
        "controller": broken(Small, step=lambda self, w, state, obs, key: (obs, state))
    },
    r"Broken\.step must give its activity as a vector, not float32\[1, 8\]": lambda: {
        "controller": broken(Small, step=lambda self, w, state, obs, key: (state, state[None]))
    },
    r"Broken\.step failed with TracerArrayConversionError.*Use jax.numpy": lambda: {
        "controller": broken(Small, step=lambda self, w, state, obs, key: (state, np.tanh(state)))
    },
    r"Broken\.step failed with ValueError: Reverse-mode": lambda: {
        "controller": broken(Small, step=settling)
    },
    r"Broken\.init must give only floats": lambda: {
        "controller": broken(Small, init=lambda self, key, inputs: jnp.arange(3))
    },
    r"Broken\.initial_state holds a key": lambda: {
        "controller": broken(Small, initial_state=lambda self: jax.random.PRNGKey(0))
    },
    r"Small is found by its class's name": lambda: {"controller": Small(name="other")},
    r"Broken\.regions must slice its 8 units": lambda: {
        "controller": broken(Small, regions={"a": slice(4, 12)})
    },
    r"term by_unit must give one number, but gave float32\[8\]": lambda: {
        "penalties.terms": [ml.Term(by_unit)]
    },
    r"window.moments, which needs learner.name=bptt": lambda: {"penalties.terms": [of_the_body]},
    r"a Term takes a function with a name": lambda: {"penalties.terms": [ml.Term(lambda w: 0.0)]},
    r"learner Broken\.train_step must return a state like": lambda: {
        "learner": broken(Still, train_step=lambda self, job, state: (state["params"], {}))
    },
    r"Broken\.train_step must log scalars, but w is float32\[3\]": lambda: {
        "learner": broken(Still, train_step=lambda self, job, state: (state, {"w": jnp.ones(3)}))
    },
    r"Broken\.policy must give parameters like": lambda: {
        "learner": broken(Still, policy=lambda self, job, state: state)
    },
    r"task Broken\.step failed with TracerBoolConversionError": lambda: {
        "task": broken(Slide, step=lambda self, s, a, key: (s, 1.0 if a[0] > 0 else 0.0, False))
    },
    r"takes an instance, so write Small\(\)": lambda: {"controller": Small},
    r"GRUCell's argument `activation_fn` cannot be stored": lambda: {
        "controller": nn.GRUCell(4, activation_fn=jnp.sin)
    },
    r"sense Broken\.step gave 2 values, but `names` lists 6": lambda: {
        "task": {
            "senses": [
                broken(
                    ml.Sense,
                    names=lambda self, body: body.muscles,
                    step=lambda self, state, moment, key: (state, moment.qpos),
                )
            ]
        }
    },
}


@pytest.mark.parametrize("words", FAULTS, ids=range(len(FAULTS)))
def test_a_faulty_part_is_named_before_anything_is_compiled_or_written(words, tmp_path):
    config = {"task": Slide(), "controller": Small(), "learner": BPTT, "train": BUDGET}
    with pytest.raises(ml.MotorloopError, match=words):
        ml.train(config | FAULTS[words](), out=tmp_path / "run", progress=ignore)
    assert not (tmp_path / "run").exists()


def test_a_class_may_have_the_name_of_a_built_in_part():
    class Recurrent(Small):
        pass

    assert Recurrent().name == "own_recurrent"


def scaled(window, by=1.0):
    return by + 0 * window.activity.sum()


def test_terms_take_arguments_and_two_codes_cannot_share_a_name(tmp_path):
    terms = [ml.Term(partial(scaled, by=2.0), name="two"), ml.Term(scaled, arguments={"by": 3})]
    config = {"task": Slide(), "controller": Small(), "learner": BPTT, "train": BUDGET}
    run = ml.train(config, {"penalties.terms": terms}, out=tmp_path / "run", progress=ignore)
    assert [log_rows(run)[-1][f"penalty/{name}"] for name in ("two", "scaled")] == [2, 3]
    assert ml.load_run(run).config["penalties"]["terms"][0]["function"] == "scaled"

    one, other = ([ml.Term(lambda window: 0.0, name="same")] for _ in range(2))
    with pytest.raises(ml.MotorloopError, match="both the term 'same'"):
        ml.sweep(config, {"penalties.terms": [one, other]}, out=tmp_path / "sweep")
    with pytest.raises(ml.MotorloopError, match="both the term 'same'"):
        ml.train(config | {"penalties.terms": one}, {"penalties.terms": other}, out=tmp_path / "no")


def test_a_part_sets_only_the_fields_that_it_was_given():
    config = {"controller.initial_command": 0.4, "controller": Small(units=3)}
    controller = Request.read(config, {}).resolve(accelerator=False).controller
    assert (controller.initial_command, controller.units) == (0.4, 3)


def test_a_moment_still_unpacks_into_its_ten_released_values():
    ml.add_sense("last_two", lambda moment: (lambda *ten: ten[8] - ten[-1] * 0)(*moment))
    body = ml.make_body({"task.senses": ["last_two"], "physics.backend": "mujoco"}, gradients=False)
    moment = jax.eval_shape(body.reset, jax.random.key(0))[1].moment
    assert body.obs_size == 3 and len(moment) == 10 and moment._replace(qpos=0).ctrl.shape == (1, 6)
