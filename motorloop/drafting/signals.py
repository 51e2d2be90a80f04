"""The keys for what was recorded beside a movement: neurons, EMG and forces."""

import fnmatch
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError, some
from motorloop.config.presets import FEEDFORWARD, PRESET
from motorloop.data.preparation.channels import looks_raw
from motorloop.data.preparation.files import pair
from motorloop.data.recording import Recording
from motorloop.drafting.draft import Draft
from motorloop.drafting.listing import names_of, patterns_of
from motorloop.drafting.models import Model
from motorloop.drafting.movements import draft_rate
from motorloop.drafting.recordings import Series

ENVELOPE_HERTZ, GAIT_HERTZ = 10, 6
ROOT = "pelvis_*"


def _pairs_up(movement: Series, signals: Series) -> bool:
    if len({path.stem for path in signals.files}) < len(signals.files):
        return False
    try:
        pair("", [path.stem for path in movement.files], {p.stem: p for p in signals.files})
    except MotorloopError:
        return False
    return True


def _draft_one(draft: Draft, root: Path, key: str, series: Series) -> None:
    sample = series.sample
    assert sample is not None
    comment = (
        f"{sample.path.name} has {some(sample.names, 8)}. Its clock is taken to be the movement's; "
        "if not, give `start`, the time of its first sample."
    )
    draft.set(f"{key}.files", patterns_of(root, series.files), comment)
    if isinstance(sample, Recording):
        draft_rate(draft, f"{key}.rate", sample)
        if key == "data.emg" and looks_raw(sample.values):
            draft.set(f"{key}.rectify", True, "It looks raw, so its envelope is taken.")
            comment = "This smooths the envelope. It is a usual choice, in Hz, and not the file's."
            draft.set(f"{key}.low_pass", ENVELOPE_HERTZ, comment)


def draft_signals(
    draft: Draft, root: Path, movement: Series, found: Sequence[Series], is_session: bool = False
) -> list[Series]:
    """Gives those of `found` that it has used."""
    used = []
    also_held = movement.sample.also_holds if movement.sample and not is_session else ()
    inside = [select for kind, select in also_held if kind == "signals"]
    for kind in ("neurons", "emg"):
        key, own = f"data.{kind}", [series for series in found if series.signal == kind]
        if len(own) == 1 and _pairs_up(movement, own[0]):
            _draft_one(draft, root, key, own[0])
            used += own
        elif own:
            listed = some([series.name for series in own])
            comment = f"It is not clear which of these goes with which movement: {listed}."
            draft.offer(key, patterns_of(root, own[0].files), comment)
        elif inside:
            keys: dict[str, Any] = {"select": inside[0]} if inside[0] else {"channels": ["NAME"]}
            comment = (
                "The movement's own files hold signals too, which `inspect --kind signals` lists. "
                f"If some are {kind.replace('emg', 'EMG')}, name them here."
            )
            draft.offer(key, keys, comment)
    return used


def draft_loads(
    draft: Draft, loads: Sequence[Path], movement: Series, models: Sequence[Model]
) -> None:
    """`loads` are ExternalLoads files, each of which is for one trial."""
    if not loads:
        return
    walks = bool(models) and all(fnmatch.filter(model.joints, ROOT) for model in models)
    if is_clear := len(loads) == len(movement.files) == 1:
        comment = "These measured forces are applied to the body. Check that they are this trial's."
        value = loads[0].as_posix()
        draft.set("data.loads", {"files": value, "pose": "recorded"} if walks else value, comment)
    else:
        comment = f"It is not clear which movement these measured forces are of: {names_of(loads)}."
        draft.offer("data.loads", loads[0].as_posix(), comment)
    comment = "Measured forces cannot keep a body balanced, so let its root follow the recording."
    if is_clear and walks:
        draft.set("model.prescribe", [ROOT], comment)
        comment = "Noise would shake the body through its root. This is usual for a walk, in Hz."
        draft.set("data.low_pass", GAIT_HERTZ, comment)
        comment = "The muscles get a plan of least effort, and the network learns to correct it."
        draft.set(PRESET, FEEDFORWARD, comment)
    else:
        draft.offer("model.prescribe", [ROOT], comment)
