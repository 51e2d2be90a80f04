"""Writes synthetic markers in each format, for the tests and the reading benchmark.

Every writer takes a path, names, and values of shape [frames, names, 3] in mm at RATE.
"""

import pickle
from datetime import UTC, datetime

import h5py
import numpy as np

RATE = 100.0


def synthetic_markers(frames=6, markers=2):
    values = np.random.default_rng(0).uniform(-500, 500, (frames, markers, 3)).round(3)
    return tuple(f"point{index}" for index in range(markers)), values


def _times(values):
    return np.arange(len(values)) / RATE


def _columns(names):
    return [(name, axis) for name in names for axis in "xyz"]


def _write_rows(path, header, leading, values, separator):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(separator.join(map(str, row)) + "\n" for row in header)
        for first, row in zip(leading, values.reshape(len(values), -1), strict=True):
            cells = [*first, *row.tolist()]
            file.write(separator.join(map(str, cells)).replace("nan", "") + "\n")


def trc(path, names, values):
    header = [
        ["PathFileType", 4, "(X/Y/Z)", "synthetic.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"],
        [RATE, RATE, len(values), len(names), "mm"],
        ["Frame#", "Time", *(cell for name in names for cell in (name, "", ""))],
        ["", "", *(f"{axis}{index + 1}" for index in range(len(names)) for axis in "XYZ")],
    ]
    _write_rows(path, header, enumerate(_times(values), 1), values, "\t")


def storage(path, names, values):
    """Each coordinate is a channel, as the format has no markers."""
    labels = [f"{name}_{axis}" for name, axis in _columns(names)]
    header = [["Synthetic"], [f"nRows={len(values)}"], ["endheader"], ["time", *labels]]
    _write_rows(path, header, _times(values)[:, None], values, "\t")


def table(path, names, values):
    header = [["time", *(f"{name}_{axis} (mm)" for name, axis in _columns(names))]]
    _write_rows(path, header, _times(values)[:, None], values, ",")


def anipose(path, names, values):
    header = [["fnum", *(f"{name}_{part}" for name in names for part in (*"xyz", "ncams"))]]
    with_cameras = np.pad(values, [(0, 0), (0, 0), (0, 1)], constant_values=2)
    _write_rows(path, header, np.arange(len(values))[:, None], with_cameras, ",")


def deeplabcut_csv(path, names, values):
    labels = [("scorer", "bodyparts", "coords"), *(("net", *pair) for pair in _columns(names))]
    _write_rows(path, zip(*labels, strict=True), np.arange(len(values))[:, None], values, ",")


def deeplabcut_hdf5(path, names, values):
    """As pandas lays out format='table'."""
    labels = [("net", *pair) for pair in _columns(names)]
    rows = np.zeros(len(values), [("index", "<i8"), ("values_block_0", "<f8", len(labels))])
    rows["index"], rows["values_block_0"] = range(len(values)), values.reshape(len(values), -1)
    with h5py.File(path, "w") as file:
        group = file.create_group("df_with_missing")
        group.attrs["pandas_type"] = np.bytes_("frame_table")
        group.attrs["values_cols"] = np.bytes_(pickle.dumps(["values_block_0"], 0))
        group["table"] = rows
        group["table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(labels, 0))


def stac(path, names, values):
    with h5py.File(path, "w") as file:
        file["kp_names"] = np.array(names, "S")
        file["kp_data"] = values.reshape(len(values), -1)


def npz(path, names, values):
    np.savez(path, markers=values, names=names, rate=RATE, unit="mm")


def mat(path, names, values):
    from scipy.io import savemat

    trial = {"xyz": values, "labels": np.array(names, object), "time": _times(values), "unit": "mm"}
    savemat(path, {"trial": trial})


def mat_hdf5(path, names, values):
    """As MATLAB lays out -v7.3: axes reversed, text in UTF-16, and cells as references."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def put(name, array, matlab_class):
            file[name] = np.atleast_2d(array).T
            file[name].attrs["MATLAB_class"] = np.bytes_(matlab_class)
            return file[name].ref

        def put_text(name, text):
            return put(name, np.frombuffer(text.encode("utf-16-le"), "<u2"), "char")

        cells = [put_text(f"#refs#/{index}", name) for index, name in enumerate(names)]
        put("names", np.array(cells, h5py.ref_dtype), "cell")
        put("markers", values, "double")
        put("fs", RATE, "double")
        put_text("units", "mm")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def c3d(path, names, values):
    import ezc3d

    file = ezc3d.c3d()
    point = file["parameters"]["POINT"]
    point["RATE"]["value"], point["UNITS"]["value"] = [RATE], ["mm"]
    point["LABELS"]["value"] = names
    file["data"]["points"] = np.pad(values.T, [(0, 1), (0, 0), (0, 0)], constant_values=1)
    file.write(str(path))


def nwb(path, names, values):
    from pynwb.behavior import Position

    position = Position()
    for name, data in zip(names, values.swapaxes(0, 1), strict=True):
        position.create_spatial_series(name, data, reference_frame="lab", unit="mm", rate=RATE)
    write_nwb(path, [position])


def write_nwb(path, acquired=(), units=()):
    from pynwb import NWBHDF5IO, NWBFile

    file = NWBFile("synthetic", "synthetic", datetime(2020, 1, 1, tzinfo=UTC), acquisition=acquired)
    for unit in units:
        file.add_unit(**unit)
    with NWBHDF5IO(path, "w") as io:
        io.write(file, cache_spec=False)


TEXT = {trc: ".trc", storage: ".sto", table: ".csv", anipose: ".csv", deeplabcut_csv: ".csv"}
BINARY = {
    deeplabcut_hdf5: ".h5",
    stac: ".h5",
    npz: ".npz",
    mat: ".mat",
    mat_hdf5: ".mat",
    c3d: ".c3d",
    nwb: ".nwb",
}
SUFFIXES = TEXT | BINARY


def write(writer, folder, *markers):
    """Without names and values, writes `synthetic_markers()`."""
    path = folder / f"{writer.__name__}{SUFFIXES[writer]}"
    writer(path, *(markers or synthetic_markers()))
    return path
