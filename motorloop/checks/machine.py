"""Whether a machine has a back end for a model, and the memory to train it."""

from collections.abc import Callable
from typing import Any

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.trials import SIGNALS
from motorloop.builders.memory import DoesNotFit, free_bytes
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.task import BuiltTask
from motorloop.checks.findings import Finding
from motorloop.checks.physics import judge_gap, physics_gap
from motorloop.config.schema import Config
from motorloop.evaluation.paradigm.plan import check_blocks
from motorloop.evaluation.tracking import batches_of
from motorloop.runs.log import finite_or_none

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
    used = (table[: track.lengths.sum()] for track in tracks for table in track[:2])
    return read + sum(table.nbytes for table in used)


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


def _plan_finding(plan: dict[str, Any]) -> Finding:
    where = "on the CPU, beside training" if plan["device"] != "cpu" else "in turn with training"
    message = (
        f"On a {plan['device'].upper()}: {plan['num_envs']:,} environments, {plan['max_steps']:,} "
        f"steps and {plan['updates']:,} updates; {plan['evaluations']:,} evaluations and "
        f"{plan['saves']:,} saves, {where}."
    )
    return Finding("plan", "ok", message)


def on_machine(
    config: Config,
    prepared: PreparedTask | None,
    plan: dict[str, Any],
    memory: Callable[[BuiltTask, str], dict[str, int]],
    say: Callable[[str], None],
) -> tuple[list[Finding], dict[str, Any]]:
    """`plan` has the kind of `device`, and the counts of training there.

    `memory` traces the learner, and refuses a state that does not fit.
    """
    device, plan = plan["device"], {"backend": None, **plan, "memory_bytes": None}
    machine: dict[str, Any] = {
        "backend": None,
        "memory_bytes": None,
        "physics_gap": None,
        "plan": plan,
    }
    try:
        built = BuiltTask(config, prepared, device=device)
    except MotorloopError as error:
        if prepared is None:
            raise
        return [Finding("backend", "error", str(error))], machine
    machine["backend"] = plan["backend"] = backend = built.engine.name
    findings = [Finding("backend", "ok", f"{built.engine.reason}."), _plan_finding(plan)]
    for notice in built.check():
        say(notice)
    check_blocks(built)
    try:
        needs = memory(built, device)
    except DoesNotFit as error:
        return [*findings, Finding("memory", "error", str(error))], machine
    if gap := physics_gap(built):
        findings.insert(1, judge_gap(gap, backend))
        machine["physics_gap"] = {name: finite_or_none(x) for name, x in gap._asdict().items()}
    # A checkpoint takes a second copy of the state.
    state, data = needs["state"], data_bytes(built) + evaluation_bytes(built)
    training = needs["device"] if device == "cpu" else 2 * state
    total = int(training + data + PROGRAM_BYTES.get(backend, USUAL_PROGRAM_BYTES))
    machine["memory_bytes"], plan["memory_bytes"] = (
        total,
        total if device == "cpu" else needs["device"],
    )
    on_device = f"{needs['device'] / 1e9:.1f} GB on the {device.upper()}. On the host, about "
    message = (
        f"About {on_device * (device != 'cpu')}{total / 1e9:.1f} GB, of which "
        f"{state / 1e6:,.0f} MB are replay and networks, "
        f"and {data / 1e6:,.0f} MB are recordings and rollouts; "
        f"{free_bytes() / 1e9:.1f} GB is free."
    )
    findings.append(Finding("memory", "ok" if total < free_bytes() else "warning", message))
    return findings, machine
