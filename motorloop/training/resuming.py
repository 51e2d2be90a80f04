"""Finds the step from which a run can go on exactly, or refuses. It only reads."""

from typing import NamedTuple

from mjx_envs.core.errors import MotorloopError
from motorloop.runs.checkpoints import Checkpoints
from motorloop.runs.folder import RunFolder
from motorloop.runs.integrity import check_inputs
from motorloop.runs.log import read_log

INTACT = "Nothing has been changed."


class Resumption(NamedTuple):
    step: int = 0
    falls_back: bool = False  # on `previous`, because `latest` is damaged
    drops_best: bool = False
    notices: tuple[str, ...] = ()


def _was_saved(folder: RunFolder) -> bool:
    manifest = folder.check_format()
    if "saved_step" in manifest:
        return manifest["saved_step"] is not None
    # Format 1 did not note it.
    period = folder.read_config().train.save_every
    return folder.evaluation.exists() or any(row["step"] > period for row in read_log(folder))


def _from_state(folder: RunFolder, checkpoints: Checkpoints) -> Resumption:
    latest, previous = checkpoints.latest, checkpoints.previous
    afresh = (
        f"To train on from its best controller, start a new run: motorloop train {folder.config} "
        f"controller.start_from={folder.path}"
    )
    if latest.step is None:
        if previous.step is None and not _was_saved(folder):
            return Resumption()
        if previous.step is not None:
            afresh = f"To go on from step {previous.step:,}, put {previous.folder} in its place."
        raise MotorloopError(
            f"the run has saved a checkpoint, but {latest.folder} is missing or empty. "
            f"{INTACT} {afresh}"
        )
    try:
        latest.arrays()
    except MotorloopError as error:
        try:
            previous.arrays()
        except MotorloopError:
            raise MotorloopError(
                f"{error}. There is no earlier one to go on from. {INTACT} {afresh}"
            ) from error
        notice = (
            f"Warning: the checkpoint of step {latest.step:,} is damaged, so training goes on from "
            f"step {previous.step:,}. The damaged one moves to {checkpoints.damaged.folder}."
        )
        return Resumption(previous.step or 0, falls_back=True, notices=(notice,))
    return Resumption(latest.step)


def find_resumption(folder: RunFolder, forced: bool) -> Resumption:
    """If `forced`, a lost best checkpoint does not stop it."""
    if not folder.config.exists():
        if folder.checkpoints.exists():
            raise MotorloopError(
                f"{folder.config} is missing, so the run cannot go on. {INTACT} Restore the file; "
                f"{folder.manifest.name} may hold a copy, under `config`."
            )
        return Resumption()
    check_inputs(folder)
    checkpoints = Checkpoints(folder.checkpoints)
    found = _from_state(folder, checkpoints)
    if not found.step and checkpoints.best.step is None:
        return found
    checkpoints.untrained_arrays()
    try:
        checkpoints.best.arrays()
    except MotorloopError as error:
        # From step 0, training finds it again.
        if found.step and not forced:
            raise MotorloopError(
                f"{error}. {INTACT} Add train.force=true to go on, and to choose the best "
                f"checkpoint from step {found.step:,} onwards."
            ) from error
        notice = f"Warning: the best checkpoint is lost, and is chosen from step {found.step:,} on."
        return found._replace(drops_best=True, notices=(*found.notices, notice))
    return found
