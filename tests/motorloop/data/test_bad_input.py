"""Each mistake is named, with its file and its place."""

import os
import pickle
import zipfile

import h5py
import numpy as np
import pytest

from mjx_envs.core.errors import MotorloopError
from motorloop.api.inspecting import inspect
from motorloop.data.formats.common import checks
from motorloop.data.formats.common.format import MAX_FILE_BYTES
from motorloop.data.formats.common.isolation import isolated
from motorloop.data.reading import read_recording
from tests.motorloop.data import writers
from tests.motorloop.data.writers import synthetic_markers, write

FIRST_DATA_LINE = {
    writers.trc: 6,
    writers.storage: 5,
    writers.table: 2,
    writers.anipose: 2,
    writers.deeplabcut_csv: 4,
}


def refusal(path, *args, **options):
    with pytest.raises(MotorloopError) as raised:
        read_recording(path, *args, **options)
    assert str(raised.value).startswith(f"{path}: ")
    return str(raised.value)


@pytest.mark.parametrize(("writer", "first"), FIRST_DATA_LINE.items())
def test_truncated_text(tmp_path, writer, first):
    path = write(writer, tmp_path)
    path.write_bytes(path.read_bytes()[:-25])
    message = refusal(path)
    assert f"line {first + 5} has" in message and "cut short" in message


@pytest.mark.parametrize("writer", [writers.trc, writers.storage])
def test_lost_rows_are_noticed_where_the_header_counts_them(tmp_path, writer):
    path = write(writer, tmp_path)
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    summary = inspect(path)
    assert summary["frames"] == 4 and "cut short" in summary["notices"][0]


@pytest.mark.parametrize(("writer", "first"), FIRST_DATA_LINE.items())
def test_time_running_backwards_in_text(tmp_path, writer, first):
    path = write(writer, tmp_path)
    lines = path.read_text().splitlines()
    path.write_text("\n".join([*lines, lines[-3]]))
    is_timed = writer not in (writers.anipose, writers.deeplabcut_csv)
    cause = "time runs backwards, from 0.05 to 0.03" if is_timed else "the frame number goes from 5"
    assert f"line {first + 6}: {cause}" in refusal(path)


@pytest.mark.parametrize(
    ("time", "words"),
    [
        ([0, 2, 1, 3], "time runs backwards"),
        ([0, 1, 1, 1], "time stands"),
        ([0, 1, np.nan, 3], "the time"),
    ],
)
def test_bad_times_in_arrays(tmp_path, time, words):
    np.savez(tmp_path / "a.npz", emg=np.ones((4, 2)), time=time)
    assert f"frame 3: {words}" in refusal(tmp_path / "a.npz")


@pytest.mark.parametrize("writer", [writers.trc, writers.table, writers.stac])
def test_a_marker_that_is_never_seen_is_a_notice(tmp_path, writer):
    names, values = synthetic_markers()
    values[:, 1, 0] = np.nan
    recording = read_recording(write(writer, tmp_path, names, values))
    assert recording.notices == ("Missing in every frame: point1.",)
    assert np.isnan(recording.values[:, 1]).all() and not recording.missing[:, 0].any()


@pytest.mark.parametrize(
    ("writer", "suffix"),
    [
        (writers.trc, ".csv"),
        (writers.storage, ".trc"),
        (writers.table, ".c3d"),
        (writers.npz, ".mat"),
        (writers.stac, ".nwb"),
        (writers.c3d, ".dat"),
    ],
)
def test_a_wrong_extension_is_given_the_right_one(tmp_path, writer, suffix):
    message = refusal(write(writer, tmp_path).rename(tmp_path / f"trial{suffix}"))
    assert writers.SUFFIXES[writer] in message.partition("rename it to")[2]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        ("time,a\n0,1\n".encode("utf-16"), "as CSV in UTF-8"),
        ("time,a\n0,1\n1,2°\n".encode("latin-1"), "line 3 is not UTF-8"),
    ],
)
def test_unreadable_content(tmp_path, content, words):
    (tmp_path / "a.csv").write_bytes(content)
    assert words in refusal(tmp_path / "a.csv")


def test_a_missing_file_and_a_folder(tmp_path):
    assert "cannot be read" in refusal(tmp_path / "absent.trc")
    (tmp_path / "folder.trc").mkdir()
    assert "cannot be read" in refusal(tmp_path / "folder.trc")


def test_asking_for_what_a_file_does_not_hold(tmp_path):
    assert "holds markers, not angles" in refusal(write(writers.trc, tmp_path), "angles")
    assert "holds channels, not markers" in refusal(write(writers.storage, tmp_path), "markers")
    assert "no 'left' to select" in refusal(write(writers.trc, tmp_path), select="left")
    with pytest.raises(MotorloopError, match="Did you mean 'markers'"):
        read_recording(tmp_path / "trc.trc", "marker")


def test_a_file_past_the_size_limit(tmp_path):
    path = write(writers.trc, tmp_path)
    os.truncate(path, MAX_FILE_BYTES + 1)
    assert f"the limit is {MAX_FILE_BYTES:,}" in refusal(path)


@pytest.mark.parametrize(
    ("suffix", "words"),
    [(".xlsx", "a workbook. Save"), (".pkl", "a Python pickle"), (".slp", "Analysis HDF5")],
)
def test_what_is_not_read_is_named_with_the_way_out(tmp_path, suffix, words):
    (tmp_path / f"trial{suffix}").write_bytes(bytes(8))
    assert words in refusal(tmp_path / f"trial{suffix}")


def test_small_files_that_declare_huge_arrays(tmp_path):
    shape = (checks.MAX_VALUES, 6)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["kp_names"] = [b"a", b"b"]
        file.create_dataset("kp_data", shape, float, chunks=True)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("x.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    for name in ("a.h5", "a.npz"):
        assert f"the limit is {checks.MAX_VALUES:,}" in refusal(tmp_path / name)


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize(
    ("item", "attribute", "is_needed"),
    [
        (".", "values_cols", True),
        ("table", "values_block_0_kind", True),
        (".", "non_index_axes", False),
    ],
)
def test_a_pickle_in_deeplabcut_hdf5_runs_no_code(tmp_path, item, attribute, is_needed):
    path, trace = write(writers.deeplabcut_hdf5, tmp_path), tmp_path / "trace"
    payload = pickle.dumps(MakesFolder(trace), 0)
    with h5py.File(path, "r+") as file:
        file["df_with_missing"][item].attrs[attribute] = np.bytes_(payload)
    if is_needed:
        assert f"attribute '{attribute}'" in (message := refusal(path)) and "mkdir" in message
    else:
        assert read_recording(path).names == ("point0", "point1")
    assert not trace.exists()
    pickle.loads(payload)
    assert trace.exists()


def test_a_pickle_in_npz_runs_no_code(tmp_path):
    np.savez(tmp_path / "a.npz", emg=np.eye(3), names=np.array([MakesFolder(tmp_path / "trace")]))
    assert "'names' holds pickled objects" in refusal(tmp_path / "a.npz")
    assert not (tmp_path / "trace").exists()


def test_hdf5_does_not_read_other_files(tmp_path):
    other = write(writers.stac, tmp_path)
    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["kp_data"] = h5py.ExternalLink(str(other), "kp_data")
    with h5py.File(tmp_path / "raw.h5", "w") as file:
        file.create_dataset("kp_data", (1, 6), float, external=[(str(other), 0, 48)])
    for name in ("link.h5", "raw.h5"):
        assert "another file" in refusal(tmp_path / name)


def test_a_parser_that_dies_does_not_take_the_program_with_it(tmp_path, monkeypatch):
    (tmp_path / "dying.py").write_text("import os\ndef parse(path): os._exit(139)")
    monkeypatch.syspath_prepend(tmp_path)
    from dying import parse

    with pytest.raises(MotorloopError, match="its parser crashed"):
        isolated(parse, tmp_path / "dying.py")
