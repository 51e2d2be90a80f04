"""The layout of a run folder, and its format version."""

import json
import platform
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.config.loading import Request, to_yaml
from motorloop.config.parsing import read_file
from motorloop.config.schema import Config
from motorloop.runs.locking import LOCK, locked
from motorloop.runs.sources import source_hashes, warn_of_changes
from motorloop.version import __version__

FORMAT = 2
RECORDED_PACKAGES = ("jax", "flax", "optax", "orbax-checkpoint", "mujoco", "mujoco-mjx", "numpy")
BUDGET = ("num_envs", "max_steps", "log_every", "evaluate_every", "save_every")  # ends any config
SWEEP = "sweep.json"
CHECKPOINTS = ("best", "latest")  # those that can be evaluated


def write_atomically(path: Path, text: str) -> None:
    """A kill or a full disk leaves the old file, never half of the new one."""
    draft = path.with_name(path.name + ".tmp")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def package_versions() -> dict[str, str]:
    versions = {name: version(name) for name in RECORDED_PACKAGES}
    return versions | {"motorloop": __version__, "python": platform.python_version()}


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
        # A kill can come while the very first file is being written.
        return all(entry.name in (LOCK, "run.json.tmp") for entry in self.path.iterdir())

    def check_format(self) -> dict[str, Any]:
        """Gives the manifest."""
        try:
            manifest = json.loads(self.manifest.read_bytes())
            found = int(manifest["format"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            advice = f'; if that is damaged, put {{"format": {FORMAT}}} in it to open the run'
            raise MotorloopError(
                f"{self.path} is not a run folder: it has no readable {self.manifest.name}"
                + advice * self.checkpoints.is_dir()
            ) from error
        if found > FORMAT:
            raise MotorloopError(
                f"{self.path} has format {found}; upgrade Motorloop, which reads up to {FORMAT}"
            )
        return manifest

    def read_config(self) -> Config:
        """A part whose code is not loaded keeps its name and fields, and fails only if used."""
        manifest = self.check_format()
        self.check_config_is_whole()
        config = Request.read(self.config, {}, allow_absent=True).resolve(accelerator=False)
        warn_of_changes(config, manifest.get("parts", {}), self.path)
        # Runs used to store `auto`, which means another engine on another machine.
        return config.on_engine(manifest.get("backend"))

    def check_config_is_whole(self) -> None:
        """One that is cut short may still be valid, with defaults in place of what it has lost."""
        recorded = self.check_format().get("config")
        copy = f"; {self.manifest.name} holds a copy, under `config`" if recorded else ""
        if not self.config.is_file():
            raise MotorloopError(f"{self.config} is missing. Restore it{copy}.")
        ending = read_file(self.config).get("train")
        if not isinstance(ending, dict) or {*(recorded["train"] if recorded else BUDGET)} - {
            *ending
        }:
            raise MotorloopError(f"{self.config} is cut short. Restore it{copy}.")

    def warnings(self) -> list[str]:
        """About how its training ended."""
        manifest = self.check_format()
        if not manifest.get("finished", True):
            return [
                "Training was stopped or is still going; its last checkpoint is from step "
                f"{manifest['saved_step'] or 0:,} of {manifest['config']['train']['max_steps']:,}."
            ]
        return [f"Training stopped because {cause}"] if (cause := manifest.get("diverged")) else []

    def write_config(self, config: Config) -> None:
        write_atomically(self.config, to_yaml(config))

    def amend_manifest(self, **entries: Any) -> None:
        manifest = self.check_format() if self.manifest.exists() else {}
        write_atomically(self.manifest, json.dumps(manifest | entries, indent=2) + "\n")

    def write_manifest(self, config: Config, device: str, backend: str, step: int = 0) -> None:
        """As training starts or resumes. The top level is about this time, and `history` all."""
        machine = {"device": device, "backend": backend, "versions": package_versions()}
        before = self.check_format() if self.manifest.exists() else {}
        # Format 1 has only the top level.
        first = [{"step": 0} | {key: before.get(key) for key in machine}] if before else []
        # A resume with nothing left to train leaves the weights to the code that made them.
        trains = step + config.steps_per_iteration <= config.budget.max_steps
        parts = source_hashes(config) if trains else before.get("parts", {})
        now = {
            "step": step,
            "parts": parts,
            "max_steps": config.train.max_steps,
            "decay_updates": getattr(config.learner, "decay_updates", None),
        }
        self.amend_manifest(
            format=FORMAT,
            **machine,
            parts=parts,
            saved_step=step or None,
            finished=False,
            history=[*before.get("history", first), now | machine],
            config=config.model_dump(mode="json"),
        )

    def locked(self) -> AbstractContextManager[None]:
        """Creates the folder, and keeps other processes from training into it."""
        return locked(self.path)


def is_sweep(folder: Path) -> bool:
    return (folder / SWEEP).is_file()


def sweep_rows(folder: Path) -> list[dict[str, Any]]:
    """One for each setting, with its scores and the names of its runs."""
    try:
        # Only the last part of a name counts, so that nothing is written outside the sweep.
        return [
            row | {"setting": row["setting"], "runs": [Path(run).name for run in row["runs"]]}
            for row in json.loads((folder / SWEEP).read_bytes())
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MotorloopError(
            f"{folder / SWEEP} does not list a sweep's settings and runs"
        ) from error


def read_sweep(folder: Path) -> dict[str, list[Path]]:
    """The run folders of each setting."""
    return {row["setting"]: [folder / run for run in row["runs"]] for row in sweep_rows(folder)}
