"""Whether this machine has a back end for a model, and the memory to train it."""

from collections.abc import Callable
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.builders.memory import DoesNotFit, free_bytes
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.task import BuiltTask
from motorloop.checks.findings import Finding
from motorloop.config.schema import Config

# JAX, the compiler and the model: the most that the runs in docs/benchmarks.md took on a CPU.
PROGRAM_BYTES = {"mjx": 3.5e9, "warp": 3.5e9}
USUAL_PROGRAM_BYTES = 2e9


def on_this_machine(
    config: Config,
    prepared: PreparedTask | None,
    state_bytes: Callable[[BuiltTask], int],
    say: Callable[[str], None],
) -> tuple[list[Finding], dict[str, Any]]:
    """`state_bytes` traces the learner, and refuses a state that does not fit."""
    machine: dict[str, Any] = {"backend": None, "memory_bytes": None}
    try:
        built = BuiltTask(config, prepared)
    except MotorloopError as error:
        if prepared is None:
            raise
        return [Finding("backend", "error", str(error))], machine
    machine["backend"] = backend = built.engine.name
    findings = [Finding("backend", "ok", f"{built.engine.reason}.")]
    for notice in built.check():
        say(notice)
    try:
        state = state_bytes(built)
    except DoesNotFit as error:
        return [*findings, Finding("memory", "error", str(error))], machine
    # A checkpoint takes a second copy of the state.
    total = int(2 * state + PROGRAM_BYTES.get(backend, USUAL_PROGRAM_BYTES))
    message = (
        f"About {total / 1e9:.1f} GB, of which {state / 1e6:,.0f} MB are replay and networks; "
        f"{free_bytes() / 1e9:.1f} GB is free."
    )
    findings.append(Finding("memory", "ok" if total < free_bytes() else "warning", message))
    return findings, machine | {"memory_bytes": total}
