"""Decides where a run goes and whether it may, before anything is written."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from mjx_envs.core.errors import MotorloopError
from motorloop.config.loading import DEFAULT_CONFIG, Request
from motorloop.config.parsing import Flat
from motorloop.config.schema import BaseConfig
from motorloop.config.validation import to_flat
from motorloop.runs.folder import RunFolder

RUNS = Path("runs")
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

    def config(self, accelerator: bool) -> BaseConfig:
        config = self.request.resolve(accelerator)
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
    config: str | Path | None, overrides: Flat, out: str | Path | None, resume: bool
) -> Plan:
    source = config or DEFAULT_CONFIG
    folder = RunFolder(default_folder(Path(source).stem, resume) if out is None else Path(out))
    check_destination(folder, resume)
    if config is None and folder.config.exists():
        source = folder.config
    return Plan(Request.read(source, overrides), folder)
