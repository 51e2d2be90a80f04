"""Whether this machine has a back end for a model, and the memory to train it."""

from collections.abc import Callable
from typing import Any

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.trials import SIGNALS
from motorloop.builders.memory import DoesNotFit, free_bytes
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.task import BuiltTask
from motorloop.checks.findings import Finding
from motorloop.config.schema import Config
from motorloop.evaluation.tracking import batches_of

# JAX, the compiler and the model: the most that the runs in docs/benchmarks.md took on a CPU.
PROGRAM_BYTES = {"mjx": 3.5e9, "warp": 3.5e9}
USUAL_PROGRAM_BYTES = 2e9


def data_bytes(built: BuiltTask) -> int:
    """The recordings as they were read, and as the tables that programs are given."""
    if built.prepared is None:
        return 0
    conditions = built.prepared.setup.movements.conditions
    signals = (getattr(condition, kind) for condition in conditions for kind in SIGNALS)
    tracks = [getattr(built.trials, kind) for kind in SIGNALS]
    read = sum(signal.values.nbytes for signal in signals if signal is not None)
    return read + sum(track.values.nbytes + track.known.nbytes for track in tracks)


def evaluation_bytes(built: BuiltTask) -> int:
    """The rollouts of the largest batch of trials, and one call's worth on the device."""
    if built.prepared is None or not built.config.task.is_scored_in_mm:
        return 0
    setup, controller = built.prepared.setup, built.actor.controller
    model, units = setup.model, controller.units if controller else built.actor.state_size
    recorded = built.trials.neurons.values.shape[-1] + 6 * len(setup.body_index.markers)
    # The units count twice, trained and untrained.
    row = model.nq + model.nv + 4 * model.nu + built.spec.obs_size + 2 * units + recorded
    rows = max(
        sum(setup.scored_rows[trial].stop for trial in trials) + shape.width * shape.steps
        for trials, shape in batches_of(setup)
    )
    return 4 * row * rows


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
    data = data_bytes(built) + evaluation_bytes(built)
    total = int(2 * state + data + PROGRAM_BYTES.get(backend, USUAL_PROGRAM_BYTES))
    message = (
        f"About {total / 1e9:.1f} GB, of which {state / 1e6:,.0f} MB are replay and networks, "
        f"and {data / 1e6:,.0f} MB are recordings and rollouts; "
        f"{free_bytes() / 1e9:.1f} GB is free."
    )
    findings.append(Finding("memory", "ok" if total < free_bytes() else "warning", message))
    return findings, machine | {"memory_bytes": total}
