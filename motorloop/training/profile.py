"""Traces a few iterations, and works out where their time goes."""

import re
import time
from collections import Counter
from pathlib import Path

import jax
from jax.profiler import ProfileData

from motorloop.training.devices import largest_over_processes
from motorloop.training.trainer import CompiledTrainer, Progress

SCOPES = (
    "physics", "actor", "critic", "replay", "task", "rendering", "encoder", "decoder", "model",
)  # fmt: skip
TRACED_SECONDS = 0.25
# Their events span those of the operations inside them.
CONTROL_FLOW = re.compile(r" (while|conditional|call)\(")


def _scope_by_operation(program: str) -> dict[str, str]:
    """The innermost named scope of each operation in a compiled program's text."""
    scopes = {}
    for line in program.splitlines():
        operation = re.match(r"\s*(?:ROOT )?%?([\w.-]+) = ", line)
        if operation and not CONTROL_FLOW.search(line):
            origin = re.search(r'op_name="([^"]*)"', line)
            words = re.findall(r"\w+", origin[1]) if origin else []
            scopes[operation[1]] = next(
                (word for word in reversed(words) if word in SCOPES), "other"
            )
    return scopes


def profile_shares(trainer: CompiledTrainer, progress: Progress, folder: Path) -> dict[str, float]:
    """Each scope's share of the step. Uses up `progress`, whose run has been saved."""
    began = time.monotonic()
    progress = trainer.advance(progress, 1, new_period=True)
    (iterations,) = largest_over_processes(1 + int(TRACED_SECONDS / (time.monotonic() - began)))
    with jax.profiler.trace(folder):
        trainer.advance(progress, iterations, new_period=True)
    trace = ProfileData.from_file(str(max(folder.glob("plugins/profile/*/*.xplane.pb"))))
    scopes = _scope_by_operation(trainer.advance_program.compile().as_text())
    spent: Counter[str] = Counter()
    for line in (line for plane in trace.planes for line in plane.lines):
        for event in line.events:
            if scope := scopes.get(dict(event.stats).get("hlo_op", "")):
                spent[scope] += event.duration_ns
    return {
        scope: spent[scope] / max(spent.total(), 1)
        for scope in (*SCOPES, "other")
        if scope in scopes.values()
    }
