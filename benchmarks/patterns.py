"""Trains the learners of on/off patterns beside their baselines, on the maze and on the arm."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import harness
import numpy as np
from harness import span
from matplotlib.figure import Figure
from switching import on_own_defaults

SOFTMAX = "learner.name=softmax_actor_critic"
# Like the shipped settings, the baselines' were chosen on seeds 100 and up.
FAST_SOFTMAX = [SOFTMAX, "learner.learning_rate=0.01"]
FIXED = {
    "actor_critic": [],
    "reinforce": ["learner.name=reinforce"],
    "dpg": ["learner.name=dpg"],
    "softmax, 16 actions": [*FAST_SOFTMAX, "task.actuators=4"],
    "softmax, 256 actions": [*FAST_SOFTMAX, "task.actuators=8"],
    "softmax, 4,096 actions": FAST_SOFTMAX,
    "per_electrode": ["learner.name=per_electrode"],
}
GROWING = {
    "keeping the policy": [],
    "restarting": ["learner.reset=everything"],
    "widening a softmax": [SOFTMAX],
    "lifelong_dpg": ["learner.name=lifelong_dpg"],
}
ARM = {
    "lifelong_actor_critic": [],
    "per_electrode": [
        "learner.name=per_electrode", "learner.learning_rate=0.001",
        "learner.feature_learning_rate=0.003", "learner.discount=0.9", "learner.trace=0.5",
        "learner.decay_updates=12000",
    ],
}  # fmt: skip


class Group(harness.Seeds):
    """One setting over its seeds. A finished sweep in `out` is read, and not trained again."""

    def __init__(self, config: str, overrides: Sequence[str], seeds: Sequence[int], out: Path):
        timing = out / harness.TIMING
        if not timing.exists():
            overrides = on_own_defaults(config, overrides)
            words = ["sweep", config, *overrides, f"seed={','.join(map(str, seeds))}"]
            timing.write_text(json.dumps(harness.measure(words, out).seconds))
        self.seconds = json.loads(timing.read_text())
        super().__init__(out / f"seed={seed}" for seed in seeds)

    @property
    def total_return(self) -> np.ndarray:
        steps, rewards = self.curve("task/reward")
        return rewards @ np.diff(steps, prepend=0)

    def summary(self) -> dict[str, str]:
        r2 = self.curve("embedding_r2")[1]
        total, success = self.total_return / 1000, self.curve("success")[1]
        losses = np.flatnonzero(np.diff(self.curve("actions")[1][0]) < 0)
        around = {
            f"Success just {when} the loss": span(success[:, loss + lag])
            for loss in losses
            for lag, when in enumerate(("before", "after"))
        }
        return {
            "Test success of the best checkpoint": span(self.scores("test")),
            **around,
            "Success at the end": span(success[:, -1]),
            "Total return (thousands), mean ± SE": (
                f"{total.mean():,.0f} ± {total.std(ddof=1) / len(total) ** 0.5:,.0f}"
                * bool(total.any())
            ),
            "Embedding R²": span(r2[:, -1]) if r2.size else "",
            "Masked actions run": str(self.curve("learner/masked_count")[1][:, -1].sum()),
        }


def plot(parts: dict[str, dict[str, Group]], path: Path) -> None:
    figure = Figure(figsize=(5 * len(parts), 4.8), layout="constrained")
    panels = figure.subplots(1, len(parts), squeeze=False)[0]
    for axes, (title, groups) in zip(panels, parts.items(), strict=True):
        for name, group in groups.items():
            steps, success = group.curve("success")
            axes.plot(steps / 1000, success.mean(0), label=name)
            axes.fill_between(steps / 1000, *np.percentile(success, [25, 75], 0), alpha=0.15)
        for change in np.flatnonzero(np.diff(group.curve("actions")[1][0])):
            axes.axvspan(*steps[change : change + 2] / 1000, color="0.9", zorder=0)
        axes.set(title=title, xlabel="thousands of steps, adaptation included", ylabel="success")
        axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)
    figure.savefig(path, dpi=80)


PARTS = {
    "maze_embedding": (FIXED, 10),
    "maze_lifelong": (GROWING, 10),
    "arm_stimulation": (ARM, 3),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--configs", nargs="+", choices=PARTS, default=list(PARTS))
    harness.add_first_seed(parser)
    options, parts = parser.parse_args(), {}
    first = options.first_seed
    for config in options.configs:
        settings, count = PARTS[config]
        seeds = range(first, first + count)
        parts[config] = groups = {
            name: Group(config, overrides, seeds, options.out / config / name)
            for name, overrides in settings.items()
        }
        rows = {name: group.summary() for name, group in groups.items()}
        headers = [config, *next(iter(rows.values()))]
        harness.print_table(headers, [[name, *row.values()] for name, row in rows.items()])
    plot(parts, options.out / "patterns.png")


if __name__ == "__main__":
    main()
