"""The layout of a run folder, and its format version."""

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock

from mjx_envs.core.errors import MotorloopError
from motorloop.config.loading import Request, to_yaml
from motorloop.config.schema import Config
from motorloop.runs.sources import source_hashes, warn_of_changes
from motorloop.version import __version__

FORMAT = 2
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
    def areas(self) -> Path:
        return self.path / "areas"

    @property
    def profile(self) -> Path:
        return self.path / "profile"

    def is_unused(self) -> bool:
        if not self.path.is_dir():
            return not self.path.exists()
        return all(entry.name == ".lock" for entry in self.path.iterdir())

    def check_format(self) -> dict[str, Any]:
        """Gives the manifest."""
        try:
            manifest = json.loads(self.manifest.read_bytes())
            found = int(manifest["format"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise MotorloopError(
                f"{self.path} is not a run folder: it has no readable {self.manifest.name}"
            ) from error
        if found > FORMAT:
            raise MotorloopError(
                f"{self.path} has format {found}; upgrade Motorloop, which reads up to {FORMAT}"
            )
        return manifest

    def read_config(self) -> Config:
        """A part whose code is not loaded keeps its name and fields, and fails only if used."""
        manifest = self.check_format()
        config = Request.read(self.config, {}, allow_absent=True).resolve(accelerator=False)
        warn_of_changes(config, manifest.get("parts", {}), self.path)
        return config

    def write_config(self, config: Config) -> None:
        write_atomically(self.config, to_yaml(config))

    def write_manifest(self, config: Config, device: str, backend: str) -> None:
        versions = {name: version(name) for name in RECORDED_PACKAGES}
        versions |= {"motorloop": __version__, "python": platform.python_version()}
        manifest = {"format": FORMAT, "device": device, "backend": backend, "versions": versions}
        manifest["parts"] = source_hashes(config)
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
