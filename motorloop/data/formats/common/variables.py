"""Makes a recording of named arrays, as NPZ and MAT hold them."""

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import checks
from motorloop.data.formats.common.format import Request
from motorloop.data.formats.common.isolation import Arrays
from motorloop.data.formats.common.units import normalise_unit, shared_unit, to_seconds
from motorloop.data.recording import Kind, Recording

_KINDS: tuple[Kind, ...] = ("markers", "angles", "signals")
_DESCRIPTIONS = {
    "names": ("names", "labels"),
    "time": ("time", "times"),
    "rate": ("rate", "fs", "fps", "sampling_rate", "sample_rate", "frame_rate"),
    "unit": ("unit", "units"),
    "time_unit": ("time_unit", "time_units"),
    "confidence": ("confidence",),
}


def from_variables(request: Request, format: str, variables: Arrays) -> Recording:
    chosen = _choose(request, variables)
    values = variables[chosen].astype(float)
    if values.ndim < 3 and request.kind == "markers":
        values = values[:, None] if values.ndim == 2 else values
    elif values.ndim < 3 and values.size == max(values.shape):
        values = values.reshape(-1, 1)  # MATLAB's vectors may be rows
    if values.ndim > 2 and values.shape[2:] not in [(2,), (3,)]:
        raise MotorloopError(
            f"'{chosen}' has shape {variables[chosen].shape}, not (frames, markers, 3 or 2)."
        )
    frames, count = values.shape[:2]

    def described(what: str, dtypes: str, *sizes: int) -> np.ndarray | None:
        if (name := _describing(variables, chosen, what)) is None:
            return None
        array = variables[name]
        if array.dtype.kind not in dtypes:
            raise MotorloopError(f"'{name}' must be {'text' if 'U' in dtypes else 'numbers'}.")
        if array.size not in sizes:
            raise MotorloopError(
                f"'{name}' has {array.size} entries, but '{chosen}' of shape {values.shape} "
                f"calls for {sizes[0]}. Frames must be on the first axis."
            )
        return np.char.strip(array.astype(str)).ravel() if "U" in dtypes else array.astype(float)

    time, rate = described("time", "fiu", frames), described("rate", "fiu", 1)
    if time is not None and (time_unit := described("time_unit", "US", 1)) is not None:
        time = to_seconds(time, normalise_unit(time_unit.item()), f"'{chosen}'")
    notices: tuple[str, ...] = ()
    if time is None:
        time = None if rate is None else checks.times_at(rate.item(), frames)
    elif rate is not None:
        time, notices = checks.reconcile(time.ravel(), rate.item())
    if (names := described("names", "USiu", count)) is None:
        names = np.array([chosen] if count == 1 else [f"{chosen}_{i}" for i in range(count)])
        if count > frames:
            notices += (f"'{chosen}' is read as {frames} frames of {count}. Is it transposed?",)
    stated = described("unit", "US", 1, count if values.ndim == 2 else 1)
    units = () if stated is None else tuple(map(normalise_unit, stated.tolist()))
    confidence = described("confidence", "fiu", frames * count) if values.ndim == 3 else None
    if confidence is not None and count > 1 and confidence.shape != (frames, count):
        raise MotorloopError(f"the confidence has shape {confidence.shape}, not {frames, count}.")
    return Recording(
        request.path,
        format,
        tuple(names.tolist()),
        values,
        None if time is None else time.ravel(),
        shared_unit(units),
        None if confidence is None else confidence.reshape(frames, count),
        notices,
        units if len(units) > 1 else None,
    )


def _choose(request: Request, variables: Arrays) -> str:
    words = {word for spellings in _DESCRIPTIONS.values() for word in spellings}
    arrays = {
        name: array
        for name, array in variables.items()
        if array.dtype.kind in "fiub"
        and array.size > 1
        and name.lower().replace(".", "_").rpartition("_")[2] not in words
    }
    if request.select is not None:
        return checks.choose("numeric array", arrays, request.select)
    for kind in [request.kind] if request.kind else _KINDS:
        if named := [name for name in arrays if name.lower() == kind]:
            return named[0]
    points = [name for name, array in arrays.items() if array.ndim >= 3]
    flat = [name for name in arrays if name not in points]
    fitting = flat if request.kind in ("angles", "signals") else points or flat
    if request.kind:
        fitting = [name for name in fitting if name.lower() not in _KINDS]
    return checks.choose(f"numeric array of {request.kind or 'frames'}", fitting, None)


def _describing(variables: Arrays, chosen: str, what: str) -> str | None:
    """For 'trial.xyz': trial.xyz_names, trial.marker_names, trial.names, or names."""
    by_lower_case = {name.lower(): name for name in variables}
    noun = "marker" if variables[chosen].ndim == 3 else "channel"
    chosen = chosen.lower()
    struct = chosen[: chosen.rfind(".") + 1]
    prefixes = [f"{chosen}_", f"{chosen.removesuffix('s')}_", f"{struct}{noun}_", struct, ""]
    names = (prefix + word for prefix in prefixes for word in _DESCRIPTIONS[what])
    return next((by_lower_case[name] for name in names if name in by_lower_case), None)
