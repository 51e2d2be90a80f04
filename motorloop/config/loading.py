"""Layers the defaults, a config file and overrides into one config."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.config.budget import (
    decaying_within,
    default_iterations,
    default_width,
    for_accelerator,
    learner_defaults,
)
from motorloop.config.carrying import carried
from motorloop.config.entries import with_entries_set
from motorloop.config.keys import ACCELERATOR, KINDS, chosen_kinds, flatten, kinds_of, schema_for
from motorloop.config.mappings import plain
from motorloop.config.parsing import Flat, read_file, write_tree
from motorloop.config.presets import PRESETS, chosen_preset, recipe, unsuited, without_preset
from motorloop.config.schema import BODY_SECTIONS, Config
from motorloop.config.sources import DATA_PATH_KEYS, layered, source_defaults, target_senses
from motorloop.config.unfilled import refuse_unfilled
from motorloop.config.validation import validate

DEFAULT_CONFIG = "arm_cycling"
MAPPING = Path("config")  # what messages, and the default run folder, call one
PATH_KEYS = (*DATA_PATH_KEYS, "model.path", "controller.start_from", "learner.embeddings_from")
ACCELERATOR_PREFIX = f"{ACCELERATOR}."


def shipped_folder(name: str) -> Path:
    """A wheel carries the folder inside the package; a checkout has it beside the package."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped_folder("configs").glob("*.yaml"))}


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


def rooted(flat: Flat, base: Path) -> Flat:
    keys = ("data.root", "controller.start_from", "learner.embeddings_from")
    folders = (key for key in keys if flat.get(key) is not None)
    return flat | {
        key: str((base / Path(str(flat[key])).expanduser()).resolve()) for key in folders
    }


def _preset_for(tree: Flat, overrides: Flat) -> str | None:
    """A file's preset is set aside if an override picks a task that it does not suit."""
    name, own = chosen_preset(tree, overrides), (KINDS | chosen_kinds(tree))["task.name"]
    task = chosen_kinds(overrides).get("task.name", own)
    kind = kinds_of("task").get(str(task))
    if name is None or kind is None or (reason := unsuited(name, kind)) is None:
        return name
    if task != own and chosen_preset(overrides) is None:
        return None
    raise MotorloopError(f"{reason}, which {task} is not")


@dataclass(frozen=True)
class Request:
    """What the user asked for, before the device is known."""

    path: Path  # of the file; for a mapping, only a name
    file: Flat
    overrides: Flat
    notices: tuple[str, ...] = ()
    allow_absent: bool = False
    preset: str | None = None

    @classmethod
    def read(
        cls, config: str | Path | Mapping[str, Any], overrides: Flat, allow_absent: bool = False
    ) -> "Request":
        """Both layers' keys may be dotted or nested, and in any letter case."""
        if isinstance(config, Mapping):
            return cls.of(MAPPING, plain(config), overrides)
        path = find_config(config)
        return cls.of(path, read_file(path), overrides, allow_absent=allow_absent)

    @classmethod
    def of(
        cls,
        path: Path,
        tree: Flat,
        overrides: Flat,
        notices: tuple[str, ...] = (),
        allow_absent: bool = False,
    ) -> "Request":
        """Checks the result at once, so that a mistake does not wait for JAX to start."""
        preset = _preset_for(tree, overrides)
        tree, overrides = without_preset(tree), without_preset(overrides)
        picked = chosen_kinds(PRESETS[preset]) if preset else {}
        kinds = KINDS | picked | chosen_kinds(tree)
        try:
            file = rooted({"data.root": "."} | picked | flatten(tree, kinds), path.parent)
        except MotorloopError as error:
            raise MotorloopError(f"{path}: {error}") from error
        changed: Flat = {}
        for key, value in overrides.items():
            changed |= flatten({key: value}, kinds | chosen_kinds(overrides))
        request = cls(path, file, rooted(changed, Path.cwd()), notices, allow_absent, preset)
        for accelerator in (False, True):
            request._sized_for(accelerator)
        return replace(request, notices=(*notices, *request._set_aside()))

    @property
    def given_keys(self) -> set[str]:
        return {key.removeprefix(ACCELERATOR_PREFIX) for key in self.file | self.overrides}

    def resolve(self, accelerator: bool) -> Config:
        config = self._for_accelerator() if accelerator else self._sized_for(False)
        config = config.with_train(widen=False)
        if config.train.max_steps < config.steps_per_iteration:
            raise MotorloopError(
                f"train.max_steps={config.train.max_steps} is less than one iteration, which takes "
                f"{config.steps_per_iteration} steps with train.num_envs={config.train.num_envs}"
            )
        return config

    def _for_accelerator(self) -> Config:
        config, on_cpu = self._sized_for(True), self._sized_for(False)
        own, section, typed = (
            {key.removeprefix(prefix) for key in layer if key.startswith(prefix)}
            for layer, prefix in (
                (self.file, "train."),
                (self.file, f"{ACCELERATOR_PREFIX}train."),
                (self.overrides, "train."),
            )
        )
        widens = config.train.widen
        iterations = default_iterations(config)
        if "max_steps" in section or (widens and "max_steps" in own):
            iterations = self._written_iterations("max_steps" in section) or iterations
            if self._swaps_learner and "learner.decay_updates" not in self.overrides:
                config = decaying_within(config, iterations)
        else:
            decay = getattr(config.learner, "decay_updates", None) or 0
            iterations = max(iterations, decay // config.learner.updates_per_iteration)
        if widens and "num_envs" not in section | typed:
            config = config.with_train(num_envs=default_width(config))
        # The section's width is the widest, for a budget that fills it.
        stated = typed | (section - {"num_envs"}) | (set() if widens else own)
        return for_accelerator(config, on_cpu, stated, iterations)

    def _written_iterations(self, accelerator: bool) -> int | None:
        """Those of the file's own budget and learner; None if it needs its overrides for that."""
        kept = {k: v for k, v in self.overrides.items() if not k.startswith(("train.", "learner."))}
        try:
            return replace(self, overrides=kept)._sized_for(accelerator).total_iterations
        except MotorloopError:
            return None

    def _set_aside(self) -> Iterator[str]:
        for key, default in KINDS.items():
            section, own = key.partition(".")[0], self.file.get(key, default)
            keys = {name for name in self.file if name.startswith(f"{section}.")}
            if self.overrides.get(key, own) == own:
                continue
            if key == "learner.name":
                kept = self._carried(False)
                lost = [
                    k for k in sorted(keys - {key}) if k not in kept and k not in self.overrides
                ]
                if lost:
                    yield (
                        f"{key}={self.overrides[key]} does not take these from {self.path.name}, "
                        f"so they are left out: {', '.join(f'{k}={self.file[k]}' for k in lost)}."
                    )
            elif keys - {key, "data.root"}:
                yield (
                    f"The `{section}` keys of {self.path.name} are for {own}, so "
                    f"{key}={self.overrides[key]} starts from its own defaults."
                )

    def _sized_for(self, accelerator: bool) -> Config:
        return self._validated(accelerator, self._carried(accelerator))

    def _carried(self, accelerator: bool) -> Flat:
        """The file's `learner` keys that suit the other learner which an override has chosen."""
        given = self._from_file(accelerator)
        if self.overrides.get("learner.name", given["learner.name"]) == given["learner.name"]:
            return {}

        def accepts(keys: Flat) -> bool:
            try:
                config = self._validated(accelerator, keys)
            except MotorloopError:
                return False
            return config.train.max_steps >= config.steps_per_iteration

        own = (key for key in given if key.startswith("learner.") and key not in self.overrides)
        return carried({key: given[key] for key in own}, accepts)

    def _from_file(self, accelerator: bool) -> Flat:
        given = KINDS | {k: v for k, v in self.file.items() if not k.startswith(ACCELERATOR_PREFIX)}
        if accelerator:
            given |= {
                k.removeprefix(ACCELERATOR_PREFIX): v
                for k, v in self.file.items()
                if k not in given
            }
        return given

    @property
    def _swaps_learner(self) -> bool:
        return "learner.name" in self.overrides | PRESETS.get(self.preset or "", {})

    def _without_sections_backend(self, given: Flat) -> Flat:
        """The back end of an `accelerator` section was chosen for the file's own learner."""
        key = "physics.backend"
        if key in self.overrides or key not in given or ACCELERATOR_PREFIX + key not in self.file:
            return given
        return given | {key: "auto"}

    def _validated(self, accelerator: bool, learner_keys: Flat) -> Config:
        given = self._from_file(accelerator)
        for key in KINDS:
            if self.overrides.get(key, given[key]) != given[key]:
                # The file's settings for one kind of part or data do not suit another.
                sections = [key.partition(".")[0]]
                task = kinds_of("task").get(str(self.overrides[key]))
                if key == "task.name" and not (task and task.needs_body):
                    sections += BODY_SECTIONS
                given = KINDS | {
                    k: v
                    for k, v in given.items()
                    if k == "data.root" or k.partition(".")[0] not in sections
                }
        given = layered(given | learner_keys, self.overrides)
        try:
            given = with_entries_set(given)
            refuse_unfilled(given)
            schema = schema_for(given, self.allow_absent)
            if accelerator and schema["learner"].needs_gradients and self._swaps_learner:
                given = self._without_sections_backend(given)
            defaults = learner_defaults(schema["learner"], accelerator, schema["task"])
            defaults |= source_defaults(given)
            defaults |= recipe(self.preset, schema, given["data.source"], target_senses(given))
            return validate(defaults | given, self.allow_absent)
        except MotorloopError as error:
            source = f"{self.path.name} with its overrides" if self.overrides else self.path
            raise MotorloopError(f"{source}: {error}") from error


def to_yaml(config: Config) -> str:
    return write_tree(config.model_dump(mode="json"))
