"""Sessions of trials: a synthetic one at full size, and two real ones.

`maze` prepares a synthetic session of MC_Maze's size and layout, and compares the rates with those
that were planted. `chewie` and `area2` train on real sessions, and then analyze the runs.

    python benchmarks/sessions.py maze chewie area2 --data DATA --out FOLDER
"""

import argparse
import json
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from harness import REPOSITORY, cpu_seconds, measure, print_table, span

from motorloop.data.sessions.sampling import SMOOTHING
from tests.motorloop.data.sessions.maze import Maze

EXAMPLES = REPOSITORY / "examples"
GROUPINGS = ("[trial_type]", "[trial_type,trial_version]")


def correlation(ours: np.ndarray, planted: np.ndarray) -> float:
    """Of [..., units]. Each unit's mean is taken out, so its baseline alone would score 0."""
    ours, planted = (x.reshape(-1, x.shape[-1]) for x in (ours, planted))
    return float(
        np.corrcoef((ours - ours.mean(0)).ravel(), (planted - planted.mean(0)).ravel())[0, 1]
    )


def recovery(session: Maze, path: Path) -> list[str]:
    saved = np.load(path)
    time, rates, keys = saved["time"], saved["neurons"], np.c_[session.maze + 1, session.version]
    planted = []
    for label in saved["labels"]:
        values = list(map(int, label.split("_")))
        planted.append(
            session.mean_rates(np.flatnonzero((keys[:, : len(values)] == values).all(1)), time)
        )
    go = saved["event_times"][:, [list(saved["event_names"]).index("go")]]
    truth, delay = np.array(planted), time < go
    pairs = (rates, truth), (rates[delay], truth[delay]), (np.roll(rates, len(go) // 4, 0), truth)
    trials, signal = saved["count"].mean(), truth.var((0, 1)).mean()
    poisson = truth.mean() / (2 * np.sqrt(np.pi) * SMOOTHING * trials)
    found = *(correlation(*pair) for pair in pairs), np.sqrt(signal / (signal + poisson))
    return [f"{len(rates)} × {trials:.0f}", *(f"{r:.3f}" for r in found)]


def maze(arguments: argparse.Namespace) -> None:
    rows = []
    for seed in arguments.seeds:
        session, folder = Maze(seed=seed), arguments.out / f"maze{seed}"
        folder.mkdir(parents=True, exist_ok=True)
        # Elsewhere, since a command's peak of memory starts from that of this process.
        with ProcessPoolExecutor(1) as pool:
            file = pool.submit(session.write, folder / "synthetic_train.nwb", True).result()
        # The finer grouping shows how r depends on the trials in a mean, which one seed does.
        for grouping in GROUPINGS[: 1 + (seed == arguments.seeds[0])]:
            words = [
                str(EXAMPLES / "mc_maze.yaml"),
                f"data.root={folder}",
                f"data.group_by={grouping}",
            ]
            before = cpu_seconds(own=False)
            trial = measure(["check", *words], folder)
            cost = trial.seconds, cpu_seconds(own=False) - before, trial.peak_bytes / 1e9
            found = recovery(session, folder / "trials.npz")
            rows.append(
                [seed, f"{session.stop[-1] / 3600:.2f}", *found, *(f"{x:.3g}" for x in cost)]
            )
        file.unlink()
    headers = ["Seed", "Hours", "Conditions × trials", "r", "r in the delay", "r, mislabelled"]
    print_table([*headers, "Poisson limit", "Seconds", "CPU seconds", "Peak GB"], rows)


def analyses(
    arguments: argparse.Namespace, name: str, *overrides: str, only: Sequence[str] = ()
) -> list[Any]:
    """Of each seed's run, with the runs' tracking errors."""
    from motorloop import analyze

    out, seeds = arguments.out / name, ",".join(map(str, arguments.seeds))
    words = [str(EXAMPLES / f"{name}.yaml"), f"data.root={arguments.data / 'reaching' / name}"]
    if not (out / "sweep.json").exists():
        measure(["sweep", *words, f"seed={seeds}", *overrides], out)
    (setting,) = analyze(out, only=only)["settings"]
    found = [json.loads((out / run / "analysis.json").read_text()) for run in setting["runs"]]
    errors = [np.mean([row["rmse_mm"] for row in x["conditions"].values()]) for x in found]
    print(f"\n{name}: mean RMSE {span(np.array(errors))} mm")
    return found


def chewie(arguments: argparse.Namespace) -> None:
    found = analyses(arguments, "chewie")
    whole = [result["breakdown"]["all"]["whole"] for result in found]
    rows = [
        [
            model,
            *(span(np.array([x[score][model] for x in whole])) for score in ("r2", "similarity")),
            sum(x["leads"][model]["beaten"] for x in whole) if model != "controller" else "",
        ]
        for model in whole[0]["r2"]
    ]
    halves = found[0]["similarity"]["trial_halves"]["all"]
    rows.append(["ceiling; half of the trials", f"{whole[0]['ceiling']:.2f}", f"{halves:.2f}", ""])
    print_table(["Model", "Held-out R², pooled", "Similarity", "Seeds that beat its R²"], rows)


def area2(arguments: argparse.Namespace) -> None:
    """Only the active spindles depend on the controller, and so on the seed."""
    steps = ["train.max_steps=200000", "learner.decay_updates=390", "train.evaluate_every=100000"]
    found = [x["receptors"] for x in analyses(arguments, "area2", *steps, only=["receptors"])]
    rows = []
    for model, own in found[0]["r2"].items():
        row = [model, own["features"], span(np.array([x["r2"][model]["value"] for x in found]), 3)]
        for spindles in found[0]["leads"].values():
            words = "{value:+.4f} ({low:+.4f} to {high:+.4f}), {neurons_better} neurons"
            row.append(words.format(**spindles[model]) if model in spindles else "")
        rows.append(row)
    print(found[0]["compared"])
    leads = ["Spindles' lead (95%)", "Active spindles' lead, first seed"]
    print_table(["Model", "Features", "Held-out R²", *leads], rows)


def main() -> None:
    parts = {"maze": maze, "chewie": chewie, "area2": area2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=Path(), help="the folder that holds reaching/")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    arguments.data, arguments.out = arguments.data.resolve(), arguments.out.resolve()
    for name in arguments.parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
