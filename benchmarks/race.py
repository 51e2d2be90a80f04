"""Error against wall time on µSim's monkey task: our two learners and two peers, one at a time."""

import argparse
import subprocess
import sys
from pathlib import Path

import harness
import tracking
from matplotlib.figure import Figure

GOAL_MM = 2.0
OURS = {"Motorloop, SAC": "monkey_cycling", "Motorloop, bptt": "monkey_bptt"}
PEERS = {"Stable-Baselines3 SAC on MuJoCo": "sb3_sac", "Brax PPO on MJX": "brax_ppo"}

Curves = dict[str, list[list[harness.Row]]]  # for each contender, one log per seed


def race(options: argparse.Namespace) -> Curves:
    curves: Curves = {}
    for name, config in OURS.items():
        trials = {
            f"Seed {seed}": harness.train(
                config,
                [f"data.root={options.data}", f"seed={seed}"],
                options.out / config / str(seed),
            )
            for seed in options.seeds
        }
        curves[name] = [trial.rows for trial in trials.values()]
        tracking.print_summaries(trials, [GOAL_MM, 1, 0.3])
    for name, script in PEERS.items():
        log = options.out / f"{script}.jsonl"
        flags = {"data": options.data, "out": log, "max-seconds": options.cap, "goal-mm": GOAL_MM}
        command = [options.peer_python, Path(__file__).parent / "peers" / f"{script}.py"]
        command += [f"--{flag}={value}" for flag, value in flags.items()]
        subprocess.run(command, check=True, stdout=sys.stderr)
        curves[name] = [harness.read_rows(log)]
    return curves


def evaluations(log: list[harness.Row]) -> list[harness.Row]:
    return [row for row in log if "rmse_mm" in row]


def standing(log: list[harness.Row]) -> str:
    arrived, last = harness.first_within(log, GOAL_MM), evaluations(log)[-1]
    if arrived:
        return f"{arrived['seconds']:.0f} s, {arrived['step']:,} steps"
    best = min(map(harness.worst_error, log))
    return f"not in {last['seconds']:.0f} s, {last['step']:,} steps; best {best:.1f} mm"


def draw(curves: Curves, path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.axhline(GOAL_MM, color="0.6", linestyle=":")
    for index, (name, logs) in enumerate(curves.items()):
        for seed, rows in enumerate(map(evaluations, logs)):
            points = [row["seconds"] for row in rows], list(map(harness.worst_error, rows))
            axes.loglog(*points, color=f"C{index}", linewidth=1.2, label=None if seed else name)
    axes.set(xlabel="wall time, compiling included (s)", ylabel="RMSE of the worst speed (mm)")
    axes.legend(loc="lower left", fontsize="small")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a µSim checkout")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="peers use seed 0")
    parser.add_argument("--cap", type=float, default=1800, help="seconds for each peer")
    parser.add_argument(
        "--peer-python", default=sys.executable, help="where the peers are installed"
    )
    options = parser.parse_args()
    curves = race(options)
    draw(curves, options.out / "race.png")
    rows = [(name, "<br>".join(map(standing, logs))) for name, logs in curves.items()]
    harness.print_table(["", f"All six speeds within {GOAL_MM:g} mm"], rows)


if __name__ == "__main__":
    main()
