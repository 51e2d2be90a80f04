"""Writes synthetic markers in each format, for the tests and the reading benchmark.

Every writer takes a path, names, and values of shape [frames, names, 3] in mm at RATE.
"""

import pickle
import struct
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


def vicon(path, names, values):
    header = [
        ["Trajectories"],
        [RATE],
        ["", "", *(cell for name in names for cell in (name, "", ""))],
        ["Frame", "Sub Frame", *"XYZ" * len(names)],
        ["", "", *["mm"] * 3 * len(names)],
    ]
    _write_rows(path, header, [(frame + 1, 0) for frame in range(len(values))], values, ",")


def motive(path, names, values):
    width = 3 * len(names)
    settings = ["Format Version", 1.23, "Take Name", "synthetic", "Export Frame Rate", RATE]
    header = [
        [*settings, "Length Units", "Millimeters"],
        [],
        ["", "Type", *["Marker"] * width],
        ["", "Name", *(name for name, _ in _columns(names))],
        ["", "ID", *["A0F"] * width],
        ["", "", *["Position"] * width],
        ["Frame", "Time (Seconds)", *"XYZ" * len(names)],
    ]
    _write_rows(path, header, enumerate(_times(values)), values, ",")


def qualisys(path, names, values):
    header = [["NO_OF_FRAMES", len(values)], ["FREQUENCY", RATE], ["MARKER_NAMES", *names]]
    _write_rows(path, header, enumerate(_times(values), 1), values, "\t")


def sleap_csv(path, names, values):
    header = [["track", "frame_idx", "instance.score", *(f"{n}.{a}" for n, a in _columns(names))]]
    _write_rows(path, header, [("a", frame, 1) for frame in range(len(values))], values, ",")


def emgworks(path, names, values):
    header = [[cell for name, axis in _columns(names) for cell in ("X[s]", f"{name}_{axis}")]]
    flat = values.reshape(len(values), -1)
    pairs = np.stack([np.broadcast_to(_times(values)[:, None], flat.shape), flat], axis=2)
    _write_rows(path, header, [()] * len(values), pairs, ",")


def discover(path, names, values):
    header = [
        ["Application:", "Trigno Discover (1.7.0)"],
        [cell for name in names for cell in (name, "", "")],
        ["sensor mode: 55", "", ""] * len(names),
        [f"ACC {axis} (G)" for _, axis in _columns(names)],
        [f"{RATE} Hz"] * 3 * len(names),
    ]
    _write_rows(path, header, [()] * len(values), values, ", ")


def anc(path, names, values):
    """Its range makes one count a volt."""
    header = [
        ["File_Type:", "Analog R/C ASCII", "Generation#:", 2],
        ["Board_Type:", "Synthetic", "Polarity:", "Bipolar"],
        ["BitDepth:", 2, "PreciseRate:", RATE],
        ["Name", *(f"{name}_{axis}" for name, axis in _columns(names))],
        ["Rate", *[RATE] * 3 * len(names)],
        ["Range", *[2000] * 3 * len(names)],
    ]
    _write_rows(path, header, _times(values)[:, None], values, "\t")


def sleap_hdf5(path, names, values):
    """It has only x and y."""
    with h5py.File(path, "w") as file:
        file["node_names"], file["tracks"] = np.array(names, "S"), values[..., :2, None].T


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


def c3d_bytes(frames, parameters, span=(1, None), processor=84):
    """Laid out as c3d.org describes. `frames` is [frames, words], in int16 or float32.

    `parameters` maps 'GROUP:NAME' to a list of bytes, of ints or of floats. The rate is RATE.
    """
    is_float, order = frames.dtype.kind == "f", ">" if processor == 86 else "<"

    def floats(numbers):
        if processor != 85:
            return np.asarray(numbers, f"{order}f4").tobytes()
        return (
            np.asarray(np.multiply(numbers, 4), "<f4").view("<u2").reshape(-1, 2)[:, ::-1].tobytes()
        )

    points, channels = (len(parameters.get(f"{g}:LABELS", [])) for g in ("POINT", "ANALOG"))
    analogs = frames.shape[1] - 4 * points
    samples, scale = analogs // max(channels, 1), -1.0 if is_float else 0.5
    parameters = {
        "POINT:USED": [points],
        "POINT:SCALE": [scale],
        "POINT:RATE": [RATE],
        "POINT:FRAMES": [min(len(frames), 65535)],
        "POINT:DATA_START": [6],
        "POINT:UNITS": [b"mm"],
        "ANALOG:USED": [channels],
        "ANALOG:RATE": [RATE * samples],
        "ANALOG:GEN_SCALE": [1.0],
        "ANALOG:SCALE": [1.0] * max(channels, 1),
        "ANALOG:OFFSET": [0] * max(channels, 1),
    } | parameters

    def entry(number, name, content):
        head = struct.pack("bb", len(name), number) + name.encode()
        return head + struct.pack(f"{order}h", len(content) + 3) + content + b"\0"

    groups = list(dict.fromkeys(key.partition(":")[0] for key in parameters))
    section = bytes([1, 80, 4, processor])
    section += b"".join(entry(-number, group, b"") for number, group in enumerate(groups, 1))
    for key, items in parameters.items():
        if isinstance(items[0], bytes):
            size = max(map(len, items))
            content = bytes([255, 2, size, len(items)]) + b"".join(i.ljust(size) for i in items)
        elif isinstance(items[0], int):
            content = bytes([2, 1, len(items)]) + np.array(items).astype(f"{order}u2").tobytes()
        else:
            content = bytes([4, 1, len(items)]) + floats(items)
        group, name = key.split(":")
        section += entry(groups.index(group) + 1, name, content)
    last = span[1] or span[0] + len(frames) - 1
    header = bytes([2, 80]) + struct.pack(f"{order}5H", points, analogs, span[0], last, 0)
    header += floats([scale]) + struct.pack(f"{order}2H", 6, samples) + floats([RATE])
    data = floats(frames.ravel()) if is_float else frames.astype(f"{order}i2").tobytes()
    return header.ljust(512, b"\0") + section.ljust(2048, b"\0") + data + bytes(-len(data) % 512)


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
TEXT |= {vicon: ".csv", motive: ".csv", qualisys: ".tsv", sleap_csv: ".csv"}
TEXT |= {emgworks: ".csv", discover: ".csv", anc: ".anc"}
CHANNELS = (storage, emgworks, discover, anc)  # which hold each coordinate as a channel
BINARY = {
    deeplabcut_hdf5: ".h5",
    stac: ".h5",
    sleap_hdf5: ".h5",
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
