"""The text of LLVM functions on vectors that hold one number for each environment."""

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
INTRINSICS = {"sqrt": "sqrt", "abs": "fabs", "pow": "pow", "add_to": "fmuladd"}


class Lanes(NamedTuple):
    width: int
    dtype: np.dtype
    registers: int

    @property
    def size(self) -> int:
        """Of a vector, in bytes."""
        return self.width * self.dtype.itemsize


class Function:
    """Methods add instructions, and give the names of their results."""

    def __init__(self, lanes: Lanes, signature: str) -> None:
        self.lanes = lanes
        self.lines = [f"define {signature} nounwind {{"]
        bits = 8 * lanes.dtype.itemsize
        self.scalar = "float" if bits == 32 else "double"
        self.vector, self.truth = (f"<{lanes.width} x {kind}>" for kind in (self.scalar, "i1"))
        self._mask, self._suffix = f"<{lanes.width} x i{bits}>", f"v{lanes.width}f{bits}"

    def text(self, ending: str = "ret void") -> str:
        return "\n".join([*self.lines, ending, "}"])

    def let(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    @contextmanager
    def repeat(self, end: int | str, stride: int = 1) -> Iterator[str]:
        """A loop from zero, which runs at least once."""
        name = f"loop{len(self.lines)}"
        self.do(f"br label %{name}.start\n{name}.start:\nbr label %{name}\n{name}:")
        index = self.let(f"phi i64 [0, %{name}.start], [%{name}.index, %{name}.next]")
        yield index
        self.do(f"br label %{name}.next\n{name}.next:\n%{name}.index = add i64 {index}, {stride}")
        more = self.let(f"icmp slt i64 %{name}.index, {end}")
        self.do(f"br i1 {more}, label %{name}, label %{name}.end\n{name}.end:")

    def at(self, pointer: str, index: int | str, kind: str = "i8") -> str:
        return self.let(f"getelementptr {kind}, ptr {pointer}, i64 {index}")

    def read(self, kind: str, pointer: str, index: int | str) -> str:
        return self.let(f"load {kind}, ptr {self.at(pointer, index, kind)}")

    # Slots are volatile, which spares LLVM a slow and fruitless search for accesses to merge.

    def load(self, address: str, is_truth: bool = False) -> str:
        if not is_truth:
            return self.let(f"load volatile {self.vector}, ptr {address}")
        mask = self.let(f"load {self._mask}, ptr {address}")
        return self.let(f"icmp slt {self._mask} {mask}, zeroinitializer")

    def store(self, value: str, address: str, is_truth: bool = False) -> None:
        if is_truth:
            value = self.let(f"sext {self.truth} {value} to {self._mask}")
        self.do(f"store volatile {self._mask if is_truth else self.vector} {value}, ptr {address}")

    def number(self, value: float) -> str:
        # LLVM spells both precisions as the bits of a double.
        bits = np.float64(self.lanes.dtype.type(value)).view(np.uint64)
        return f"splat ({self.scalar} 0x{bits:016X})"

    def spread(self, scalar: str) -> str:
        one = self.let(f"insertelement {self.vector} poison, {self.scalar} {scalar}, i64 0")
        return self.shuffle(one, one, [0] * self.lanes.width)

    def shuffle(self, a: str, b: str, places: Sequence[int]) -> str:
        order = f"<{len(places)} x i32> <{', '.join(f'i32 {place}' for place in places)}>"
        return self.let(f"shufflevector {self.vector} {a}, {self.vector} {b}, {order}")

    def compute(self, operation: str, *operands: str) -> str:
        vector, a, b = self.vector, operands[0], operands[-1]
        if operation in ARITHMETIC:
            return self.let(f"{ARITHMETIC[operation]} {vector} {a}, {b}")
        if operation in INTRINSICS:
            return self._call(INTRINSICS[operation], *operands)
        if operation in COMPARISONS:
            return self.let(f"fcmp {COMPARISONS[operation]} {vector} {a}, {b}")
        match operation:
            case "sub_from":
                return self._call("fmuladd", self.compute("neg", a), *operands[1:])
            case "sub_of":
                return self._call("fmuladd", *operands[:2], self.compute("neg", b))
            case "neg":
                return self.let(f"fneg {vector} {a}")
            case "select":
                return self.let(f"select {self.truth} {a}, {vector} {operands[1]}, {vector} {b}")
            case "and" | "or":
                return self.let(f"{operation} {self.truth} {a}, {b}")
            case "not":
                return self.let(f"xor {self.truth} {a}, splat (i1 true)")
            case "sin" | "cos":
                return self._wave(a, odd=operation == "sin")
            case "atan2":
                return self._angle(a, b)
            case "tanh":
                return self._saturated(a)
        raise NotImplementedError(f"the SIMD compiler cannot emit '{operation}' here")

    def _call(self, intrinsic: str, *operands: str) -> str:
        typed = ", ".join(f"{self.vector} {operand}" for operand in operands)
        return self.let(f"call {self.vector} @llvm.{intrinsic}.{self._suffix}({typed})")

    # LLVM would call the C library for each lane, so these functions are made of polynomials.

    def _wave(self, x: str, odd: bool) -> str:
        do, number = self.compute, self.number
        turns = self._call("rint", do("mul", x, number(1 / math.pi)))
        # The first part of π is short, so that its multiples are exact.
        for part in (3.140625, 9.676535897932384626e-4):
            x = do("add_to", turns, number(-part), x)
        pairs = self._call("rint", do("mul", turns, number(0.5)))
        parity = do("abs", do("add_to", pairs, number(-2), turns))
        sign = do("add_to", parity, number(-2), number(1))
        terms = 7 if self.scalar == "float" else 11
        series = [(-1) ** k / math.factorial(2 * k + odd) for k in range(terms)]
        even = self._polynomial(series, do("mul", x, x))
        return do("mul", even, do("mul", sign, x) if odd else sign)

    def _angle(self, y: str, x: str) -> str:
        do, number = self.compute, self.number
        rise, run = do("abs", y), do("abs", x)
        steep = do("lt", run, rise)
        small, large = do("select", steep, run, rise), do("select", steep, rise, run)
        slope = do("div", small, do("add", large, number(np.finfo(self.lanes.dtype).tiny)))
        series = _arctangent_series(8 if self.scalar == "float" else 18)
        angle = do("mul", slope, self._polynomial(series, do("mul", slope, slope)))
        angle = do("select", steep, do("sub", number(math.pi / 2), angle), angle)
        angle = do("select", do("lt", x, number(0)), do("sub", number(math.pi), angle), angle)
        return self._call("copysign", angle, y)

    def _saturated(self, x: str) -> str:
        """tanh x = m / (m + 2), where m = exp(2x) − 1 comes from a small x by doubling it."""
        do, number = self.compute, self.number
        flat, doublings, terms = (10, 5, 8) if self.scalar == "float" else (20, 6, 15)
        size = do("abs", x)
        size = do("select", do("lt", number(flat), size), number(flat), size)
        small = do("mul", size, number(2 / 2**doublings))
        series = [1 / math.factorial(k + 1) for k in range(terms)]
        m = do("mul", small, self._polynomial(series, small))
        for _ in range(doublings):
            m = do("mul", m, do("add", m, number(2)))
        return self._call("copysign", do("div", m, do("add", m, number(2))), x)

    def _polynomial(self, coefficients: Sequence[float], x: str) -> str:
        total = self.number(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = self.compute("add_to", total, x, self.number(coefficient))
        return total


@functools.cache
def _arctangent_series(degree: int) -> list[float]:
    """atan(t) / t as a polynomial in t², for t up to one."""
    fit = np.polynomial.Chebyshev.interpolate(lambda s: np.atan(s**0.5) / s**0.5, degree, (0, 1))
    return list(fit.convert(kind=np.polynomial.Polynomial).coef)
