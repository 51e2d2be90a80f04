"""The keypoints in stac-mjx's output: in the fitted model's unit, and with no rate."""

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import hdf5
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.recording import Recording


def read(request: Request) -> Recording:
    with hdf5.open_hdf5(request.path) as file:
        if "kp_names" not in file:
            raise MotorloopError("has 'kp_data', but no 'kp_names'.")
        names, data = hdf5.read_strings(file["kp_names"]), hdf5.read_array(file["kp_data"])
    if data.shape[1:] not in [(3 * len(names),), (len(names), 3)]:
        raise MotorloopError(
            f"'kp_data' has shape {data.shape}, but {len(names)} names in 'kp_names' "
            f"call for (frames, {3 * len(names)})."
        )
    values = data.astype(float).reshape(len(data), len(names), 3)
    return Recording(request.path, FORMAT.name, names, values)


FORMAT = Format(
    "stac-mjx", hdf5.SUFFIXES, lambda request: hdf5.is_hdf5_with(request, "kp_data"), read
)
