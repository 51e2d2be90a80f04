"""`metrics.jsonl` and the TensorBoard events of a run."""

import json
import math
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from motorloop.runs.folder import RunFolder, write_atomically


def finite_or_none(value: float) -> float | None:
    """JSON has no NaN."""
    return value if math.isfinite(value) else None


def read_log(folder: RunFolder) -> list[dict[str, Any]]:
    """Without any row that a kill or a full disk has cut short."""
    rows = []
    for line in folder.metrics.read_bytes().splitlines() if folder.metrics.exists() else ():
        with suppress(ValueError):
            if isinstance(row := json.loads(line), dict) and isinstance(row.get("step"), int):
                rows.append(row)
    return rows


class Log:
    def __init__(self, folder: RunFolder, resumed_at: int | None):
        """Drops whatever was logged after `resumed_at`, the step of the checkpoint."""
        from tensorboardX import SummaryWriter

        self.path = folder.metrics
        first_new_step = 0 if resumed_at is None else resumed_at + 1
        kept = [json.dumps(row) + "\n" for row in read_log(folder) if row["step"] < first_new_step]
        write_atomically(self.path, "".join(kept))
        self.board = SummaryWriter(str(folder.tensorboard), purge_step=first_new_step)

    def write(self, step: int, seconds: float, metrics: dict[str, float]) -> None:
        values = {name: finite_or_none(value) for name, value in metrics.items()}
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"step": step, "seconds": round(seconds, 2), **values}) + "\n")
        for name, value in values.items():
            if value is not None:
                self.board.add_scalar(name, value, step)

    def histograms(self, step: int, arrays: Any) -> None:
        for path, values in jax.tree.leaves_with_path(arrays):
            if np.ndim(values) and np.size(values) and np.isfinite(values).all():
                name = jax.tree_util.keystr(path, simple=True, separator="/")
                self.board.add_histogram(name, np.asarray(values, float), step, bins=48)

    def image(self, step: int, name: str, pixels: np.ndarray) -> None:
        self.board.add_image(name, pixels, step, dataformats="HWC")

    def close(self) -> None:
        self.board.close()
