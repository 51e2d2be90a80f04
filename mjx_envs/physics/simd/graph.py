"""A program as a graph of operations on single numbers, with constants and repeats folded away."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

# A node is known by its place in the graph, and comes after all of its operands.
ZERO, ONE = 0, 1

# Truth values count as 0 and 1.
ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("lt", "le", "eq", "ne", "abs")},
    **{name: getattr(np, name) for name in ("sqrt", "sin", "cos", "atan2", "tanh", "pow")},
    "div": np.divide,
    "not": operator.not_,
}
TRUTH_VALUED = {"lt", "le", "eq", "ne", "and", "or", "not"}


class Each(NamedTuple):
    """For each row: set `parameters` to the row of `given`; the row of `taken` gets `results`."""

    parameters: np.ndarray
    given: np.ndarray
    results: np.ndarray
    taken: np.ndarray
    adds: bool  # a node that is taken more than once gets the sum


class Settle(NamedTuple):
    """Set `parameters` to `given`, and then to `following` while `again` holds in any lane."""

    parameters: list[int]
    given: list[int]
    following: list[int]
    again: int
    taken: dict[int, int]  # each node outside, and the result whose last value it gets


class Graph:
    """`nodes` holds (operation, *operands). Asking twice for one operation gives one node."""

    def __init__(self) -> None:
        self.nodes: list[tuple[Any, ...]] = []
        self.numbers: dict[int, float] = {}
        self.loops: dict[int, Each | Settle] = {}
        self._known: dict[Any, int] = {}
        self.number(0.0)
        self.number(1.0)

    def fresh(self, *node: Any) -> int:
        """A node that equals no other: a parameter, a loop, or what is taken from a loop."""
        self.nodes.append(node)
        return len(self.nodes) - 1

    def parameters(self, shape: tuple[int, ...]) -> np.ndarray:
        nodes = [self.fresh("parameter") for _ in range(math.prod(shape))]
        return np.array(nodes, int).reshape(shape)

    def loop(self, operands: Iterable[int]) -> int:
        return self.fresh("loop", *(n for n in dict.fromkeys(operands) if n not in self.numbers))

    def number(self, value: float) -> int:
        value = float(value)
        if value not in self._known:
            self._known[value] = node = self.fresh("number")
            self.numbers[node] = value
        return self._known[value]

    def constant(self, values: Any) -> np.ndarray:
        values = np.asarray(values, float)
        nodes, present = np.full(values.shape, ZERO), values != 0
        nodes[present] = list(map(self.number, values[present].tolist()))
        return nodes

    def apply(self, operation: str, *operands: int) -> int:
        """An operation with no rule of its own below."""
        first, last = self.numbers.get(operands[0]), self.numbers.get(operands[-1])
        if operation == "lt" and (first == math.inf or last == -math.inf):
            return ZERO
        if all(operand in self.numbers for operand in operands):
            with np.errstate(all="ignore"):
                return self.number(ON_CONSTANTS[operation](*map(self.numbers.get, operands)))
        return self._node(operation, *operands)

    # Signs move outward, where a sum absorbs them, so that x y and (−x) y share their work.

    def neg(self, a: int) -> int:
        if a in self.numbers:
            return self.number(-self.numbers[a])
        return self.nodes[a][1] if self.nodes[a][0] == "neg" else self._node("neg", a)

    def add(self, a: int, b: int) -> int:
        if a == ZERO or b == ZERO:
            return a + b
        if a in self.numbers and b in self.numbers:
            return self.number(self.numbers[a] + self.numbers[b])
        if self.nodes[b][0] == "neg":
            return self.sub(a, self.nodes[b][1])
        if self.nodes[a][0] == "neg":
            return self.sub(b, self.nodes[a][1])
        return self._node("add", a, b) if a < b else self._node("add", b, a)

    def sub(self, a: int, b: int) -> int:
        if a == ZERO or b in self.numbers or self.nodes[b][0] == "neg":
            return self.add(a, self.neg(b))
        if self.nodes[a][0] == "neg":
            return self.neg(self.add(self.nodes[a][1], b))
        return self._node("sub", a, b)

    def mul(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a <= ONE:
            return b if a == ONE else ZERO
        numbers = self.numbers
        if a in numbers and b in numbers:
            return self.number(numbers[a] * numbers[b])
        if self.nodes[a][0] == "neg" or numbers.get(a, 0) < 0:
            return self.neg(self.mul(self.neg(a), b))
        if self.nodes[b][0] == "neg" or numbers.get(b, 0) < 0:
            return self.neg(self.mul(a, self.neg(b)))
        return self._node("mul", a, b)

    def div(self, a: int, b: int) -> int:
        if self.numbers.get(b):
            return self.mul(a, self.number(1 / self.numbers[b]))
        return ZERO if a == ZERO else self.apply("div", a, b)

    def pow(self, a: int, b: int) -> int:
        exponent = self.numbers.get(b, math.nan)
        if exponent not in range(-8, 9):
            return self.apply("pow", a, b)
        power = ONE
        for _ in range(abs(int(exponent))):
            power = self.mul(power, a)
        return power if exponent >= 0 else self.div(ONE, power)

    def both(self, a: int, b: int) -> int:
        a, b = sorted((a, b))
        return self.mul(a, b) if a <= ONE else self._node("and", a, b)

    def either(self, a: int, b: int) -> int:
        a, b = sorted((a, b))
        return (b if a == ZERO else ONE) if a <= ONE else self._node("or", a, b)

    def select(self, condition: int, yes: int, no: int) -> int:
        """Between numbers; truth values go through `both` and `either`."""
        if condition == ONE or yes == no:
            return yes
        return no if condition == ZERO else self._node("select", condition, yes, no)

    def like(self, value: int, other: int = ZERO) -> int:
        """`value`, with the derivatives of `other`: by default, with none."""
        constant = value in self.numbers or self.nodes[value][0] in TRUTH_VALUED
        return value if constant and other in self.numbers else self._node("like", value, other)

    def value_of(self, node: int) -> int:
        """The node that is computed for `node`."""
        while self.nodes[node][0] == "like":
            node = self.nodes[node][1]
        return node

    def depending_on(self, sources: Iterable[int], end: int, derivatives: bool) -> set[int]:
        """The nodes up to `end` whose values, or else whose derivatives, `sources` can change."""
        found = set(sources)
        for node in range(min(found, default=end), end + 1):
            operation, *operands = self.nodes[node]
            if operation == "like" and derivatives:
                del operands[0]
            blocks = operation in TRUTH_VALUED or isinstance(self.loops.get(node), Settle)
            if not found.isdisjoint(operands) and not (derivatives and blocks):
                found.add(node)
        return found

    def _node(self, *node: Any) -> int:
        place = self._known.setdefault(node, len(self.nodes))
        if place == len(self.nodes):
            self.nodes.append(node)
        return place
