import subprocess
import sys
from typing import Any

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mjx_envs.core.errors import MotorloopError
from motorloop import Task
from motorloop.builders import body
from motorloop.config.loading import PATH_KEYS, Request, shipped_configs, to_yaml
from motorloop.config.parsing import read_alternatives, read_overrides
from motorloop.config.validation import to_flat
from motorloop.runs.folder import RunFolder
from motorloop.training.grid import plan_grid
from tests.motorloop.tiny import REPOSITORY

CLEAN = """\
seed: 45
controller:
  cell: gru
learner:
  learning_rate: 0.001
train:
  max_steps: 300000
"""


def resolve(config="arm_cycling", *overrides, accelerator=False):
    return body.resolve(Request.read(config, read_overrides(overrides, PATH_KEYS)), accelerator)


def from_text(tmp_path, text, *overrides, **options):
    path = tmp_path / "mine.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return resolve(path, *overrides, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.upper(),
        "# A title\n\n" + CLEAN.replace("\n", "  \n\n") + "task:\n  # hold: 1\n",
        "seed: 045\ncontroller.cell: GRU\nlearner.learning_rate: 1e-3\ntrain: {max_steps: 3e5}",
        CLEAN.replace("300000", "300_000").replace("0.001", '"0.001"'),
    ],
)
def test_a_file_as_people_save_it_means_the_same(tmp_path, text):
    found = from_text(tmp_path, text)
    assert (found.seed, found.controller.cell, found.train.max_steps) == (45, "gru", 300_000)
    assert found == from_text(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.num_env=4", "Did you mean 'train.num_envs'"),
        ("trian.max_steps=4", "Did you mean 'train.max_steps'"),
        ("num_envs=4", "Did you mean 'train.num_envs'"),
        ("train=4", "'train' is a section"),
        ("train.num_envs=many", "train.num_envs='many'.*integer"),
        ("train.num_envs=2.5", "train.num_envs=2.5.*integer"),
        ("train.num_envs=0", "train.num_envs=0.*greater than or equal to 1"),
        ("train.num_envs=true", "not true or false"),
        ("train.max_seconds=1:30", "train.max_seconds='1:30'.*number"),
        ("train.max_steps=5", "less than one iteration"),
        ("learner.discount=.nan", "learner.discount=nan"),
        ("learner.log_std_range=[0, -5]", "learner.log_std_range.*lowest"),
        ("learner.name=ppo", "unknown learner 'ppo'.*Choose from: bptt, sac, ddpg, td3"),
        ("physics.backend=bullet", "physics.backend='bullet'.*'fused'"),
        ("data.center=[1, 2]", r"data.center\[2\]"),
        ("data.source=musim", "data.rate must be given"),
        (
            "task.senses=[{name: position, off_set: 1}]",
            r"task.senses\[0\] has an unknown key 'off_set'",
        ),
        ("task.vary=null", r"'task.vary' cannot be null.*give task.vary.chance=0"),
        ("task.vary=3", "task.vary=3: it should hold keys"),
        ("task.hold=???", r"give a value in place of \?\?\? for task.hold"),
        (
            "paradigm.trials.a.push=[{force: 1, at: go}, {force: -1, at: go}]",
            r"paradigm.trials.a.push\[1\].force=-1",
        ),
        ("seed=[1", "the value of seed is not valid YAML"),
        ("seed", "not of the form key=value"),
    ],
)
def test_a_bad_override_is_named(override, message):
    with pytest.raises(MotorloopError, match=message):
        resolve("arm_cycling", override)


BOMB = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nSeed: 2", "mine.yaml: 'seed' is set twice, the second time as 'Seed'"),
        ("seed: 1\nseed: 2", "(?s)'seed' is set twice.*line 2"),
        ("train.num_envs: 1\ntrain: {num_envs: 2}", "'train.num_envs' is set twice"),
        ("train: {<<: {num_envs: 1}}", "a key must be a plain name"),
        ("train:\n\tnum_envs: 1", "line 2"),
        ("seed:\xa01\ntrain: {}", "no-break space"),
        ("seed = 1", "must hold `key: value` lines"),
        ("seed: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("seed: " + "[" * 2000, "levels deep"),
        ("accelerator: {train: {num_env: 1}}", "train.num_envs"),
        ("taks:", "unknown key 'taks'"),
        (BOMB, "more than 50,000 values"),
        ("#" * 300_000, "larger than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    with pytest.raises(MotorloopError, match=message):
        from_text(tmp_path, text)


@given(st.sampled_from(sorted(to_flat(resolve()))), st.text("[]{}:,.-e01 a&*!'\"", max_size=8))
def test_any_value_gives_a_config_or_our_own_error(key, text):
    try:
        assert key in to_flat(resolve("arm_cycling", f"{key}={text}"))
    except MotorloopError as error:
        assert key.partition(".")[0] in str(error)


def test_the_root_starts_from_the_file_or_from_where_the_command_is_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path.parent)
    assert from_text(tmp_path, "seed: 0").data.root == str(tmp_path)
    assert from_text(tmp_path, "data: {root: day1}").data.root == str(tmp_path / "day1")
    assert from_text(tmp_path, "seed: 0", "data.root=2024_01").data.root == str(
        tmp_path.parent / "2024_01"
    )


def test_another_learner_inherits_only_the_keys_that_it_has(tmp_path):
    config = from_text(tmp_path, "learner: {temperature: 0.2, window: 3}", "learner.name=bptt")
    assert config.learner == resolve("arm_cycling", "learner.name=bptt", "learner.window=3").learner


@pytest.mark.parametrize("name", shipped_configs())
def test_a_shipped_config_goes_wide_on_an_accelerator_and_its_dump_repeats_it(name, tmp_path):
    # Some defaults follow from the body's size, and only this one is at hand.
    has_body = not name.startswith(("maze", "tmaze", "reacher"))
    at_hand = ["model.path=builtin:primate_arm"] * has_body
    if name == "gait_muscles":
        at_hand += ["model.muscles=own", "model.passive_forces=true", "model.active_width=1"]
        at_hand += ["model.lock=[]", "model.prescribe=[]"]
    cpu, wide = resolve(name, *at_hand), resolve(name, *at_hand, accelerator=True)
    assert cpu.train.num_envs < 100
    if cpu.task.takes_patterns or cpu.learner.name.endswith("curiosity"):
        # Their schedules count steps, so these are the same on every device.
        assert (wide.learner, wide.train.num_envs) == (cpu.learner, cpu.train.num_envs)
        assert wide.train.max_steps == cpu.train.max_steps
    elif cpu.learner.name == "sac_ae":
        assert (cpu.task.camera.size, wide.task.camera.size) == (32, 84)
    else:
        assert wide.train.num_envs >= 1000
    assert wide.total_updates >= cpu.total_updates
    assert from_text(tmp_path, to_yaml(cpu), accelerator=True) == cpu
    assert from_text(tmp_path, to_yaml(wide)) == wide


@pytest.mark.parametrize("key", ["data.test_hz=2", "task.senses=difference"])
def test_a_lone_value_stands_for_a_list_of_one(key):
    assert resolve("arm_cycling", key) == resolve("arm_cycling", key.replace("=", "=[") + "]")


def test_a_budget_written_for_a_cpu_keeps_its_updates_on_an_accelerator(tmp_path):
    cpu, wide = from_text(tmp_path, CLEAN), from_text(tmp_path, CLEAN, accelerator=True)
    assert wide.total_updates == pytest.approx(cpu.total_updates, abs=4)
    assert wide.train.max_steps == cpu.train.max_steps


def test_sweep_values_may_be_lists():
    assert read_alternatives("learner.critic_layers=[8,8],[16]") == [
        {"learner.critic_layers": [8, 8]},
        {"learner.critic_layers": [16]},
    ]


class Keepsake(Task):
    """Only its fields matter here."""

    action_size = 1

    source: str = ""
    K: float = 0.0
    k: float = 0.0
    gains: dict[str, Any] = {}  # noqa: RUF012
    label: str = ""

    def reset(self, *_):
        raise NotImplementedError

    step = observe = describe = reset


GAINS = {"M1.L5": 1, "m1.l5": 2, "Name": "BPTT", "Inner": {"A.b": None}}
KEPT = {"source": "Data/MonkeyC.npz", "K": 2.0, "k": 3.0, "gains": GAINS, "label": "1e3"}
TYPED = {
    "source": "Data/MonkeyC.npz",
    "K": "2",
    "k": "3",
    "gains": "{M1.L5: 1, m1.l5: 2, Name: BPTT, Inner: {A.b: null}}",
    "label": '"1e3"',
}


def saved_and_read(config, path):
    folder = RunFolder(path)
    folder.write_manifest(config, "cpu", "jax")
    folder.write_config(config)
    return folder.read_config()


@pytest.mark.parametrize("route", ["overrides", "file", "instance"])
def test_a_users_fields_keep_their_values(route, tmp_path):
    if route == "overrides":
        typed = (f"task.{key}={text}" for key, text in TYPED.items())
        config = resolve("arm_cycling", "task.name=keepsake", *typed)
    elif route == "file":
        lines = "".join(f"  {key}: {text}\n" for key, text in TYPED.items())
        config = from_text(tmp_path, f"task:\n  name: keepsake\n{lines}")
    else:
        config = resolve({"task": Keepsake(**KEPT)})
    for found in (config, saved_and_read(config, tmp_path)):
        assert {key: getattr(found.task, key) for key in KEPT} == KEPT


def test_a_sweep_keeps_a_users_fields(tmp_path):
    words = ["task.name=keepsake", "task.K=1,2", "task.k=3", "task.gains={A.b: 1},{a.b: 1}"]
    points = plan_grid("arm_cycling", list(map(read_alternatives, words)), tmp_path, resume=False)
    tasks = [point.plan.config(accelerator=False).task for point in points]
    assert [(task.K, task.k, task.gains) for task in tasks] == [
        (gain, 3, {name: 1}) for gain in (1, 2) for name in ("A.b", "a.b")
    ]


def test_a_sweep_names_its_runs_by_our_spelling_of_a_key(tmp_path):
    axes = [read_alternatives("LEARNER.Bonus_Weight=1,2")]
    points = plan_grid("tmaze_curiosity", axes, tmp_path, resume=False)
    assert [point.plan.folder.path.name for point in points] == [
        "learner.bonus_weight=1",
        "learner.bonus_weight=2",
    ]
    with pytest.raises(MotorloopError, match="'seed' is given twice"):
        plan_grid("arm_cycling", [[{"seed": 1}, {"seed": 2}], [{"SEED": 3}]], tmp_path, False)


def test_a_cameras_name_keeps_its_capital(tmp_path):
    typed = resolve("reacher_pixels", "task.camera.name=Top")
    written = from_text(tmp_path, "task: {camera: {name: Top}}")
    for config in (typed, written, saved_and_read(typed, tmp_path)):
        assert config.task.camera.name == "Top"


@pytest.mark.parametrize(
    ("config", "override"),
    [
        ("tmaze_latent", "learner.bonus=Error"),
        ("arm_cycling", "LEARNER.Name=BPTT"),
        ("arm_cycling", "task.senses=[Muscle_Length]"),
    ],
)
def test_our_own_keys_and_choices_take_any_letter_case(config, override):
    assert resolve(config, override) == resolve(config, override.lower()) != resolve(config)


TEXT = st.text(max_size=8) | st.text("0123456789eExo_+-.:<=~ ", max_size=5)
NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
PLAIN = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=100)
@given(st.dictionaries(TEXT, PLAIN, max_size=4))
@example({word: word for word in ("1e3", "045", "089", "1:30", "0x1F", "No", "null", "2024-01-02")})
@example({"<<": "<<", "=": "=", "": "", " a ": " a ", "µ": "a\x85b", "a\nb": "a\u2028 b"})
@example({"numbers": [1e16, 1e-7, -0.0, 1.0, 1, True, 10**30]})
def test_any_plain_values_survive_the_saved_config(tmp_path_factory, values):
    config = resolve({"task": Keepsake(gains=values)})
    found = from_text(tmp_path_factory.getbasetemp(), to_yaml(config))
    # As text, since 1, 1.0 and True are equal.
    assert repr(found.task.gains) == repr(values)


def test_a_config_mistake_exits_with_2_before_jax_is_imported():
    script = (
        "import sys; from motorloop.cli import main; status = main(['train', 'sed=1']);"
        "print('jax' in sys.modules); exit(status)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=REPOSITORY
    )
    assert (done.returncode, done.stdout) == (2, "False\n")
    assert "Did you mean 'seed'" in done.stderr and "Traceback" not in done.stderr
