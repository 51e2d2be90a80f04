"""Keeps a resumed sweep from comparing runs that were trained on different data."""

from collections.abc import Callable, Sequence

from mjx_envs.core.errors import MotorloopError
from motorloop.builders.stored import load_inputs
from motorloop.config.schema import Config
from motorloop.data.preparation.recorded import Prepared
from motorloop.runs.folder import RunFolder
from motorloop.runs.integrity import data_hash
from motorloop.training.origins import reading_keys


def _stored_hash(config: Config, folder: RunFolder) -> str:
    if recorded := folder.check_format().get("data_hash"):
        return str(recorded)
    stored = load_inputs(config, folder.inputs)  # format 1 did not note it
    return data_hash(stored.model, stored.setup.movements)


def check_same_data(
    runs: Sequence[tuple[Config, RunFolder]], read: Callable[[Config], Prepared]
) -> None:
    """Runs that have begun keep their own copies, and the others will `read` the files."""
    runs = [(config, folder) for config, folder in runs if config.task.needs_body]
    begun = [(config, folder) for config, folder in runs if folder.config.exists()]
    firsts: dict[str, tuple[Config, RunFolder, str]] = {}
    for config, folder in begun if len(runs) > 1 else ():
        digest = _stored_hash(config, folder)
        _, first, usual = firsts.setdefault(reading_keys(config), (config, folder, digest))
        if digest != usual:
            raise MotorloopError(
                f"{folder.path} and {first.path} were trained on different models or data, so one "
                "sweep cannot compare them; move one away, or choose another --out"
            )
    for config, folder, digest in firsts.values() if len(begun) < len(runs) else ():
        now = read(config)
        if data_hash(now.model, now.movements) != digest:
            raise MotorloopError(
                f"the model or the data have changed since {folder.path} was trained, so the "
                "sweep's new runs could not be compared with it. Restore the files, give "
                f"{folder.config} as the config to use its copies, or choose another --out."
            )
