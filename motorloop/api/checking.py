"""`motorloop check`. JAX is imported only once the request has been read."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mjx_envs.core.errors import MotorloopError
from motorloop.builders.memory import free_bytes
from motorloop.builders.registry import open_problem
from motorloop.checks.findings import Finding
from motorloop.config.loading import PATH_KEYS, Request
from motorloop.config.parsing import read_overrides
from motorloop.config.schema import BaseConfig

if TYPE_CHECKING:
    from motorloop.builders.task import BuiltTask

CHECKS = Path("checks")
# JAX, the compiler and the model: the most that the runs in docs/benchmarks.md took on a CPU.
PROGRAM_BYTES = {"mjx": 3.5e9, "warp": 3.5e9}
USUAL_PROGRAM_BYTES = 2e9


def check(
    config: str | Path, overrides: Iterable[str] = (), *, out: str | Path | None = None
) -> dict[str, Any]:
    """As `motorloop check --json`. `ok` is false where training would stop."""
    overrides = [overrides] if isinstance(overrides, str) else overrides
    request = Request.read(config, read_overrides(overrides, PATH_KEYS))
    from motorloop.reports.ik import save_ik
    from motorloop.training import devices

    devices.cores_as_devices()
    resolved, said = request.resolve(devices.on_accelerator()), list(request.notices)
    forced = resolved.train.model_copy(update={"force": True})
    problem = open_problem(resolved.model_copy(update={"train": forced}), None, said.append)
    result: dict[str, Any] = {"findings": [], "ik": {}, "fitted": {}, "figure": None}
    if inputs := getattr(problem, "inputs", None):
        folder = CHECKS / request.path.stem if out is None else Path(out)
        save_ik(inputs.setup, inputs.audit.motions, folder)
        result = inputs.audit.as_json() | {"figure": str(folder / "ik.png")}
    findings, machine = _on_this_machine(resolved, problem)
    repeated = {f"Warning: {finding['message']}" for finding in result["findings"]}
    of_machine = [finding._asdict() for finding in findings]
    result["findings"] += of_machine
    binding = of_machine if resolved.train.force else result["findings"]
    return {
        "ok": all(finding["level"] != "error" for finding in binding),
        "notices": [notice for notice in said if notice not in repeated],
        **result,
        **machine,
    }


def _on_this_machine(config: BaseConfig, problem: "BuiltTask") -> tuple[list[Finding], dict]:
    from motorloop.training.batch import make_trainer

    findings, machine = [], dict[str, Any].fromkeys(("backend", "memory_bytes"))
    try:
        machine["backend"] = backend = problem.engine.name
        findings.append(Finding("backend", "ok", f"{problem.engine.reason}."))
        state = make_trainer([config], problem).state_bytes
    except MotorloopError as error:
        return [
            *findings,
            Finding("memory" if findings else "backend", "error", str(error)),
        ], machine
    # A checkpoint takes a second copy of the state.
    machine["memory_bytes"] = total = int(
        2 * state + PROGRAM_BYTES.get(backend, USUAL_PROGRAM_BYTES)
    )
    message = (
        f"About {total / 1e9:.1f} GB, of which {state / 1e6:,.0f} MB are replay and networks; "
        f"{free_bytes() / 1e9:.1f} GB is free."
    )
    findings.append(Finding("memory", "ok" if total < free_bytes() else "warning", message))
    return findings, machine
