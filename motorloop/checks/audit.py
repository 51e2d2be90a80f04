"""The checks of a model against its movements, which `check` shows and `train` obeys."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from mjx_envs.core.errors import MotorloopError
from mjx_envs.tasks.tracking.demands import Demands
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.checks.body import check_contacts, check_lengths, check_torques
from motorloop.checks.findings import Finding
from motorloop.checks.ik import (
    FAILING_SHARE,
    Reach,
    check_jumps,
    check_reach,
    overall_residual,
    residuals_mm,
)
from motorloop.checks.paths import check_paths
from motorloop.checks.support import check_support
from motorloop.checks.targets import check_targets
from motorloop.checks.trials import check_spikes, check_trials, far_trials, scant_trials
from motorloop.config.schema import Config
from motorloop.data.preparation.recorded import Prepared

# If a larger share of the trials is far from the model, a wrong frame is looked for first.
MANY_TRIALS = 0.25


class Audit(NamedTuple):
    findings: tuple[Finding, ...]
    ik: dict[str, dict[str, dict]]  # by condition and marker
    fitted: dict[str, Any]
    motions: Sequence[Motion]
    bad_trials: Mapping[str, str] = {}  # the reason for each
    exclude: Sequence[str] = ()  # entries for a `data.exclude` that leaves those out

    def as_json(self) -> dict[str, Any]:
        findings = [finding._asdict() for finding in self.findings]
        trials = {"bad_trials": dict(self.bad_trials), "exclude": list(self.exclude)}
        return {"findings": findings, "ik": self.ik, "fitted": self.fitted, **trials}

    def enforce(self, force: bool, say: Callable[[str], None]) -> None:
        errors = [finding.message for finding in self.findings if finding.level == "error"]
        if errors and not force:
            # A list of trials ends with a line to be copied.
            space = "\n" if any("\n" in error for error in errors) else " "
            advice = "`motorloop check` shows more; train.force=true trains anyway."
            raise MotorloopError(space.join([*errors, advice]))
        for finding in self.findings:
            if finding.level != "ok":
                say(f"Warning: {finding.message}")


def audit(
    config: Config, setup: TrackingSetup, motions: Sequence[Motion], prepared: Prepared
) -> Audit:
    """Bad trials are named once, and have no say in the other findings."""
    screening, diagnose = prepared.screening, prepared.diagnose and cache(prepared.diagnose)
    names = [condition.name for condition in setup.movements.conditions]
    bad = _bad_trials(setup, motions, prepared._replace(diagnose=diagnose))
    every = dict(enumerate(motions))
    good = {index: motion for index, motion in every.items() if names[index] not in bad} or every
    spikes = {k: v for k, v in screening.spikes.items() if k not in bad} if screening else {}

    fit = check_reach(setup, good, prepared.doubts, diagnose, bool(spikes))
    if fit.level != "ok" and config.model.lock:
        advice = "Check too that the movement needs no joint that model.lock holds still."
        fit = fit._replace(message=f"{fit.message} {advice}")
    findings = [fit]
    exclude = screening.selection.exclusion(bad) if screening and bad else []
    if screening and bad:
        findings.append(check_trials(screening, bad, Reach(setup).failing(every) > FAILING_SHARE))
    if spikes:
        findings.append(check_spikes(spikes))
    # Poses that do not follow the movement say nothing about it.
    if fit.level != "error":
        findings += check_jumps(setup, {i: m for i, m in good.items() if names[i] not in spikes})
        demands = Demands.of(setup)
        checks = (check_contacts, check_lengths, check_torques)
        findings += [check(setup, good, demands) for check in checks]
        findings += check_paths(setup, good)
        findings += check_support(setup, good, demands)
        findings += check_targets(config, setup, motions)
    residuals = residuals_mm(setup, motions)
    return Audit(tuple(findings), residuals, dict(prepared.fitted), motions, bad, exclude)


def _bad_trials(
    setup: TrackingSetup, motions: Sequence[Motion], prepared: Prepared
) -> dict[str, str]:
    if prepared.screening is None:
        return {}
    far = far_trials(setup, motions, Reach(setup))
    are_many = len(far) > MANY_TRIALS * len(motions)
    if are_many and prepared.diagnose and prepared.diagnose(overall_residual(motions)):
        far = {}
    bad = {**far, **scant_trials(setup), **prepared.screening.unusable}
    return {w.name: bad[w.name] for w in prepared.screening.selection.wanted if w.name in bad}
