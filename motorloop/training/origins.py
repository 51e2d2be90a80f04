"""Lets a new run take its model and movements from another run, in place of the original files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.builders.body import BUILTIN_PREFIX, keys_to_size, locked_pose, resolve
from motorloop.builders.prepared import read_files
from motorloop.builders.stored import load_inputs
from motorloop.config.data import ClipData, HatsopoulosData, MusimData, RecordedData
from motorloop.config.loading import Request
from motorloop.config.schema import Config
from motorloop.config.validation import to_flat, validate
from motorloop.data.preparation.recorded import Prepared
from motorloop.runs.folder import RunFolder

Say = Callable[[str], None]


def _model_keys(config: Config) -> Any:
    """A run stores its model before these factors."""
    stored = config.model.model_dump(exclude={"strength", "mass", "damping"})
    # A walker is stored with its soles and springs, and with its movements cut to a cycle.
    walk = [getattr(config.task, key, None) for key in ("feet", "treadmill", "spring")]
    return config.data.root, stored, locked_pose(config), walk


def reading_keys(config: Config) -> str:
    """Equal for configs that read the same model and movements from the same files."""
    lead = isinstance(config.data, ClipData) and config.task.hold * config.task.playback
    return repr((_model_keys(config), config.data.model_dump(), lead))


def run_of(config_path: Path | None) -> RunFolder | None:
    """The run whose own `config.yaml` that is."""
    if config_path is None:
        return None
    run = RunFolder(config_path.parent)
    return run if config_path == run.config and run.manifest.is_file() else None


def _source_of(config: Config) -> RunFolder | None:
    source = config.controller.start_from
    return run_of(RunFolder(Path(source)).config) if source else None


def resolve_for(folder: RunFolder, request: Request, accelerator: bool) -> Config:
    """The whole config. If the model's file is gone, a run of it has the defaults that it gave."""
    config = request.resolve(accelerator)
    try:
        return resolve(request, accelerator)
    except MotorloopError:
        run = folder if folder.config.exists() else _source_of(config)
        if run is None or _model_keys(theirs := run.read_config()) != _model_keys(config):
            raise
    unset = keys_to_size(request, config)
    return validate(to_flat(config) | {k: v for k, v in to_flat(theirs).items() if k in unset})


def _from_run(config: Config, run: RunFolder, say: Say) -> Prepared | None:
    """None where the config asks for something that the run has no copy of."""
    theirs = run.read_config()
    if not theirs.task.needs_body or _model_keys(theirs) != _model_keys(config):
        return None
    is_same = reading_keys(theirs) == reading_keys(config)
    # A lab's markers are attached to the model, so those two come together or not at all.
    if not is_same and any(isinstance(c.data, RecordedData) for c in (theirs, config)):
        return None
    stored = load_inputs(theirs, run.inputs)
    say(f"Using the model{' and movements' * is_same} stored in {run.inputs}.")
    if is_same:
        return Prepared(stored.model, stored.setup.movements)
    return read_files(config, say, stored.model)


def read_data(config: Config, say: Say, config_path: Path | None = None) -> Prepared:
    """A run's own config means that run's copies. Any other means the files that it names."""
    has_files = isinstance(config.data, RecordedData | MusimData | HatsopoulosData)
    if not has_files and config.model.path.startswith(BUILTIN_PREFIX):
        return read_files(config, say)
    if (run := run_of(config_path)) and (found := _from_run(config, run, say)):
        return found
    try:
        return read_files(config, say)
    except MotorloopError as error:
        run = _source_of(config)
        if run is None or (found := _from_run(config, run, say)) is None:
            raise
        say(f"Warning: that is because the original files could not be read: {error}")
        return found
