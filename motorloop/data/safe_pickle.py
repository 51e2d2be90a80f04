"""Reads pickled numbers, strings, numeric NumPy arrays, lists, tuples and dicts, and nothing else.

The opcodes are interpreted here, and no name in the file is ever imported or called. Restricting
`pickle.Unpickler.find_class` would not do: NumPy's own constructors trust the file's shapes and
dtype flags, and a few bytes can make the C unpickler allocate gigabytes or overflow its stack.
"""

import pickletools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mjx_envs.core.errors import MotorloopError

MAX_FILE_BYTES = 2**30
MAX_OPCODES = 10_000_000  # an array takes a few; a list takes one for each number
MAX_DEPTH = 32
# With each shared reference written out, a file's contents may fill this much memory.
MAX_BASE_BYTES = 2**26
MAX_BYTES_PER_FILE_BYTE = 32
_BYTES_PER_OBJECT = 64
_BYTES_PER_ARRAY_HEADER = 2048  # with NumPy's greatest number of dimensions

_LITERAL = re.compile(r"(BIN)?(INT|FLOAT)\d?|LONG\d?|(SHORT_)?(BIN)?(UNICODE|BYTES|BYTEARRAY)8?")
_LITERAL_OPCODES = {
    opcode.name for opcode in pickletools.opcodes if _LITERAL.fullmatch(opcode.name)
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_NUMPY_1_NAMES = {
    "numpy.dtype",
    "numpy.ndarray",
    "numpy.core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "numpy.core.numeric._frombuffer",
}
_ADMITTED_NAMES = {
    *_NUMPY_1_NAMES,
    *(name.replace(".core.", "._core.") for name in _NUMPY_1_NAMES),
    # Protocols 0 to 2 have no opcode for bytes.
    "_codecs.encode",
    "__builtin__.bytes",
    "builtins.bytes",
}
_ADVICE = "only numbers, strings, numeric NumPy arrays, lists, tuples and dicts are read"


def load_pickle(path: Path, start: int = 0) -> Any:
    """From byte `start`. Arrays are read-only, and NumPy scalars become Python numbers."""
    try:
        size = path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise MotorloopError(
                f"{path}: refused, because it has {size:,} bytes, "
                f"and the limit is {MAX_FILE_BYTES:,}."
            )
        return parse_pickle(path.read_bytes()[start:], str(path))
    except OSError as error:
        raise MotorloopError(f"{path}: cannot be read: {error.strerror}.") from None


def parse_pickle(data: bytes, place: str) -> Any:
    """Like `load_pickle`, for a pickle inside another file."""
    try:
        return _Reader(allowance=MAX_BASE_BYTES + MAX_BYTES_PER_FILE_BYTE * len(data)).read(data)
    except _Refused as error:
        raise MotorloopError(f"{place}: refused, because {error}.") from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise MotorloopError(f"{place}: not a pickle, or cut short ({error!s:.200}).") from None


class _Refused(Exception):
    """The pickle asks for something that is not admitted."""


@dataclass
class _Name:
    """Stands in for an admitted function or class."""

    name: str


@dataclass
class _Unbuilt:
    """An array (None at first) or a dtype, which a later BUILD opcode completes."""

    value: Any = None


@dataclass
class _Boxed:
    """A dict that `np.save` wrapped in an array of one object."""

    contents: dict[Any, Any]


class _Reader:
    def __init__(self, allowance: int) -> None:
        self._allowance = allowance
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def read(self, data: bytes) -> Any:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
            if count >= MAX_OPCODES:
                raise _Refused(f"it has over {MAX_OPCODES:,} items; save arrays, not lists")
            self._execute(opcode.name, argument)
        (contents,) = self._stack
        return self._expand(contents, depth=0)

    def _execute(self, opcode: str, argument: Any) -> None:
        stack = self._stack
        match opcode:
            case _ if opcode in _LITERAL_OPCODES:
                stack.append(argument)
            case _ if opcode in _CONSTANTS:
                stack.append(_CONSTANTS[opcode])
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                self._marks.append(len(stack))
            case "MEMOIZE":
                self._memo[len(self._memo)] = stack[-1]
            case "PUT" | "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(self._memo[argument])
            case "TUPLE":
                stack.append(tuple(self._pop_from(self._marks.pop())))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self._pop_from(-int(opcode[-1]))))
            case "EMPTY_LIST":
                stack.append([])
            case "LIST":
                stack.append(self._pop_from(self._marks.pop()))
            case "APPEND" | "APPENDS":
                items = self._pop_from(-1 if opcode == "APPEND" else self._marks.pop())
                list.extend(stack[-1], items)
            case "EMPTY_DICT":
                stack.append({})
            case "DICT":
                stack.append(_as_dict(self._pop_from(self._marks.pop())))
            case "SETITEM" | "SETITEMS":
                items = self._pop_from(-2 if opcode == "SETITEM" else self._marks.pop())
                dict.update(stack[-1], _as_dict(items))
            case "GLOBAL":
                stack.append(_admit(argument.replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(_admit(".".join(self._pop_from(-2))))
            case "REDUCE":
                function, arguments = self._pop_from(-2)
                stack.append(self._construct(function.name, arguments))
            case "BUILD":
                state = stack.pop()
                _complete(stack[-1], state)
            case _:
                raise _Refused(f"it uses the pickle opcode {opcode}; {_ADVICE}")

    def _pop_from(self, start: int) -> list[Any]:
        items = self._stack[start:]
        del self._stack[start:]
        return items

    def _construct(self, name: str, arguments: Any) -> Any:
        if name in ("_reconstruct", "_frombuffer"):
            self._spend(_BYTES_PER_ARRAY_HEADER)
        match name, arguments:
            case "bytes", ():
                return b""
            case "encode", (str(text), "latin1"):
                self._spend(len(text))
                return text.encode("latin1")
            case "dtype", ("O4" | "O8", _, _):
                return _Unbuilt(np.dtype(object))
            case "dtype", (str(code), _, _):
                if not re.fullmatch(r"[biufc]\d\d?", code):
                    raise _Refused(f"it holds NumPy data of type '{code:.20}'; {_ADVICE}")
                return _Unbuilt(np.dtype(code))
            case "_reconstruct", (_Name("ndarray"), _, _):
                return _Unbuilt()
            case "scalar", (dtype, bytes(data)):
                return _view(data, dtype, (), "C").item()
            case "_frombuffer", (data, dtype, shape, order):
                return _view(data, dtype, shape, order)
            case "_frombuffer", (data, dtype, shape, "K", axes):
                return _view(data, dtype, shape, "C").transpose(axes)
        raise _Refused(f"it calls '{name}' in a way that NumPy does not")

    def _expand(self, value: Any, depth: int) -> Any:
        """Swaps in the finished arrays, and counts a shared value each time that it appears."""
        if depth > MAX_DEPTH:
            raise _Refused(f"it nests more than {MAX_DEPTH} deep, or contains itself")
        self._spend(_BYTES_PER_OBJECT)
        match value:
            case None | int() | float() | complex() | np.number():
                return value
            case str() | bytes() | bytearray():
                self._spend(len(value))
                return value
            case list() | tuple():
                return type(value)(self._expand(item, depth + 1) for item in value)
            case dict():
                return {key: self._expand(item, depth + 1) for key, item in value.items()}
            case _Unbuilt(_Boxed(contents)):
                return self._expand(contents, depth + 1)
            case _Unbuilt(np.ndarray() as array) | (np.ndarray() as array):
                self._spend(array.size * np.dtype(float).itemsize)
                return array
        raise _Refused(f"it holds a class, a dtype or an unfinished array; {_ADVICE}")

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise _Refused("it would expand to far more memory than its size accounts for")


def _admit(name: str) -> _Name:
    if name not in _ADMITTED_NAMES:
        raise _Refused(f"it needs {name!r:.100}; {_ADVICE}")
    return _Name(name.rpartition(".")[2])


def _as_dict(items: list[Any]) -> dict[Any, Any]:
    keys = items[::2]
    # Hashing nested tuples can overflow the C stack, or take exponential time.
    if not all(isinstance(key, str | bytes | int | float | None) for key in keys):
        raise _Refused("a dict's key is neither a string nor a number")
    return dict(zip(keys, items[1::2], strict=True))


def _complete(target: Any, state: Any) -> None:
    match target, state:
        case _Unbuilt(np.dtype() as dtype), (3, str(byte_order), None, None, None, _, _, _):
            target.value = dtype.newbyteorder(byte_order)  # type: ignore[arg-type]
        case _Unbuilt(None), (1, (), _Unbuilt(np.dtypes.ObjectDType()), _, [dict() as contents]):
            target.value = _Boxed(contents)
        case _Unbuilt(None), (1, shape, dtype, bool(is_fortran), data):
            target.value = _view(data, dtype, shape, "F" if is_fortran else "C")
        case _:
            raise _Refused("it sets an object's state in a way that NumPy does not")


def _view(data: Any, dtype: Any, shape: Any, order: Any) -> np.ndarray:
    """An array over bytes that the file really holds, so that a shape alone claims no memory."""
    match data, dtype:
        case _, _Unbuilt(np.dtypes.ObjectDType()):
            raise _Refused(f"it holds NumPy data of type 'O8'; {_ADVICE}")
        case bytes() | bytearray(), _Unbuilt(np.dtype() as element):
            return np.frombuffer(memoryview(data).toreadonly(), element).reshape(shape, order=order)
    raise _Refused("it builds an array in a way that NumPy does not")
