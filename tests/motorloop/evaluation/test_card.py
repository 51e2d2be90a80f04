"""The report card, on planted rollouts of a body whose answers have closed forms."""

import json
import re
from dataclasses import replace

import mujoco
import numpy as np
import pytest

import motorloop
from mjx_envs.bodies.effort import Effort
from mjx_envs.core.movements import Signal
from mjx_envs.tasks.tracking import synthetic
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.analysis._tangling import typical_tangling
from motorloop.config.loading import Request
from motorloop.data.safe_pickle import load_pickle
from motorloop.evaluation.card import advice, gathering, measures
from motorloop.reports.card import card_section
from motorloop.reports.terminal import Terminal
from motorloop.runs.opening import OpenedRun
from motorloop.runs.rollouts import SavedRollouts, read_metrics

DT = 0.01
PLANE = ("hand", (0.25, 0, 0), ((1, 0, 0), (0, 1, 0)))
# Two like muscles pull a hinge opposite ways, so only the difference of their activations counts.
HINGE = """<mujoco><worldbody><body><joint name="j" axis="0 0 1"/><geom size=".01"/>
<site name="hand" pos="{size} 0 0"/></body></worldbody><actuator>{actuators}</actuator></mujoco>"""
MUSCLES = "".join(
    f'<muscle joint="j" gear="{gear}" lengthrange="-1 1" force="10"/>' for gear in (1, -1)
)
MOTORS = '<motor joint="j"/><motor joint="j"/>'


@pytest.fixture(autouse=True)
def few_frames(monkeypatch):
    monkeypatch.setattr(gathering, "MOST_FRAMES", 24)


def waves(time, *hz):
    return np.stack([f(2 * np.pi * one * time) for one in hz for f in (np.cos, np.sin)], -1)


class Planted:
    """Rollouts that follow their targets exactly, with steady muscles and units."""

    def __init__(self, folder, movements, keys, size=0.25, actuators=MUSCLES):
        self.config = Request.read(keys, {}).resolve(accelerator=False)
        model = mujoco.MjModel.from_xml_string(HINGE.format(size=size, actuators=actuators))
        self.setup = TrackingSetup(model, movements, self.config.task)
        self.folder, self.rollouts = folder, {}
        for trial in self.setup.trials:
            rows, task = np.arange(trial.scored.stop), self.config.task
            path = movements.conditions[trial.condition].markers
            played = np.maximum(rows * DT + trial.clock * 0.002 - task.hold, 0) * task.playback
            samples = np.round(played * path.rate).astype(int)
            target = path.values.take(samples, 0, mode="wrap" if task.loop else "clip")
            steady = np.tile([0.012, 0.002], (len(rows), 1))
            self.rollouts[trial.name] = {
                "time": rows * DT, "scored": rows >= trial.scored.start,
                "qpos": np.zeros((len(rows), 1)), "qvel": np.zeros((len(rows), 1)),
                "activation": steady, "ctrl": steady.copy(), "hidden": np.zeros((len(rows), 2)),
                "marker": target.copy(), "target": target,
                "event_names": [name for name, _ in trial.events],
                "event_times": [time for _, time in trial.events],
            }  # fmt: skip

    def card(self, tangling=typical_tangling):
        saved = SavedRollouts(self.folder)
        for name, rollout in self.rollouts.items():
            saved[name] = rollout
        found = gathering.report_card(self.config, self.setup, saved, tangling)
        return json.loads(json.dumps(found, allow_nan=False))


def reaches(folder, degrees=(0, 90), dwell=0.4, **body):
    movements = synthetic.centre_out(*PLANE, 0.05, 0.4, dwell, degrees, ())
    keys = {"task.loop": False, "task.wait": [0.5, 0.8], "task.push_chance": 0.5}
    return Planted(folder, movements, keys | {"task.episode_seconds": 2 + dwell}, **body)


def cycles(folder, keys=None, hz=1.3, **recorded):
    movements = synthetic.cycling(*PLANE, 0.04, [hz], ())
    conditions = (replace(movements.conditions[0], **recorded),)
    return Planted(folder, replace(movements, conditions=conditions), keys or {})


def warned(card):
    over = [key for key, limit in card["limits"].items() if card[key] > limit]
    assert len(over) == len(card["warnings"])
    return over


@pytest.mark.parametrize(
    ("activation", "excess", "is_warned"),
    [
        ((0.3, 0.2), 5, True),
        ((0.35, 0.15), 2.5, False),
        ((0.2, 0.2), 200, True),  # nothing is needed
        ((0.004, 0.004), 4, False),  # nor is much wasted
        ((0, 0), 1, False),
    ],
)
def test_excess_of_two_opposed_muscles(tmp_path, activation, excess, is_warned):
    run = cycles(tmp_path)
    (rollout,) = run.rollouts.values()
    rollout["activation"][:] = 1
    rollout["activation"][rollout["scored"]] = activation
    card = run.card()
    assert card["excess_activation"] == pytest.approx(excess, rel=1e-3)
    assert warned(card) == ["excess_activation"] * is_warned
    assert card["rest_speed_mm_s"] is card["rest_activation"] is card["ripple"] is None


def test_excess_is_a_ratio_of_means_over_the_whole_cycle(tmp_path):
    run = cycles(tmp_path, hz=1)
    (rollout,) = run.rollouts.values()
    rollout["activation"][:] = 0.3, 0.1
    rollout["activation"][-50:] = 0.4, 0.4
    assert run.card()["excess_activation"] == pytest.approx((0.2 + 0.4) / 0.1, rel=0.1)


def test_a_body_without_muscles_has_no_excess(tmp_path):
    run = reaches(tmp_path, actuators=MOTORS)
    for rollout in run.rollouts.values():
        rollout["ctrl"][:, 0] = -1
    card = run.card()
    assert card["excess_activation"] is card["rest_activation"] is None
    assert (card["rest_speed_mm_s"], card["command_saturation"]) == (0, 0.5)
    assert "raise model.strength (now 1); or lower task.playback" in card["warnings"][0]


@pytest.mark.parametrize(("harmonic", "share"), [(6, 0), (7, 0.04 / 1.04)])
def test_ripple_of_a_cycle_is_what_lies_above_its_sixth_harmonic(tmp_path, harmonic, share):
    run = cycles(tmp_path, {"task.playback": 0.5}, hz=2.6)
    (rollout,) = run.rollouts.values()
    time = rollout["time"]
    rollout["ctrl"] = 0.4 + 0.2 * (waves(time, 1.3) + 0.2 * waves(time, 1.3 * harmonic))
    card = run.card()
    assert card["ripple"] == pytest.approx(share, rel=1e-2, abs=1e-9)
    assert warned(card) == ["ripple"] * bool(share)


def test_ripple_of_a_loop_of_three_strides_and_of_one_too_short():
    time = np.arange(200) / 200
    ctrl, target = waves(time, 3) + waves(time, 18) + waves(time, 19), waves(time, 3)
    assert measures.cycle_ripple(ctrl, target, 200) == pytest.approx(1 / 3)
    assert measures.cycle_ripple(ctrl[:12], target[:12], 12) is None


@pytest.mark.parametrize(("hz", "share"), [(11, 0), (25, 0.5)])
def test_ripple_of_a_reach_takes_its_duration_for_a_cycle(tmp_path, hz, share):
    run = reaches(tmp_path)
    for name, rollout in run.rollouts.items():
        time = rollout["time"]
        slow = waves(time, 40 if "catch" in name else 4)
        rollout["ctrl"] = 0.4 + 0.1 * (slow + waves(time, hz))
        rollout["ctrl"][:3] = 0
    assert run.card()["ripple"] == pytest.approx(share, abs=0.01)


def test_rest_is_before_go_in_catch_trials_and_late_in_the_dwell(tmp_path):
    run = reaches(tmp_path)
    for name, rollout in run.rollouts.items():
        time, go = rollout["time"], rollout["event_times"][1]
        # The reach starts 0.15 s after go, and takes 0.4 s.
        is_busy = (time < 0.23) | (time >= go) & (time < go + 0.76) | (name == "catch_pushed")
        rollout["marker"][:, 0, 2] = np.cumsum(np.where(is_busy, 0.5, 0.0029)) * DT
        rollout["activation"][:] = np.where(is_busy, 0.07, 0.039)[:, None]
    card = run.card()
    assert (card["rest_speed_mm_s"], card["rest_activation"]) == pytest.approx((2.9, 0.039))
    assert warned(card) == ["excess_activation"]

    for name, rows in (("reach_000", slice(30, 40)), ("reach_090", -1), ("catch", -1)):
        run.rollouts[name]["activation"][rows] += 0.5
        before, card = card, run.card()
        assert card["rest_activation"] > before["rest_activation"] + 1e-3


def test_rest_ends_at_go_however_late_the_reach_starts():
    moving = (np.arange(200) >= 100) & (np.arange(200) < 140)
    assert np.flatnonzero(measures.at_rest(moving, DT, 0.495))[[0, 24, 25]].tolist() == [
        25,
        49,
        164,
    ]
    assert np.flatnonzero(measures.at_rest(moving, DT))[[0, 59, 60]].tolist() == [25, 84, 164]


@pytest.mark.parametrize(
    ("size", "activation", "over"),
    [
        (0.25, (0.2, 0), []),  # as if it held a load
        (0.25, (0.11, 0.09), ["excess_activation", "rest_activation"]),
        (0.02, (0.2, 0), ["rest_speed_mm_s"]),
    ],
)
def test_the_limits_at_rest_suit_the_body(tmp_path, size, activation, over):
    run = reaches(tmp_path, size=size)
    for rollout in run.rollouts.values():
        rollout["marker"][::2, 0, 2] += 0.002 * DT
        rollout["activation"][:] = activation
    card = run.card()
    assert card["rest_speed_mm_s"] == pytest.approx(2)
    assert warned(card) == over


def test_saturation_of_units_needs_their_bound(tmp_path):
    run = cycles(tmp_path)
    (rollout,) = run.rollouts.values()
    rollout["hidden"][:, 0], rollout["ctrl"][:] = -0.99, 0
    card = run.card()
    assert (card["unit_saturation"], card["command_saturation"]) == (0.5, 0)
    assert "set penalties.rates above 0" in card["warnings"][0]
    rollout["hidden"] *= 6
    assert run.card()["unit_saturation"] is None
    told = run.config.controller.model_copy(update={"activity_bound": 6})
    run.config = run.config.model_copy(update={"controller": told})
    assert run.card()["unit_saturation"] == 0.5


@pytest.mark.parametrize("turns", [1, 2])
def test_tangling_is_in_the_recordings_time_and_judged_by_its_neurons(tmp_path, turns):
    time = np.arange(1000) / 1000
    neurons, emg = Signal(waves(time, 1), 1000), Signal(waves(time[::2], 3), 500)
    neurons.values[500] = np.nan
    run = cycles(tmp_path, {"task.playback": 0.5}, hz=1, neurons=neurons, emg=emg)
    (rollout,) = run.rollouts.values()
    is_third = (rollout["time"] > 4) & (rollout["time"] < 6.1)
    rollout["hidden"] = 0.5 * waves(rollout["time"], turns / 2) * is_third[:, None]
    card = run.card()
    # On a circle the worst pair lies across a diameter: (2ω)² / (2² + 0.1).
    found = [card[key] for key in ("tangling", "neuron_tangling", "emg_tangling")]
    assert found == pytest.approx((4 * np.pi * np.array([turns, 1, 3])) ** 2 / 4.1, rel=0.01)
    assert warned(card) == ["tangling"] * (turns > 1)


def test_diverged_rollouts_are_left_out(tmp_path):
    run = reaches(tmp_path)
    run.rollouts["reach_000"]["activation"][50:] = np.nan
    run.rollouts["catch"]["qvel"][50:] = 1e30
    card = run.card()
    assert (card["trials"], card["diverged"]) == (2, 2)
    assert card["excess_activation"] == pytest.approx(1.4, rel=1e-3)
    for rollout in run.rollouts.values():
        rollout["hidden"][-1] = np.inf
    card = run.card()
    assert {card[key] for key in advice.SHOWN} == {None} and not card["warnings"]
    assert "nothing could be measured" in advice.in_brief(card)


@pytest.mark.parametrize(
    ("trials", "dwell", "read"), [(40, 0.4, 34), pytest.param(4, 600, 5, marks=pytest.mark.long)]
)
def test_many_or_long_trials_are_sampled(tmp_path, monkeypatch, trials, dwell, read):
    frames, bins = [], []
    monkeypatch.setattr(Effort, "least_like", lambda _, q, v, used: frames.append(q) or used)
    run = reaches(tmp_path, range(trials), dwell)
    card = run.card(lambda stretches: bins.extend(len(one.bins) for one in stretches))
    assert card["trials"] == read and card["rest_speed_mm_s"] == 0
    assert len(frames) < 100 and 0 < sum(bins) <= 3200


def test_advice_names_only_what_the_run_lacks():
    card = dict.fromkeys(advice.SHOWN, 9.0) | {"mean_activation": 1, "rest_least_activation": 0}
    card["limits"] = dict.fromkeys(advice.SHOWN, 1.0)
    plain = {"task.effort_cost": 0.3, "controller.cell": "rnn", "task.playback": 1}
    weights = ("command_change", "unit_change", "rates")
    tuned = plain | {f"penalties.{name}": 2 for name in weights} | {"task.tolerance": 0.001}
    tuned |= {"controller.cell": "leaky", "task.effort_on": "activation"}

    def named(keys):
        text = " ".join(advice.warnings_on(card, keys))
        return set(re.findall(r"(use|set|raise|lower) (preset=\w+|\w+\.[\w=]+)", text))

    raised = {"task.effort_cost", *(f"penalties.{name}" for name in weights)}
    assert named(tuned) == {("raise", key) for key in raised}
    assert {key for _, key in named(plain)} == raised | {
        "preset=relaxed", "preset=physiological", "task.effort_on=activation", "task.tolerance",
        "controller.cell=leaky",
    }  # fmt: skip
    del plain["controller.cell"]  # as with a network of the user's own
    assert ("set", "controller.cell=leaky") not in named(plain)


def test_an_old_run_gets_a_card_from_its_rollouts(saved_run, capsys):
    run, metrics = OpenedRun(saved_run), read_metrics(saved_run / "eval")
    assert "card" not in metrics
    rollouts = [np.load(path) for path in (saved_run / "eval").glob("*.npz")]
    mean = np.concatenate([one["activation"][one["scored"]] for one in rollouts]).mean()
    section = "".join(card_section(run, metrics))
    assert f"mean activation is {mean:.2g}," in section and "3 of 3 trials" in section
    assert "task" not in vars(run)  # which would need the network's code

    card = cycles(saved_run / "planted").card() | {"ripple": 0.1234, "warnings": ["<b>Calm down"]}
    section = "".join(card_section(run, metrics | {"card": card}))
    assert "12.34%" in section and "&lt;b&gt;Calm down" in section
    Terminal().scores(metrics | {"card": card}, saved_run)
    printed = capsys.readouterr().out
    assert "excess activation 1.4×, ripple 12.34%" in printed and "Advice: <b>Calm" in printed


@pytest.mark.long
def test_evaluate_writes_the_card_apart_from_the_warnings(saved_run, tmp_path):
    motorloop.evaluate(saved_run, out=tmp_path / "elsewhere")
    metrics = read_metrics(tmp_path / "elsewhere")
    assert "task.effort_cost" in metrics["card"]["warnings"][0]
    assert ["failed to track" in warning for warning in metrics["warnings"]] == [True]


def test_the_monkeys_emg_has_its_known_ripple(data_root):
    files = (data_root / "musim-published" / f"emg_{split}.pkl" for split in ("train", "test"))
    cycles = [values for path in files for values in load_pickle(path).values()]
    found = [measures.cycle_ripple(x, np.zeros((len(x), 1)), len(x)) for x in cycles]
    powers = [np.sum(abs(np.fft.rfft(x - x.mean(0), axis=0)) ** 2, 1) for x in cycles]
    assert found == pytest.approx([power[7:].sum() / power.sum() for power in powers], rel=1e-3)
    assert np.mean(found) == pytest.approx(0.004, abs=5e-4)
