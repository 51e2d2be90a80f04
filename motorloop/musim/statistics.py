"""µSim's per-episode training statistics, from a log that keeps means over stretches of steps."""

import json
from pathlib import Path

import numpy as np

NAMES = ("rewards", "steps", "policy_loss", "critic_loss")


def episode_statistics(log: Path, repeat: int) -> dict[str, np.ndarray]:
    """One entry per episode: the mean of the episodes that ended between the same log points."""
    # A kill can cut the last row short, before its newline.
    rows = [json.loads(line) for line in log.read_text(encoding="utf-8").split("\n")[:-1] if line]
    means, counts = [], []
    logged_step = counted_step = counted_episodes = 0
    reward = 0.0
    for row in rows:
        terms = np.array([v for name, v in row.items() if name.startswith("reward/")], float)
        reward += terms.sum() * (row["step"] - logged_step)
        logged_step = row["step"]
        if not (ended := row.get("task/episode_count", 0) - counted_episodes):
            continue
        # Each episode spends one step on its reset.
        commands = (row["step"] - counted_step) / ended - 1
        losses = [row.get(f"learner/{name}_loss") for name in ("actor", "critic")]
        learning = row.get("learner/update_count") != 0
        means.append([reward / ended, commands * repeat, *(losses if learning else [None, None])])
        counts.append(ended)
        counted_step, counted_episodes, reward = row["step"], counted_episodes + ended, 0.0
    table = np.repeat(np.array(means, float).reshape(-1, len(NAMES)), np.array(counts, int), 0)
    return dict(zip(NAMES, table.T, strict=True))
