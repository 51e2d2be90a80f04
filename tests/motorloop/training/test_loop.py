"""The loop and its schedule, with a learner that only counts."""

import itertools
import threading
from types import SimpleNamespace
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motorloop import Job, Learner
from motorloop.config.schema import TrainSettings
from motorloop.training import devices
from motorloop.training.host import Host
from motorloop.training.loop import Loop, Schedule
from motorloop.training.stopping import StopSignal
from motorloop.training.trainer import CompiledTrainer


class Tally(NamedTuple):
    experience: jax.Array


class Counter(Learner):
    traces: ClassVar[int] = 0

    def init(self, job, key):
        return Tally(jnp.zeros(job.num_envs))

    def train_step(self, job, state):
        Counter.traces += 1
        count = state.experience + 1
        return Tally(count), {"iteration": count[0], "update_count": jnp.int32(1)}

    def policy(self, job, state):
        return state.experience


class Notes:
    def __init__(self):
        self.rows, self.saved = {}, {}

    def evaluate(self, step, params):
        return {"rmse_mm": float(params[0])}

    def log(self, step, seconds, metrics):
        self.rows[step] = metrics
        return metrics

    def save(self, step, progress):
        self.saved[step] = jax.tree.map(lambda x: x.copy(), progress)


@pytest.fixture(scope="module")
def trainer():
    controller = SimpleNamespace(param_shapes=lambda: jax.ShapeDtypeStruct((10,), jnp.float32))
    job = Job(env=None, num_envs=10, max_steps=10**9, controller=controller, loss=None)
    return CompiledTrainer(
        lambda *_: (Counter(), job), [0], {}, devices.make_mesh(1, 10, "environments", 1)
    )


def run(
    trainer, start=None, step=0, show=lambda *_: None, stop=None, notes=None, host=None, **settings
):
    periods = {"log_every": 40, "evaluate_every": 100, "save_every": 150}
    schedule = Schedule(TrainSettings(num_envs=10, **periods | settings), 10)
    notes, clock = notes or Notes(), itertools.count()
    loop = Loop(
        trainer,
        schedule,
        [notes],
        stop or StopSignal(),
        lambda: next(clock),
        show,
        host=host or Host(),
    )
    progress = trainer.init() if start is None else trainer.restore([start])
    loop.begin(progress, step)
    loop.run(progress, step)
    if settings["max_steps"] < 10**9 and not step and not (host or stop):
        assert schedule.evaluations == sum("rmse_mm" in row for row in notes.rows.values())
        assert schedule.checkpoints == len(notes.saved)
    return notes


def test_events_fall_on_their_steps_and_the_budget_is_never_exceeded(trainer):
    notes = run(trainer, max_steps=229)
    assert list(notes.rows) == [0, 40, 80, 100, 120, 160, 200, 220]
    assert {step: row["rmse_mm"] for step, row in notes.rows.items() if "rmse_mm" in row} == {
        0: 0,
        100: 10,
        200: 20,
        220: 22,
    }
    assert list(notes.saved) == [150, 220]
    assert notes.rows[160] == {"iteration": (13 + 14 + 15 + 16) / 4, "update_count": 16}


@given(st.integers(1, 29), st.integers(1, 120))
def test_a_resumed_run_logs_what_an_unbroken_one_does(trainer, stop_at, log_every):
    whole, step = run(trainer, max_steps=300, log_every=log_every), 10 * stop_at
    first = run(trainer, max_steps=step, log_every=log_every)
    rest = run(trainer, first.saved[step], step, max_steps=300, log_every=log_every)
    assert rest.rows == {later: row for later, row in whole.rows.items() if later > step}


def test_the_time_limit_ends_a_run_normally(trainer):
    notes = run(trainer, max_steps=10**9, max_seconds=5)
    step, row = notes.rows.popitem()
    assert "rmse_mm" in row and max(notes.saved) == step < 1000


def test_a_signal_saves_at_once(trainer):
    stop = StopSignal()
    notes = run(
        trainer,
        stop=stop,
        show=lambda step, _: setattr(stop, "received", 15 * (step > 0)),
        max_steps=10**9,
    )
    assert list(notes.saved) == [max(notes.rows)] and max(notes.rows) <= 40


def beside_training(trainer, last_step, signal=0, **settings):
    """The first evaluation ends only once training has reached `last_step`."""
    notes, arrived, stop = Notes(), threading.Event(), StopSignal()
    notes.evaluate = lambda *given: arrived.wait(60) and Notes.evaluate(notes, *given)
    advance, taken = trainer.advance, [0]

    def counted(progress, iterations, new_period):
        taken[0] += 10 * iterations
        if taken[0] >= last_step:
            stop.received = signal
            threading.Timer(0.1, arrived.set).start()
        return advance(progress, iterations, new_period)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer, "advance", counted)
        return run(trainer, stop=stop, notes=notes, host=Host(jax.devices()[0]), **settings)


def test_beside_an_accelerator_training_waits_for_no_evaluation_or_save(trainer):
    inline, apart = run(trainer, max_steps=400), beside_training(trainer, 400, max_steps=400)
    assert apart.rows == inline.rows
    # The save at 300 came while that of 150 was still unwritten.
    assert (list(inline.saved), list(apart.saved)) == ([150, 300, 400], [150, 400])
    assert [int(state.learner.experience[0]) for state in apart.saved.values()] == [15, 40]


def test_a_signal_passes_over_the_evaluations_that_are_waiting(trainer):
    notes = beside_training(trainer, 300, signal=15, max_steps=400)
    assert [step for step, row in notes.rows.items() if "rmse_mm" in row] == [0]
    assert max(notes.saved) == max(notes.rows) == 300


def test_a_signal_at_the_last_step_does_not_lose_its_evaluation(trainer):
    notes = beside_training(trainer, 400, signal=15, max_steps=400)
    assert [step for step, row in notes.rows.items() if "rmse_mm" in row] == [0, 400]


def test_a_failure_beside_training_ends_it_and_nothing_is_saved_after(trainer):
    notes = Notes()
    notes.evaluate = lambda step, params: {"rmse_mm": 1 / (step - 100)}
    with pytest.raises(ZeroDivisionError):
        run(trainer, notes=notes, host=Host(jax.devices()[0]), max_steps=400)
    assert not notes.saved


def test_the_step_is_traced_once_and_donates_its_state(trainer):
    before = trainer.init()
    trainer.advance(trainer.advance(before, 3, True), 7, False)
    assert before.learner.experience.is_deleted()
    assert Counter.traces == 1
