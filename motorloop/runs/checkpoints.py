"""The weights and training states that a run keeps."""

import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

from agents.core.policy import Acting, Params
from agents.core.trees import from_named, to_named
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.part import calling
from motorloop.builders.task import BuiltTask
from motorloop.runs import migrations
from motorloop.runs.slots import Slot


class Checkpoints:
    """`latest` and `previous` are whole training states; `best` is a policy with its loss."""

    def __init__(self, folder: Path):
        self.previous = Slot(folder / "previous")
        self.latest = Slot(folder / "latest", older=self.previous)
        self.best = Slot(folder / "best")
        self.damaged = Slot(folder / "damaged")
        self._untrained = folder / "untrained.npz"

    def step_of(self, checkpoint: str) -> int | None:
        """Of "best" or "latest"."""
        return (self.best if checkpoint == "best" else self.latest).step

    def policy(self, checkpoint: str, built: BuiltTask) -> Params:
        """Of "best" or "latest"."""
        if checkpoint == "best":
            return self.best_policy(built.actor.param_shapes())
        learner, job = built.config.learner, built.job(built.config, built.trials)
        with calling(learner, "init"):
            shapes = jax.eval_shape(lambda: learner.init(job, jax.random.PRNGKey(0)))
        state = self.latest.restore({"learner": shapes}, built)["learner"]
        with calling(learner, "policy"):
            return jax.device_get(learner.policy(job, state))

    def fall_back(self) -> None:
        """Sets a damaged `latest` aside, and puts `previous` in its place."""
        broken, sound = self.latest.step, self.previous.step
        assert broken is not None and sound is not None
        self.latest.hand_over(broken, self.damaged)
        self.previous.hand_over(sound, self.latest)

    def save_untrained(self, params: Any) -> None:
        self._untrained.parent.mkdir(parents=True, exist_ok=True)
        draft = self._untrained.with_suffix(".tmp.npz")
        np.savez(draft, allow_pickle=False, **to_named(params))
        draft.replace(self._untrained)

    def untrained_arrays(self) -> dict[str, np.ndarray] | None:
        if not self._untrained.exists():
            return None
        try:
            with np.load(self._untrained) as stored:
                return dict(stored)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise MotorloopError(
                f"{self._untrained} is damaged: {error!s:.200}. Remove it, and the untrained "
                "weights will be drawn again from the seed."
            ) from error

    def untrained(self, actor: Acting, seed: int) -> Any:
        """The weights that training began with or, if it inherited those, fresh ones."""
        if (arrays := self.untrained_arrays()) is None:
            return migrations.first_weights(actor)(seed)
        return from_named(arrays, actor.param_shapes())

    def save_best(self, step: int, params: Any, loss: float) -> None:
        if self.best.step == step:  # from before a resume, which need not have gone the same way
            self.best.clear()
        self.best.save(step, {"policy": params, "loss": np.float64(loss)})

    def best_policy(self, template: Any) -> Any:
        if self.best.step is None:
            advice = "; `evaluate --checkpoint latest` uses the last one that was saved"
            raise MotorloopError(
                f"{self.best.folder} holds no checkpoint"
                + (" yet" if self.latest.step is None else advice)
            )
        return self.best.restore({"policy": template})["policy"]

    def best_loss(self) -> float | None:
        if self.best.step is None:
            return None
        return float(self.best.restore({"loss": np.float64(0)})["loss"])
