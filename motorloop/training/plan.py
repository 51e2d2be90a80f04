"""Decides where a run goes and whether it may, before anything is written."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.config.loading import DEFAULT_CONFIG, MAPPING, Request, to_yaml
from motorloop.config.parsing import Flat
from motorloop.config.schema import Config
from motorloop.config.validation import to_flat
from motorloop.runs.folder import RunFolder

RUNS = Path("runs")
Reader = Callable[[Any, Flat], Request]  # of a config and its overrides
# None of these changes what a checkpoint holds.
FREE_ON_RESUME = (
    "train.max_steps", "train.max_seconds", "train.log_every", "train.evaluate_every",
    "train.save_every", "train.devices", "train.force", "physics.backend", "data.root",
)  # fmt: skip


@dataclass(frozen=True)
class Plan:
    """A run to start or to continue."""

    request: Request
    folder: RunFolder

    def config(self, accelerator: bool) -> Config:
        from motorloop.builders.body import resolve

        config = resolve(self.request, accelerator)
        to_yaml(config)  # refuses one that could not be read back
        if self.folder.config.exists():
            before, now = to_flat(self.folder.read_config()), to_flat(config)
            changes = [
                f"{key} from {before.get(key)} to {now[key]}"
                for key in now
                if key not in FREE_ON_RESUME and before.get(key) != now[key]
            ]
            if changes:
                raise MotorloopError(
                    f"resuming {self.folder.path} would change {', '.join(changes)}. "
                    "Resume without a config to keep the run's own; "
                    f"only these may change: {', '.join(FREE_ON_RESUME)}."
                )
        return config


def default_folder(name: str, resume: bool) -> Path:
    """Of `runs/NAME`, `runs/NAME-2` and so on, the first unused; to resume, the last used."""
    path = RUNS / name
    for number in itertools.count(2):
        following = RUNS / f"{name}-{number}"
        if RunFolder(following if resume else path).is_unused():
            break
        path = following
    return path


def check_destination(folder: RunFolder, resume: bool) -> None:
    if folder.is_unused():
        return
    if not resume:
        raise MotorloopError(
            f"{folder.path} already exists and is not empty; choose another --out, "
            "or add --resume to continue the run in it"
        )
    folder.check_format()


def plan_run(
    config: Any, overrides: Flat, out: str | Path | None, resume: bool, read: Reader = Request.read
) -> Plan:
    source = DEFAULT_CONFIG if config in (None, "") else config
    name = MAPPING if isinstance(source, Mapping) else Path(source)
    folder = RunFolder(default_folder(name.stem, resume) if out is None else Path(out))
    check_destination(folder, resume)
    if config is None and folder.config.exists():
        source = folder.config
    return Plan(read(source, overrides), folder)
