"""Layers the defaults, a config file and overrides into one config."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.builders.registry import task_kind
from motorloop.config.parsing import Flat, read_file
from motorloop.config.schema import SECTIONS, BaseConfig
from motorloop.config.sizing import (
    RECORDED_SOURCES,
    device_defaults,
    source_defaults,
    task_defaults,
)
from motorloop.config.validation import KINDS, to_flat, validate

DEFAULT_CONFIG = "arm_cycling"
SIGNAL_KEYS = ("data.neurons", "data.stimulus", "data.emg")
PATH_KEYS = (
    "data.root",
    "data.kinematics",
    "data.files",
    *SIGNAL_KEYS,
    *(f"{key}.files" for key in SIGNAL_KEYS),
    "model.path",
    "controller.start_from",
    "learner.embeddings_from",
)
ACCELERATOR_PREFIX = "accelerator."
MUSIM_SUFFIX = ".txt"


def shipped_configs() -> dict[str, Path]:
    # A wheel carries the folder inside the package; a checkout has it beside the package.
    package = Path(__file__).parent.parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_config(name: str | Path) -> Path:
    path, shipped = Path(name).expanduser(), shipped_configs()
    if path.is_file():
        return path
    if str(name).lower().removesuffix(".yaml") in shipped:
        return shipped[path.stem.lower()]
    if (path / "run.json").is_file():
        raise MotorloopError(
            f"{path} is a run, not a config; to continue it: --out {path} --resume"
        )
    raise MotorloopError(f"no such file, and an {unknown_name('config', str(name), shipped)}")


def _rooted(flat: Flat, base: Path) -> Flat:
    rooted = ("data.root", "controller.start_from", "learner.embeddings_from")
    folders = (key for key in rooted if flat.get(key) is not None)
    return flat | {
        key: str((base / Path(str(flat[key])).expanduser()).resolve()) for key in folders
    }


def _layered(file: Flat, overrides: Flat) -> Flat:
    """`emg: PATTERN` stands for `emg.files`, so either layer may use either form."""
    given = file | overrides
    if given["data.source"] in RECORDED_SOURCES:
        for key in SIGNAL_KEYS:
            parts = [name for name in given if name.startswith(f"{key}.")]
            if key not in given or not parts:
                continue
            if overrides.get(key, "") is None:
                given = {name: value for name, value in given.items() if name not in parts}
            elif (pattern := given.pop(key)) is not None:
                given[f"{key}.files"] = overrides.get(f"{key}.files", pattern)
    return given


@dataclass(frozen=True)
class Request:
    """What the user asked for, before the device is known."""

    path: Path
    file: Flat
    overrides: Flat
    notices: tuple[str, ...] = ()

    @classmethod
    def read(cls, config: str | Path, overrides: Flat) -> "Request":
        path = find_config(config)
        if path.suffix.lower() == MUSIM_SUFFIX:
            # Imported here, because it loads MuJoCo to learn the model's timestep.
            from motorloop.musim.translation import translate

            settings, ours, notices = translate(path, _rooted(overrides, Path.cwd()))
            return cls(path, settings, {}, notices).overridden(ours)
        file = _rooted(
            {"data.root": "."} | read_file(path, [*SECTIONS, "accelerator"]), path.parent
        )
        return cls(path, file, {}).overridden(overrides)

    def overridden(self, overrides: Flat) -> "Request":
        """Checks the result at once, so that a mistake does not wait for JAX to start."""
        request = replace(self, overrides=self.overrides | _rooted(overrides, Path.cwd()))
        for accelerator in (False, True):
            request._sized_for(accelerator)
        return replace(request, notices=(*self.notices, *request._set_aside()))

    def _set_aside(self) -> Iterator[str]:
        for key, default in KINDS.items():
            section, own = key.partition(".")[0], self.file.get(key, default)
            keys = {name for name in self.file if name.startswith(f"{section}.")}
            if self.overrides.get(key, own) != own and keys - {key, "data.root"}:
                yield (
                    f"The `{section}` keys of {self.path.name} are for {own}, so "
                    f"{key}={self.overrides[key]} starts from its own defaults."
                )

    def resolve(self, accelerator: bool) -> BaseConfig:
        """On an accelerator, go wide unless that would starve the learner of updates."""
        config = self._sized_for(False)
        if accelerator:
            wide = self._sized_for(True)
            usual_steps = device_defaults(config.learner.name, False)["train.max_steps"]
            usual_share = min(1, usual_steps / config.train.max_steps)
            if wide.total_updates >= max(1, config.total_updates * usual_share):
                config = wide
        if getattr(getattr(config, "data", None), "source", None) in RECORDED_SOURCES:
            config = self._sized_for_body(config)
        if config.train.max_steps < config.steps_per_iteration:
            raise MotorloopError(
                f"train.max_steps={config.train.max_steps} is less than one iteration, which takes "
                f"{config.steps_per_iteration} steps with train.num_envs={config.train.num_envs}"
            )
        return config

    def _sized_for_body(self, config: Any) -> BaseConfig:
        from motorloop.data.preparation.body import SIZED_KEYS, body_defaults

        given = {key.removeprefix(ACCELERATOR_PREFIX) for key in self.file | self.overrides}
        # A run's own config has them all, and must not need the original model.
        if given.issuperset(SIZED_KEYS.get(config.task.name, ())):
            return config
        defaults = {key: value for key, value in body_defaults(config).items() if key not in given}
        return validate(to_flat(config) | defaults)

    def _sized_for(self, accelerator: bool) -> BaseConfig:
        given = KINDS | {k: v for k, v in self.file.items() if not k.startswith(ACCELERATOR_PREFIX)}
        if accelerator:
            given |= {
                k.removeprefix(ACCELERATOR_PREFIX): v
                for k, v in self.file.items()
                if k not in given
            }
        for key in KINDS:
            if self.overrides.get(key, given[key]) != given[key]:
                # The file's settings for one kind of task, learner or data do not suit another.
                section = key.partition(".")[0] + "."
                sections: tuple[str, ...] = (section,)
                if key == "task.name":
                    kept = task_kind(str(self.overrides[key])).config.model_fields
                    sections += tuple(f"{name}." for name in SECTIONS if name not in kept)
                given = KINDS | {
                    k: v for k, v in given.items() if k == "data.root" or not k.startswith(sections)
                }
        given = _layered(given, self.overrides)
        defaults = device_defaults(given["learner.name"], accelerator)
        defaults |= source_defaults(given) | task_defaults(given)
        try:
            return validate(defaults | given)
        except MotorloopError as error:
            source = f"{self.path.name} with its overrides" if self.overrides else self.path
            raise MotorloopError(f"{source}: {error}") from error


def to_yaml(config: BaseConfig) -> str:
    tree = config.model_dump(mode="json")
    ordered = {section: tree[section] for section in SECTIONS if section in tree}
    return yaml.safe_dump(ordered | tree, sort_keys=False, allow_unicode=True)
