import collections
import contextlib
import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from mjx_envs.core.errors import MotorloopError
from motorloop.data import safe_pickle
from motorloop.data.safe_pickle import load_pickle

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
SAMPLE = {"names": ("hand",), "train": {np.int64(0): np.eye(2), 1: [1.5, None]}}
RECONSTRUCT = np.zeros(0).__reduce__()[0]

dtypes = st.one_of(
    hnp.boolean_dtypes(),
    hnp.integer_dtypes(),
    hnp.unsigned_integer_dtypes(),
    hnp.floating_dtypes(),
    hnp.complex_number_dtypes(),
)
arrays = hnp.arrays(dtypes, hnp.array_shapes(min_dims=0, min_side=0, max_side=3))
keys = st.text() | st.integers()
plain_values = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False) | st.binary() | keys,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
    max_leaves=10,
)


class Reduces:
    """Pickles as the given call, and then the given state."""

    def __init__(self, *recipe):
        self.recipe = recipe

    def __reduce__(self):
        return self.recipe


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("pickles") / "recording.pkl"

    def from_bytes(data):
        path.write_bytes(data)
        return load_pickle(path)

    return from_bytes


def refused(words=""):
    return pytest.raises(MotorloopError, match=rf"recording\.pkl.*{re.escape(words)}")


@pytest.mark.parametrize("protocol", PROTOCOLS)
@given(array=arrays, data=st.data())
def test_arrays_of_any_type_and_layout_come_back(load, protocol, array, data):
    array = array.transpose(data.draw(st.permutations(range(array.ndim))))
    loaded = load(pickle.dumps([array, array], protocol))
    for copy in loaded:
        np.testing.assert_array_equal(copy, array, strict=True)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@given(value=plain_values)
def test_plain_values_come_back(load, protocol, value):
    assert repr(load(pickle.dumps(value, protocol))) == repr(value)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_numpy_scalars_become_python_numbers(load, protocol):
    scalars = {np.int32(-3): np.float32(0.5), np.uint8(4): np.True_}
    assert repr(load(pickle.dumps(scalars, protocol))) == "{-3: 0.5, 4: True}"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_numpy_1_module_names_are_read(load, protocol):
    data = pickle.dumps(SAMPLE, protocol)
    for module in (b"multiarray", b"numeric"):
        new, old = b"numpy._core." + module, b"numpy.core." + module
        data = data.replace(bytes([len(new)]) + new, bytes([len(old)]) + old).replace(new, old)
    assert b"numpy.core." in data
    np.testing.assert_array_equal(load(data)["train"][0], np.eye(2))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_function_named_in_the_file_is_not_called(load, tmp_path, protocol):
    witness = tmp_path / "witness"
    with refused("open"):
        load(pickle.dumps({"train": Reduces(open, (str(witness), "w"))}, protocol))
    assert not witness.exists()


@pytest.mark.parametrize("protocol", [0, 4, 5])
@pytest.mark.parametrize(
    "value",
    [
        np.array([None]),
        np.array(["hand"]),
        np.zeros(1, [("x", float)]),
        np.ma.zeros(2),
        np.dtype(float),
        np.ndarray,
        collections.OrderedDict(),
        {1},
        {(0, 1): 2},
        Reduces(np.ndarray, ((2**40,),)),
        Reduces(bytes, (2**40,)),
        Reduces(RECONSTRUCT, (np.ndarray, (2**40,), b"b")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_anything_else_is_refused(load, protocol, value):
    with refused("refused"):
        load(pickle.dumps(value, protocol))


def test_a_shape_must_be_backed_by_data(load):
    state = (1, (2**40,), np.dtype(float), False, bytes(8))
    with refused("reshape"):
        load(pickle.dumps(Reduces(RECONSTRUCT, (np.ndarray, (0,), b"b"), state)))


def test_a_length_must_be_backed_by_data(load):
    with refused("cut short"):
        load(pickle.BINBYTES8 + (2**50).to_bytes(8, "little") + pickle.STOP)


def test_shared_references_cannot_multiply_memory(load):
    block = np.zeros(10_000)
    assert len(load(pickle.dumps([block] * 100))) == 100
    with refused("far more memory"):
        load(pickle.dumps([[block] * 100] * 100))


def test_empty_arrays_count_towards_memory(load, monkeypatch):
    monkeypatch.setattr(safe_pickle, "MAX_BASE_BYTES", 0)
    recipe = np.zeros(0).__reduce__()
    with refused("far more memory"):
        load(pickle.dumps([Reduces(*recipe) for _ in range(100)]))


def test_nesting_is_limited(load):
    def nested(depth):
        return pickle.NONE + pickle.TUPLE1 * depth + pickle.STOP

    assert load(nested(safe_pickle.MAX_DEPTH))
    loop = []
    loop.append(loop)
    for data in (nested(safe_pickle.MAX_DEPTH + 1), nested(50_000), pickle.dumps(loop)):
        with refused("deep"):
            load(data)


@pytest.mark.parametrize(
    ("limit", "words"), [("MAX_FILE_BYTES", "bytes"), ("MAX_OPCODES", "items")]
)
def test_size_is_limited(load, monkeypatch, limit, words):
    monkeypatch.setattr(safe_pickle, limit, 50)
    with refused(words):
        load(pickle.dumps(list(range(100))))


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_every_truncation_is_refused(load, protocol):
    data = pickle.dumps(SAMPLE, protocol)
    for length in range(len(data)):
        with refused():
            load(data[:length])


@pytest.mark.parametrize("data", [b"time,x,y\n0,1,2\n", b"\x93NUMPY\x01\x00", b"PK\x03\x04", b"."])
def test_other_formats_are_refused(load, data):
    with refused():
        load(data)


def test_a_missing_file_is_named(tmp_path):
    with refused("No such file"):
        load_pickle(tmp_path / "recording.pkl")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # bad escapes in damaged text
@settings(max_examples=300)
@given(st.sampled_from(PROTOCOLS), st.data())
def test_a_damaged_file_raises_no_other_error(load, protocol, data):
    damaged = bytearray(pickle.dumps(SAMPLE, protocol))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(MotorloopError):
        load(damaged)
