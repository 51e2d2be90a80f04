"""The controller against the neurons of each area, in each epoch of the trial."""

from typing import Any

import numpy as np

from mjx_envs.core.counting import counted
from mjx_envs.core.movements import Condition
from motorloop.analysis._similarity import resampled_similarity
from motorloop.analysis.arrays import Traces
from motorloop.analysis.contest import Contest
from motorloop.analysis.nested import MIN_CONDITIONS, NestedRidge
from motorloop.analysis.scoring import resamples
from motorloop.analysis.stacks import Stack, centred, ratio
from motorloop.analysis.timeline import Source, Window, duration
from motorloop.analysis.verdict import lead
from motorloop.evaluation.sampling import resample

ALL, WHOLE = "all", "whole"
EPOCHS = ("baseline", "delay", "preparation", "reaction", "bump", "movement", "hold")
SHORTEST, AFTER_A_BUMP = 0.05, 0.15  # s
MOST_BINS, MOST_AREAS = 50, 20


def epochs_of(
    condition: Condition, end: float, others_go: bool = False
) -> dict[str, tuple[float, float]]:
    """In seconds of its recording, as far as that covers them.

    Where other conditions have a go cue, one without it is passive, and prepares no movement.
    """
    events, onset = condition.events, condition.onset
    cue, arrive = events.get("cue", 0.0), events.get("arrive", end)
    spans = {"baseline": (0.0, min(cue, onset)), "movement": (onset, arrive), "hold": (arrive, end)}
    if "go" in events:
        spans |= {"delay": (cue, min(events["go"], onset)), "reaction": (events["go"], onset)}
    elif others_go:
        spans = {"baseline": (0.0, min(onset, events.get("cue", end), events.get("bump", end)))}
    else:
        spans["preparation"] = cue, onset
    if "bump" in events:
        spans["bump"] = events["bump"], events["bump"] + AFTER_A_BUMP
    inside = {name: (max(first, 0.0), min(last, end)) for name, (first, last) in spans.items()}
    return {name: span for name, span in inside.items() if span[1] - span[0] > SHORTEST - 1e-9}


def _windows(contest: Contest) -> dict[str, Window]:
    """Each is of the conditions that have that epoch."""
    windows, conditions = {WHOLE: contest.window}, contest.run_data.conditions
    has_go = any("go" in condition.events for condition in conditions.values())
    each = {
        k: epochs_of(conditions[k], duration(x, False), has_go) for k, x in contest.neurons.items()
    }
    rate = np.median([signal.rate for signal in contest.neurons.values()])
    for epoch in EPOCHS:
        spans = {name: own[epoch] for name, own in each.items() if epoch in own}
        if len(spans) >= MIN_CONDITIONS:
            samples = np.median([last - first for first, last in spans.values()]) * rate + 1
            bins = int(np.clip(round(samples), 2, MOST_BINS))
            windows[epoch] = Window({k: np.linspace(*span, bins) for k, span in spans.items()})
    return windows if len(windows) > 2 else {WHOLE: contest.window}


def _noise_shares(contest: Contest, trials: Traces, window: Window) -> np.ndarray | None:
    """[neurons]: how much of the variance of the trials' means is their standard error's."""
    stacks = [
        np.array([resample(trial, at * contest.neurons[name].rate) for trial in trials[name]])
        for name, at in window.seconds.items()
        if name in trials
    ]
    if not stacks:
        return None
    noise = np.mean([stack.var(0, ddof=1).mean(0) / len(stack) for stack in stacks], 0)
    return ratio(noise, centred(np.array([stack.mean(0) for stack in stacks])).var(0))


def _scores(models: dict[str, Stack], stack: Stack, noise: np.ndarray | None) -> dict[str, Any]:
    recording = centred(stack)
    totals, counts = np.sum(recording**2, 0), resamples(recording.shape[1])
    errors = {name: NestedRidge(x, stack).errors().sum(0) for name, x in models.items()}
    r2 = {name: 1 - ratio(counts @ own, counts @ totals) for name, own in errors.items()}
    return {
        "conditions": len(stack),
        "neurons": len(totals),
        "ceiling": None if noise is None else 1 - float(ratio(noise @ totals, totals.sum())),
        "r2": {name: found[0] for name, found in r2.items()},
        "similarity": {
            name: resampled_similarity(centred(x), recording, counts[:1]).item()
            for name, x in models.items()
        },
        "leads": {k: lead(r2["controller"], [x]) for k, x in r2.items() if k != "controller"},
    }


def breakdown(contest: Contest, sources: dict[str, Source], trials: Traces) -> dict[str, Any]:
    """{area: {epoch: scores}}. It is empty if that would say nothing more than the other scores."""
    if len(contest.neurons) < MIN_CONDITIONS:
        return {}
    labels, windows = np.array(next(iter(contest.neurons.values())).areas), _windows(contest)
    areas: dict[str, Any] = {ALL: slice(None)}
    if 1 < len(names := list(dict.fromkeys(labels.tolist()))) <= MOST_AREAS:
        areas |= {name + "_" * (name == ALL): labels == name for name in names}
    if len(areas) == len(windows) == 1 and not trials:
        return {}
    found: dict[str, Any] = {area: {} for area in areas}
    for epoch in counted(windows, "Scoring the epochs", contest.run_data.say):
        window = windows[epoch]
        recording, noise = window.of(contest.recording), _noise_shares(contest, trials, window)
        models = {name: window.of(source) for name, source in sources.items()}
        for area, own in areas.items():
            if centred(theirs := recording[..., own]).any():
                found[area][epoch] = _scores(models, theirs, None if noise is None else noise[own])
    return found
