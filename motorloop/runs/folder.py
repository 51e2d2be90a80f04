"""The layout of a run folder, and its format version."""

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import filelock

import motorloop
from mjx_envs.core.errors import MotorloopError
from motorloop.config.loading import Request, to_yaml
from motorloop.config.schema import BaseConfig, Config

FORMAT = 1
RECORDED_PACKAGES = ("jax", "flax", "optax", "orbax-checkpoint", "mujoco", "mujoco-mjx", "numpy")


def write_atomically(path: Path, text: str) -> None:
    """A kill or a full disk leaves the old file, never half of the new one."""
    draft = path.with_name(path.name + ".tmp")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def manifest(self) -> Path:
        return self.path / "run.json"

    @property
    def config(self) -> Path:
        """Written after the inputs, so a folder that has it has those too."""
        return self.path / "config.yaml"

    @property
    def inputs(self) -> Path:
        return self.path / "inputs"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def visits(self) -> Path:
        return self.path / "visits.json"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def evaluation(self) -> Path:
        return self.path / "eval"

    @property
    def experiments(self) -> Path:
        return self.path / "experiments"

    @property
    def profile(self) -> Path:
        return self.path / "profile"

    def is_unused(self) -> bool:
        if not self.path.is_dir():
            return not self.path.exists()
        return all(entry.name == ".lock" for entry in self.path.iterdir())

    def check_format(self) -> None:
        try:
            found = int(json.loads(self.manifest.read_bytes())["format"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise MotorloopError(
                f"{self.path} is not a run folder: it has no readable {self.manifest.name}"
            ) from error
        if found > FORMAT:
            raise MotorloopError(
                f"{self.path} has format {found}; upgrade Motorloop, which reads up to {FORMAT}"
            )

    def read_config(self) -> BaseConfig:
        self.check_format()
        return Request.read(self.config, {}).resolve(accelerator=False)

    def read_tracking_config(self) -> Config:
        config = self.read_config()
        if not isinstance(config, Config) or config.task.name != "tracking":
            raise MotorloopError(
                f"analyses, experiments, video, the viewer and export need a run that tracks a "
                f"movement, and {self.path} has task.name={config.task.name}; `report`, and "
                "`evaluate` without those options, work on it"
            )
        return config

    def write_config(self, config: BaseConfig) -> None:
        write_atomically(self.config, to_yaml(config))

    def write_manifest(self, device: str, backend: str) -> None:
        versions = {name: version(name) for name in RECORDED_PACKAGES}
        versions |= {"motorloop": motorloop.__version__, "python": platform.python_version()}
        manifest = {"format": FORMAT, "device": device, "backend": backend, "versions": versions}
        write_atomically(self.manifest, json.dumps(manifest, indent=2) + "\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, and keeps other processes from training into it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout as error:
            raise MotorloopError(f"another process is training into {self.path}") from error
        with lock:
            yield


def read_sweep(folder: Path) -> dict[str, list[Path]]:
    """The run folders of each setting."""
    path = folder / "sweep.json"
    try:
        rows = json.loads(path.read_bytes())
        # Only the last part of a name counts, so that nothing is written outside the sweep.
        return {row["setting"]: [folder / Path(run).name for run in row["runs"]] for row in rows}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MotorloopError(f"{path} does not list a sweep's settings and runs") from error
