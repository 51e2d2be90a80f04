"""Tells, from a run's log, when it has diverged so that training on would be of no use."""

from typing import Any

import jax
import numpy as np

# A few episodes may blow up while a controller explores, and it learns to avoid that.
LEAST_FAILURES = 20
DIVERGED_SHARE = 0.9
BODY_ADVICE = (
    "Check the model's gears, forces, masses and timestep: it must stay stable in MuJoCo under "
    "any command."
)
LEARNER_ADVICE = "Try a lower learner.learning_rate, and check any terms or rewards of your own."


class Watch:
    """Of one run. `cause` is empty until it has diverged."""

    def __init__(self, totals: dict[str, Any]):
        """`totals` is the row of the step that training starts from."""
        self.cause = ""
        self._sound = totals

    def look(self, row: dict[str, Any], params: Any) -> None:
        """`params` are None where there is no evaluation. It may blank a misleading value."""

        def since_sound(name: str) -> int:
            return row.get(name, 0) - self._sound.get(name, 0)

        diverged, episodes = since_sound("task/diverged_count"), since_sound("task/episode_count")
        skipped = since_sound("learner/skipped_count")
        if diverged > DIVERGED_SHARE * episodes:
            # A diverged body is put back where it stood, which is close to its target.
            row["task/distance_mm"] = float("nan")
            if diverged >= LEAST_FAILURES:
                self.cause = (
                    f"the simulation diverged in {diverged:,} of the last {episodes:,} episodes. "
                    + BODY_ADVICE
                )
        elif skipped and not since_sound("learner/update_count"):
            if skipped >= LEAST_FAILURES:
                self.cause = (
                    f"the gradient diverged in each of the last {skipped:,} updates. "
                    f"{BODY_ADVICE} {LEARNER_ADVICE}"
                )
        else:
            self._sound = dict(row)
        if any(np.isnan(leaf).any() for leaf in jax.tree.leaves(params)):
            self.cause = self.cause or f"the controller's weights diverged. {LEARNER_ADVICE}"


def cause_in_evaluation(metrics: dict[str, Any]) -> str:
    """For a run too short to be stopped early, in which even the best checkpoint has no score."""
    training = [row for row in metrics["conditions"].values() if row["split"] == "train"]
    if any(row.get("rmse_mm", row.get("return")) is not None for row in training):
        return ""
    return f"the simulation diverged in every training condition. {BODY_ADVICE}"
