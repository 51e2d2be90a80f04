"""The force plates of a C3D file, as ezc3d works them out from the analog channels."""

import re
from pathlib import Path

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.isolation import Arrays, isolated
from motorloop.data.formats.common.units import normalise_unit
from motorloop.data.recording import Recording

PARTS = {"force": "force", "point": "center_of_pressure", "torque": "Tz"}  # and ezc3d's names
_EXPORT = "Export the forces as a table, and list them in data.loads.forces."


def read(analogs: Recording) -> Recording:
    """Columns such as plate1_force_x, in the lab's frame. The force is that on the subject."""
    arrays = isolated(_parse, analogs.path)
    channels, length = arrays["channels"], normalise_unit(str(arrays["unit"]))
    theirs, ours = arrays["analogs"], analogs.values[:, channels]
    if theirs.shape != ours.shape or not np.allclose(theirs, ours, 1e-4, 1e-6, equal_nan=True):
        raise MotorloopError(
            "ezc3d misreads its analog channels, as it does unsigned ones, negative offsets and "
            f"over 65,535 frames. {_EXPORT}"
        )
    for name in (analogs.names[channel] for channel in channels):
        unit = analogs.unit_by_name[name] or ""
        stated = re.fullmatch(r"n[ .*·-]?([cm]?m)", unit, re.IGNORECASE)
        if stated and length and stated[1].lower() != length:
            raise MotorloopError(
                f"the channel '{name}' is in {unit}, but the plates' corners are in {length}. "
                + _EXPORT
            )
    values, force = arrays["values"], str(arrays["force_unit"])
    plates = range(1, values.shape[1] // 9 + 1)
    names = [f"plate{plate}_{part}_{axis}" for plate in plates for part in PARTS for axis in "xyz"]
    units = ((force,) * 3 + (length,) * 3 + (None,) * 3) * len(plates)
    return Recording(analogs.path, analogs.format, tuple(names), values, analogs.time, units=units)


def _parse(path: Path) -> Arrays:
    import ezc3d

    try:
        file = ezc3d.c3d(str(path), extract_forceplat_data=True)
    except (RuntimeError, ValueError, IndexError) as error:
        cause = str(error).partition(", please")[0]
        raise MotorloopError(f"ezc3d cannot read its force plates: {cause}. {_EXPORT}") from None
    if not (plates := file["data"]["platform"]):
        raise MotorloopError("describes no force plates.")
    groups = file["parameters"]
    listed = np.ravel(groups["FORCE_PLATFORM"]["CHANNEL"]["value"]).astype(int)
    analogs = file["data"]["analogs"][0].T
    channels = listed[(listed > 0) & (listed <= analogs.shape[1])] - 1
    return {
        "values": np.vstack([plate[key] for plate in plates for key in PARTS.values()]).T,
        "channels": channels,
        "analogs": analogs[:, channels],
        # Where the file states no unit, ezc3d takes metres.
        "unit": np.array(next(iter(groups["POINT"]["UNITS"]["value"]), "")),
        "force_unit": np.array(plates[0]["unit_force"].strip()),
    }
