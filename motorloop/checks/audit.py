"""The checks of a model against its movements, which `check` shows and `train` obeys."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mjx_envs.core.errors import MotorloopError
from mjx_envs.tasks.tracking.demands import Demands
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.checks.body import check_contacts, check_lengths, check_torques
from motorloop.checks.findings import Finding
from motorloop.checks.ik import check_reach, residuals_mm
from motorloop.checks.targets import check_targets
from motorloop.config.schema import Config
from motorloop.data.preparation.recorded import Prepared


class Audit(NamedTuple):
    findings: tuple[Finding, ...]
    ik: dict[str, dict[str, dict]]  # by condition and marker
    fitted: dict[str, Any]
    motions: Sequence[Motion]

    def as_json(self) -> dict[str, Any]:
        findings = [finding._asdict() for finding in self.findings]
        return {"findings": findings, "ik": self.ik, "fitted": self.fitted}

    def enforce(self, force: bool, say: Callable[[str], None]) -> None:
        errors = [finding.message for finding in self.findings if finding.level == "error"]
        if errors and not force:
            raise MotorloopError(
                f"{' '.join(errors)} `motorloop check` shows more; train.force=true trains anyway."
            )
        for finding in self.findings:
            if finding.level != "ok":
                say(f"Warning: {finding.message}")


def audit(
    config: Config, setup: TrackingSetup, motions: Sequence[Motion], prepared: Prepared
) -> Audit:
    findings = [check_reach(setup, motions, prepared.doubts, prepared.diagnose)]
    # Poses that do not follow the movement say nothing about it.
    if findings[0].level != "error":
        demands = Demands(setup.model, setup.body_index.marker_points, setup.movements.levers)
        checks = (check_contacts, check_lengths, check_torques)
        findings += [check(setup, motions, demands) for check in checks]
        findings += check_targets(config, setup, motions)
    return Audit(tuple(findings), residuals_mm(setup, motions), dict(prepared.fitted), motions)
