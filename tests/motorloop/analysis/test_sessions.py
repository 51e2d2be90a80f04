"""Scores by area and epoch, and of spindles, on runs that are written by formula."""

import json

import mujoco
import numpy as np
import pytest

from mjx_envs.bodies.builtin import load_builtin
from mjx_envs.core.movements import Condition, Signal
from motorloop.analysis import receptors
from motorloop.analysis.against_neurons import against_neurons
from motorloop.analysis.breakdown import epochs_of
from motorloop.analysis.run_data import RunData
from motorloop.analysis.wording import verdict
from motorloop.config.loading import Request
from motorloop.data.sessions.grouping import averaged
from motorloop.evaluation.scores import spread
from motorloop.reports.score_tables import score_tables
from tests.motorloop.analysis.runs import save_setup

RATE, TIME = 50, np.arange(51) / 50
EVENTS, ONSET = {"cue": -0.2, "go": 0.3}, 0.5
ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False)


def saved(path, conditions, rollout):
    """`rollout` gives a condition's arrays at some seconds of its recording."""
    config = Request.read("arm_cycling", {"task.loop": False}).resolve(accelerator=False)
    folder, setup = save_setup(path, config, conditions)
    for trial in setup.trials:
        steps = np.arange(trial.scored.stop + 1) * config.task.action_repeat + trial.clock
        seconds = steps * setup.model.opt.timestep - config.task.hold
        still = dict.fromkeys(("obs", "hidden", "untrained", "activation"), 0 * seconds[:, None])
        np.savez(folder.evaluation / trial.name, **still | rollout(trial.condition, seconds))
    metrics = {"step": 1, "conditions": {trial.name: {"split": "train"} for trial in setup.trials}}
    (folder.evaluation / "metrics.json").write_text(json.dumps(metrics))
    return RunData(folder.path)


def tuned(index, seconds):
    """In a way that no null knows of."""
    phases = np.random.default_rng(index).uniform(0, 2 * np.pi, 4)
    return np.sin(9 * seconds[:, None] + phases)


def test_a_match_is_found_in_its_own_area_and_epoch_under_the_true_ceiling(tmp_path):
    random, conditions, clean = np.random.default_rng(0), [], []
    weights = random.normal(size=(4, 20))
    for index, angle in enumerate(ANGLES):
        other = tuned(index + 100, TIME) @ weights
        clean.append(
            np.c_[np.where(TIME[:, None] < ONSET, tuned(index, TIME) @ weights, other), other]
        )
        mean, repeats = averaged(clean[-1] + random.normal(0, 2, (10, len(TIME), 40)))
        path = np.outer(np.clip(TIME - ONSET, 0, 1), [np.cos(angle), np.sin(angle), 0])
        neurons = Signal(mean, RATE, areas=("PMd",) * 20 + ("M1",) * 20)
        about = {"onset": ONSET, "events": EVENTS, "repeats": repeats}
        conditions.append(
            Condition(f"c{index}", "train", Signal(path[:, None], RATE), neurons, **about)
        )
    run = saved(tmp_path, conditions, lambda index, at: {"hidden": tuned(index, at)})
    found = against_neurons(run, ["breakdown"], trials=run.repeats)["breakdown"]

    assert list(found) == ["all", "PMd", "M1"]
    assert list(found["M1"]) == ["whole", "delay", "reaction", "movement"]
    means = np.array([condition.neurons.values for condition in conditions])
    true_ceiling = 1 - np.mean((means - clean) ** 2) / means.var((0, 1)).mean()
    assert found["all"]["whole"]["ceiling"] == pytest.approx(true_ceiling, abs=0.01)
    delay = found["PMd"]["delay"]
    assert delay["r2"]["controller"] == pytest.approx(delay["ceiling"], abs=0.08)
    assert (
        max(found[a][e]["r2"]["controller"] for a, e in [("M1", "delay"), ("PMd", "movement")])
        < 0.3
    )
    assert "for PMd neurons in" in verdict({"breakdown": found})[0]
    for result in (found, spread([found, found])):
        assert len(next(score_tables({"breakdown": result})).rows) == 12


def test_epochs_follow_the_events_within_the_recording():
    def epochs(**events):
        return epochs_of(Condition("", "train", None, onset=0.6, events=events), 1.2)

    assert epochs() == {"preparation": (0, 0.6), "movement": (0.6, 1.2)}
    passive = Condition("", "train", None, onset=0.6, events={"bump": 0.5})
    assert epochs_of(passive, 1.2, others_go=True) == {"baseline": (0, 0.5), "bump": (0.5, 0.65)}
    assert epochs(cue=0.1, go=0.58, arrive=1.0, bump=1.1) == {
        "baseline": (0, 0.1),
        "delay": (0.1, 0.58),
        "movement": (0.6, 1.0),
        "bump": (1.1, 1.2),
        "hold": (1.0, 1.2),
    }


@pytest.mark.parametrize("code", ["spindles", "kinematics", "speed"])
def test_spindles_win_only_where_the_neurons_follow_them(tmp_path, monkeypatch, code):
    """Muscle lengths and speeds come from C MuJoCo, along known joint angles."""
    monkeypatch.setattr(receptors, "CONTROL_SEEDS", 2)
    model, random = load_builtin("primate_arm", contacts=False).model, np.random.default_rng(0)
    data, conditions, lengths = mujoco.MjData(model), [], []
    for index in range(8):
        hertz, phase = random.uniform([[3], [0]], [[8], [6]], (2, 2))
        states = []
        for now in TIME:
            data.qpos = [0.6, 1.6] + 0.4 * np.sin(hertz * now + phase)
            data.qvel = 0.4 * hertz * np.cos(hertz * now + phase)
            mujoco.mj_forward(model, data)
            states.append(
                np.r_[data.site("hand").xpos, data.actuator_length, data.actuator_velocity]
            )
        hand, length, stretching = np.split(np.array(states), [3, 9], axis=1)
        velocity = np.gradient(hand[:, :2], TIME, axis=0)
        drive = {
            "spindles": np.sign(stretching) * abs(stretching) ** 0.6,
            "kinematics": velocity,
            "speed": np.linalg.norm(velocity, axis=1, keepdims=True),
        }[code]
        rates = drive @ np.random.default_rng(1).normal(size=(drive.shape[1], 12))
        neurons = Signal(rates + random.normal(0, 0.02, rates.shape), RATE)
        conditions.append(Condition(f"c{index}", "train", Signal(hand[:, None], RATE), neurons))
        lengths.append(length)

    def rollout(index, seconds):
        length = np.transpose([np.interp(seconds, TIME, own) for own in lengths[index].T])
        return {"muscle_length": length, "activation": 0 * length}

    found = receptors.against_receptors(saved(tmp_path, conditions, rollout))
    beaten = {name for name, lead in found["leads"]["spindles"].items() if lead["beaten"]}
    assert ("not merely" in verdict({"receptors": found})[0]) == (code == "spindles")
    if code == "spindles":
        assert len(beaten) == 4 and found["r2"]["active_spindles"]["value"] > 0.9
    else:
        assert ("kinematics" if code == "kinematics" else "kinematics_and_speed") not in beaten
    assert len(next(score_tables({"receptors": spread([found, found])})).rows) == 6
