"""Counts the kernels that a compiled program launches, which is what an accelerator waits for."""

import re
from functools import cache

# These only name or regroup buffers.
FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier"}
COMPUTATION = re.compile(r"^(ENTRY )?%?([\w.-]+) \(.*\{$")
OPERATION = re.compile(r"^\s+(?:ROOT )?%?[\w.-]+ = .*?[\]})] ([a-z][\w-]*)\(")
CALLEES = re.compile(r"(?:body|condition|to_apply|\w+_computations?)=(\{[^}]*\}|%?[\w.-]+)")
TRIPS = re.compile(r'"known_trip_count":\{"n":"(\d+)"')


def count_kernels(program: str, unknown_trips: int = 1, unrolled: bool = True) -> int:
    """In one run of `program`, the text of XLA's optimised module.

    A loop that ends on a condition counts `unknown_trips` times, and a choice as its longest arm.
    Unless `unrolled`, every loop counts as the first kind does.
    """
    bodies: dict[str, list[str]] = {}
    entry, lines = "", []
    for line in program.splitlines():
        if header := COMPUTATION.match(line):
            lines = bodies[header[2]] = []
            entry = header[2] if header[1] else entry
        else:
            lines.append(line)

    def of_line(line: str) -> int:
        operation = OPERATION.match(line)
        if not operation or operation[1] in FREE:
            return 0
        if operation[1] not in ("while", "call", "conditional"):
            return 1
        inner = [within(name) for name in re.findall(r"[\w.-]+", " ".join(CALLEES.findall(line)))]
        if operation[1] != "while":
            return max(inner)
        known = unrolled and TRIPS.search(line)
        return sum(inner) * (int(known[1]) if known else unknown_trips)

    @cache
    def within(name: str) -> int:
        return sum(map(of_line, bodies[name]))

    return within(entry)
