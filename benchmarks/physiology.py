"""Trains the physiological configs, and measures their movements, muscles and units."""

import argparse
import json
from pathlib import Path
from typing import Any

import harness
import numpy as np
from scipy.signal import find_peaks

import motorloop
from mjx_envs.bodies.leverage import marker_accelerations
from motorloop.runs.opening import OpenedRun

SAC = [
    "learner.name=sac", "learner.learning_rate=3e-3", "learner.decay_updates=7000",
    "learner.final_rate=0.1", "penalties.rates=1e-4", "train.num_envs=128",
    "train.max_steps=896000", "train.evaluate_every=89600",
]  # fmt: skip
NO_DELAYS = ["task.delay=0", "task.proprioceptive_delay=0", "task.command_delay=0"]
SETTINGS = {
    "reaching": ["monkey_reaching"],
    "reaching_sac": ["monkey_reaching", *SAC],
    "cycling": ["monkey_physiological"],
    "cycling_effort": ["monkey_physiological", "task.effort_cost=10"],
    "delayed": ["delayed_reach"],
    "fast_reach": [
        "delayed_reach", "data.duration=0.25", "data.train_degrees=[0,45,90,135,180,225,270,315]",
        "data.test_degrees=[]",
    ],
    "own_speed": [
        "monkey_bptt", "task.playback=1", "task.vary.time=[0.8,1.1]", "task.effort_cost=0.03",
        "penalties.rates=1e-4",
    ],
    "default": ["arm_cycling"],
}  # fmt: skip
SETTINGS["fast_reach_undamped"] = [*SETTINGS["fast_reach"], "task.velocity_weight=0"]
# `monkey_reaching`, with one ingredient taken out.
WITHOUT = {
    "leaky_units": ["controller.cell=rnn", "controller.input_gain=1", "learner.learning_rate=1e-3"],
    "strong_inputs": ["controller.input_gain=1"],
    "noise": ["controller.noise=0", "task.signal_noise=0"],
    "delays": NO_DELAYS,
    "receptors": ["task.senses=[muscle_length,muscle_velocity,position,goal,go]"],
    "reflex": ["task.reflex_gain=0"],
    "effort": ["task.effort_on=command", "task.effort_cost=0.3"],
    "smoothness": ["penalties.command_change=0", "penalties.unit_change=0"],
    "tolerance": ["task.tolerance=0"],
    "variation": ["task.vary.chance=0"],
    "rate_penalty": ["penalties.rates=0"],
}
SETTINGS |= {f"without_{name}": ["monkey_reaching", *words] for name, words in WITHOUT.items()}
ROOTS = {"monkey_reaching": "reaching/hatsopoulos", "monkey_physiological": "musim"}
ROOTS["monkey_bptt"] = "musim"
LOADS = {"right": [1, 0, 0], "left": [-1, 0, 0], "ahead": [0, 1, 0], "back": [0, -1, 0]}
BURST = 0.1  # the least size of a burst, as a share of the agonists' range
CARD = ("excess_activation", "ripple", "rest_speed_mm_s", "rest_activation", "tangling")


def second_burst(opened: OpenedRun, rollout: Any, signal: str) -> tuple[bool, bool]:
    """Whether the agonists rise again after an antagonist burst, and whether they then fall too.

    Muscles are grouped, and weighed, by how they first speed the hand along the reach.
    """
    setup, target = opened.setup, rollout["target"][:, 0]
    effects = marker_accelerations(setup.model, setup.body_index.marker_points, rollout["qpos"][0])
    along = effects @ (target[-1] - target[0])
    moving = np.flatnonzero(np.abs(np.diff(target, axis=0)).any(1))
    # From 150 ms before the movement until 200 ms after it.
    rows = slice(moving[0] - 15, moving[-1] + 20)
    agonist, antagonist = (rollout[signal][rows] @ np.maximum(sign * along, 0) for sign in (1, -1))
    first, braking, least = agonist.argmax(), antagonist.argmax(), BURST * np.ptp(agonist)
    if braking <= first or braking not in find_peaks(antagonist, prominence=least)[0]:
        return False, False
    rise = agonist[first:] - np.minimum.accumulate(agonist[first:])
    peaks = find_peaks(agonist, prominence=least)[0]
    return bool(rise[braking - first :].max() >= least), bool((peaks > braking).any())


def worst_end(conditions: dict[str, Any], resized: bool = False) -> float:
    names = (n for n in conditions if n.startswith("reach") and n.endswith("mm") == resized)
    return max(conditions[name]["final_mm"] for name in names)


def response_ms(run: Path) -> float:
    """From a push to the first change of any command."""
    calm, pushed = (np.load(run / "eval" / f"{name}.npz") for name in ("catch", "catch_pushed"))
    onset = dict(zip(pushed["event_names"], pushed["event_times"], strict=True))["push"]
    changed = np.abs(pushed["ctrl"] - calm["ctrl"]).max(-1) > 1e-6
    return 1000 * float(pushed["time"][changed][0] - onset)


def measured(name: str, run: Path) -> dict[str, Any]:
    metrics = json.loads((run / "eval" / "metrics.json").read_text())
    conditions, opened = metrics["conditions"], OpenedRun(run)
    errors = (row["rmse_mm"] for label, row in conditions.items() if label != "catch_pushed")
    found = {"worst_rmse_mm": max(errors)} | {key: metrics["card"][key] for key in CARD}
    found["warnings"] = len(metrics["card"]["warnings"])
    if name == "delayed":
        pushes = {side: {"push": "hand", "force": force} for side, force in LOADS.items()}
        (run / "loads.yaml").write_text(json.dumps(pushes))
        motorloop.evaluate(run, experiment=run / "loads.yaml")
        loaded = (run / "experiments" / side / "metrics.json" for side in LOADS)
        found["end_mm"], found["resized_end_mm"] = (worst_end(conditions, x) for x in (False, True))
        found["loaded_end_mm"] = max(
            worst_end(json.loads(path.read_text())["conditions"]) for path in loaded
        )
        found["hold_mm"] = max(row["hold_mm"] for n, row in conditions.items() if "catch" not in n)
        found["response_ms"] = response_ms(run)
        decoding = motorloop.analyze(run, only=["goal_decoding"])["goal_decoding"]
        found |= {f"goal_r2_{model}": decoding[model] for model in ("controller", "untrained")}
    if name.startswith(("fast_reach", "delayed")):
        reaches = [np.load(path) for path in (run / "eval").glob("reach_???.npz")]
        for signal in ("ctrl", "activation"):
            counts = np.sum([second_burst(opened, rollout, signal) for rollout in reaches], 0)
            found[f"{signal}_rises_again"], found[f"{signal}_peaks_again"] = counts.tolist()
    if name.startswith(("reaching", "without")) or name == "cycling":
        analysis = motorloop.analyze(run, only=["similarity", "geometry"])
        found |= analysis["similarity"]["controller"] | analysis["geometry"]["controller"]
        found |= {model: scores["all"] for model, scores in analysis["similarity"].items()}
        found["untrained_specific"] = analysis["similarity"]["untrained"]["specific"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=list(SETTINGS), help=" ".join(SETTINGS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="finished runs are not repeated")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--timed", action="store_true", help="one at a time, from a cold cache")
    arguments = parser.parse_args()
    for name in arguments.settings:
        config, *words = SETTINGS[name]
        words += [f"data.root={arguments.data / ROOTS[config]}"] if config in ROOTS else []
        rows = []
        for seed in arguments.seeds:
            run = arguments.out / f"{name}_{seed}"
            if not (saved := run / "measured.json").exists():
                timing = {}
                if arguments.timed:
                    timing["seconds"] = harness.train(config, [*words, f"seed={seed}"], run).seconds
                elif not (run / "eval").exists():
                    motorloop.train(config, [*words, f"seed={seed}"], out=run, progress=lambda _: 0)
                saved.write_text(json.dumps(measured(name, run) | timing))
            rows.append(json.loads(saved.read_text()))
        keys = dict.fromkeys(key for row in rows for key in row if row[key] is not None)
        harness.print_table(
            [name, *(f"Seed {seed}" for seed in arguments.seeds)],
            ([key, *(f"{row[key]:.4g}" if key in row else "" for row in rows)] for key in keys),
        )


if __name__ == "__main__":
    main()
