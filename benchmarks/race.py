"""Error against wall time, for our learners and for other libraries, one at a time.

On µSim's monkey task, all six speeds must come within 2 mm. On a two-joint arm, all eight reaches
must end within 10 mm. What an earlier call left in --out stays in the table.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import harness
import numpy as np
import tracking
from matplotlib.figure import Figure
from peers import reach

GOALS_MM = {"Monkey cycling": 2.0, "Two-joint reach": reach.GOAL_MM}
MONKEY, REACH = GOALS_MM


class Contender(NamedTuple):
    title: str
    course: str
    source: str  # a shipped config, or a script in `peers`
    is_ours: bool = False
    flags: tuple[str, ...] = ()


CONTENDERS = {
    # The peers are scored every 4 s, and 10,000 steps take SAC about as long.
    "sac": Contender(
        "Motorloop, SAC", MONKEY, "monkey_cycling", True, ("train.evaluate_every=10000",)
    ),
    "bptt": Contender("Motorloop, bptt", MONKEY, "monkey_bptt", is_ours=True),
    "sb3": Contender("Stable-Baselines3 SAC on MuJoCo", MONKEY, "sb3_sac.py"),
    "brax": Contender("Brax PPO on MJX", MONKEY, "brax_ppo.py"),
    "reach": Contender("Motorloop, bptt", REACH, "motorloop_reach.py", is_ours=True),
    "motornet": Contender("MotorNet", REACH, "motornet_reach.py"),
    "motornet128": Contender(
        "MotorNet, 128 units", REACH, "motornet_reach.py", False, ("--units=128",)
    ),
}

Curves = dict[Contender, list[list[harness.Row]]]  # one log for each seed


def run_config(contender: Contender, folder: Path, options: argparse.Namespace) -> None:
    trials = {}
    for seed in options.seeds:
        words = [f"data.root={options.data}", f"seed={seed}", *contender.flags]
        trials[f"Seed {seed}"] = trial = harness.train(contender.source, words, folder / str(seed))
        (folder / f"{seed}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in trial.rows))
    tracking.print_summaries(trials, [GOALS_MM[MONKEY], 1, 0.3])


def run_script(contender: Contender, folder: Path, options: argparse.Namespace) -> None:
    python = sys.executable if contender.is_ours else options.peer_python
    flags = {"max-seconds": options.cap, "goal-mm": GOALS_MM[contender.course]}
    flags |= {"data": options.data} if contender.course == MONKEY else {}
    for seed in options.seeds if contender.is_ours else options.peer_seeds:
        own = flags | {"seed": seed, "out": folder / f"{seed}.jsonl"}
        command = [python, Path(__file__).parent / "peers" / contender.source, *contender.flags]
        command += [f"--{flag}={value}" for flag, value in own.items()]
        settings = os.environ | {"PYTHONPATH": harness.search_path(harness.REPOSITORY)}
        subprocess.run(command, check=True, stdout=sys.stderr, env=settings)


def evaluations(path: Path) -> list[harness.Row]:
    return [row for row in harness.read_rows(path) if "rmse_mm" in row]


def standing(log: list[harness.Row], goal_mm: float) -> str:
    if arrived := harness.first_within(log, goal_mm):
        return f"{arrived['seconds']:.1f} s, {arrived['step']:,} steps"
    best, last = min(map(harness.worst_error, log)), log[-1]
    return f"not in {last['seconds']:.0f} s, {last['step']:,} steps; best {best:.1f} mm"


def lead(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.1f}" if np.isfinite([theirs, ours]).all() else "one did not arrive"


def print_standings(course: str, curves: Curves) -> None:
    goal, never = GOALS_MM[course], {"seconds": np.inf}
    medians = {
        one: np.median([(harness.first_within(log, goal) or never)["seconds"] for log in logs])
        for one, logs in curves.items()
    }
    ours = [one for one in curves if one.is_ours]
    rows = [
        [one.title, "<br>".join(standing(log, goal) for log in logs)]
        + ["" if one.is_ours else lead(medians[one], medians[own]) for own in ours]
        for one, logs in curves.items()
    ]
    ratios = [f"Times {own.title}, in medians" for own in ours]
    harness.print_table([course, f"All within {goal:g} mm", *ratios], rows)


def draw(courses: dict[str, Curves], path: Path) -> None:
    figure = Figure(figsize=(5.5 * len(courses), 4.2), layout="constrained")
    panels = figure.subplots(1, len(courses), squeeze=False)[0]
    for axes, (course, curves) in zip(panels, courses.items(), strict=True):
        axes.axhline(GOALS_MM[course], color="0.6", linestyle=":")
        for index, (one, logs) in enumerate(curves.items()):
            for seed, rows in enumerate(logs):
                points = [row["seconds"] for row in rows], list(map(harness.worst_error, rows))
                label = None if seed else one.title
                axes.loglog(*points, color=f"C{index}", linewidth=1.2, label=label)
        axes.set(title=course, xlabel="wall time, compiling included (s)", ylabel="worst RMSE (mm)")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, fontsize="small")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a µSim checkout")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--peer-seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--cap", type=float, default=1800, help="seconds for each peer")
    parser.add_argument(
        "--peer-python", default=sys.executable, help="where the peers are installed"
    )
    options = parser.parse_args()
    courses: dict[str, Curves] = {}
    for name, contender in CONTENDERS.items():
        folder = options.out / name
        if name in options.only:
            run = run_script if contender.source.endswith(".py") else run_config
            run(contender, folder, options)
        if logs := list(filter(None, map(evaluations, sorted(folder.glob("*.jsonl"))))):
            courses.setdefault(contender.course, {})[contender] = logs
    draw(courses, options.out / "race.png")
    for course, curves in courses.items():
        print_standings(course, curves)


if __name__ == "__main__":
    main()
