"""Learning from pixels, beside its baselines; and what rendering and replay cost."""

import argparse
import json
import math
from pathlib import Path
from tempfile import TemporaryDirectory

import harness
import jax
import numpy as np
from harness import span
from matplotlib.figure import Figure

from motorloop.api.configs import prepare
from motorloop.builders.task import BuiltTask
from motorloop.config.loading import Request
from motorloop.training.batch import make_trainer
from motorloop.training.profile import profile_shares

SEEDS = 3
PUBLISHED_RETURN, ACTION_REPEAT = 627, 4
FROM_STATE = ["task.senses=[joints, target]", "learner.encoder=identity", "learner.decoder=none"]
SETTINGS = {
    "SAC+AE": ["reacher_pixels"],
    "No decoder": ["reacher_pixels", "learner.decoder=none"],
    "SAC from state": ["reacher_pixels", *FROM_STATE],
    "arm": ["arm_pixels"],
}


def seconds(runs: harness.Seeds) -> str:
    timings = (trial.folder / harness.TIMING for trial in runs.trials)
    return span(np.array([json.loads(path.read_text()) for path in timings]), 0)


def reacher_row(runs: harness.Seeds) -> list[str]:
    steps, returns = runs.curve("return")
    passed = [steps[row >= PUBLISHED_RETURN] * ACTION_REPEAT for row in returns]
    first = ", ".join(f"{found[0]:,}" if found.size else "never" for found in passed)
    return [span(returns[:, -1], 0), span(runs.scores("test", "return"), 0), first, seconds(runs)]


def arm_row(runs: harness.Seeds) -> list[str]:
    """By chance, a reach ends as near another episode's target as its own."""
    misses, chance = [], []
    for trial in runs.trials:
        seen, blanked = (np.load(trial.folder / "eval" / f"{x}.npz") for x in ("test", "blanked"))
        misses.append(np.linalg.norm(seen["position"] - seen["goal"], axis=-1)[:, -1].mean())
        apart = np.linalg.norm(seen["position"][:, None, -1] - blanked["goal"][:, -1], axis=-1)
        chance.append(np.mean(apart[~np.eye(len(apart), dtype=bool)] <= 0.015))
    successes = (runs.scores("test"), runs.scores("blanked"), np.array(chance))
    return [*map(span, successes), span(1000 * np.array(misses), 1), seconds(runs)]


def cost_row(name: str) -> list[str]:
    config = Request.read(name, {}).resolve(accelerator=False)
    built = BuiltTask(config, prepare(config, print))
    trainer = make_trainer([config], built)
    learner = config.learner.algorithm(built.job(config, built.trials))
    progress = trainer.advance(trainer.init(), learner.warmup_rows + 1, new_period=True)
    rows, spec = progress.learner.experience.replay.rows, built.spec
    stored = sum(leaf.nbytes for leaf in jax.tree.leaves(rows)) / rows.first.size
    frame = math.prod(spec.image.shape)
    needed = frame + 4 * (spec.obs_size - frame + spec.action_size + 1)
    with TemporaryDirectory() as folder:
        shares = profile_shares(trainer, progress, Path(folder))
    parts = (f"{shares[scope]:.1%}" for scope in ("rendering", "encoder", "decoder"))
    return [name, *parts, f"{stored:,.0f}", f"{needed:,}"]


def plot(groups: dict[str, harness.Seeds], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, runs in groups.items():
        steps, returns = runs.curve("return")
        thousands = steps * ACTION_REPEAT / 1000
        axes.plot(thousands, returns.mean(0), label=name)
        axes.fill_between(thousands, returns.min(0), returns.max(0), alpha=0.15)
    axes.plot(500, PUBLISHED_RETURN, "k*", label="SAC+AE as published, 84×84")
    axes.set(xlabel="thousands of environment steps", ylabel="return", ylim=(0, 1000))
    axes.legend(fontsize="small", loc="lower right")
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    harness.add_first_seed(parser)
    options = parser.parse_args()
    out, seeds = options.out, range(options.first_seed, options.first_seed + SEEDS)
    harness.measure_on_one_core_each(
        {
            out / name / f"seed={seed}": ["train", *words, f"seed={seed}"]
            for name, words in SETTINGS.items()
            for seed in seeds
        }
    )
    groups = {
        name: harness.Seeds(out / name / f"seed={seed}" for seed in seeds) for name in SETTINGS
    }
    headers = ["Success", "Blanked", "Chance", "Final distance (mm)", "Seconds"]
    harness.print_table(headers, [arm_row(groups.pop("arm"))])
    headers = ["Reacher", "At the end", "Test", f"Steps to {PUBLISHED_RETURN}", "Seconds"]
    harness.print_table(headers, [[name, *reacher_row(runs)] for name, runs in groups.items()])
    plot(groups, out / "pixels.png")
    headers = ["Config", "Rendering", "Encoder", "Decoder", "Bytes a step", "Frame and vectors"]
    harness.print_table(headers, [cost_row(name) for name in ("reacher_pixels", "arm_pixels")])


if __name__ == "__main__":
    main()
