"""The scores of a run that no rescaling of its units can change, beside nulls and references."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError
from motorloop.analysis._similarity import Similarity
from motorloop.analysis.arrays import Traces
from motorloop.analysis.breakdown import breakdown
from motorloop.analysis.contest import Contest
from motorloop.analysis.geometry import dimensions_of, overlap_of, share_of, with_share
from motorloop.analysis.nested import MIN_CONDITIONS
from motorloop.analysis.references import neuron_halves, read_reference, trial_halves
from motorloop.analysis.run_data import RunData
from motorloop.analysis.scoring import Scorer, Scores
from motorloop.analysis.timeline import Source, Window
from motorloop.analysis.verdict import leads
from motorloop.evaluation.scores import spread

SEEDS = 20
OF_NEURONS = ("similarity", "cka", "tuned_ridge", "lagged")
LEADING = (*OF_NEURONS, "breakdown", "geometry")
FEWEST_CONDITIONS = {"tuned_ridge": MIN_CONDITIONS, "lagged": 2}

Entries = dict[str, list[dict[str, Scores]]]  # by model: for each of its seeds, by kind of lag


def _geometry(source: Source, window: Window, epochs: tuple[Window, ...] | None) -> dict[str, Any]:
    stack = window.of(source)
    return {
        "common_share": share_of(stack),
        "participation_ratio": dimensions_of(stack),
        "preparatory_overlap": epochs and overlap_of(epochs[0].of(source), epochs[1].of(source)),
    }


def _untrained(contest: Contest, seeds: int, skipped: dict[str, str]) -> Iterator[Source]:
    yield contest.untrained
    more = contest.more_untrained(seeds - 1)
    try:
        for _ in counted(range(1, seeds), "Scoring more untrained networks", contest.run_data.say):
            yield next(more)
    except MotorloopError as error:
        skipped["further untrained seeds"] = str(error)


def _entries(
    contest: Contest, scorer: Scorer, untrained: Iterator[Source], reference: Source | None
) -> Entries:
    window, share = contest.window, share_of(scorer.recording)
    entries: Entries = {"controller": [scorer(partial(window.of, contest.controller))]}

    def rescaled(source: Source, lag: float) -> np.ndarray:
        return with_share(window.of(source, lag), share or 0)

    for source in untrained:
        entries.setdefault("untrained", []).append(scorer(partial(window.of, source)))
        if share is not None:
            # Its common part is a mean over all conditions, so none can be held out of a fit.
            found = scorer(partial(rescaled, source), fit=False)
            entries.setdefault("untrained_rescaled", []).append(found)
    for name, source in (
        contest.stand_ins | ({"reference": reference} if reference else {})
    ).items():
        entries[name] = [scorer(partial(window.of, source))]
    return entries


def _values(scores: Scores) -> dict[str, float]:
    return {key: float(found[0]) for key, found in scores.items() if key != "ridge_by_condition"}


def _means(rows: list[dict[str, Any]]) -> dict[str, Any]:
    found = spread(rows)
    return {key: found[key]["mean"] if key in found else None for key in rows[0]}


def _tables(entries: Entries, halves: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """A null of many seeds has their mean."""

    def rows(lag: str) -> dict[str, Any]:
        return {
            model: _means([_values(seed[lag]) for seed in seeds])
            for model, seeds in entries.items()
            if lag in seeds[0]
        }

    still = rows("zero") | halves
    fitted = {
        model: np.mean([seed["zero"]["ridge_by_condition"] for seed in seeds], 0)
        for model, seeds in entries.items()
        if "tuned_ridge" in seeds[0]["zero"]
    }
    return {
        "similarity": {m: {k: row.get(k) for k in Similarity._fields} for m, row in still.items()},
        "cka": {model: row["cka"] for model, row in still.items()},
        "tuned_ridge": {model: dict(zip(names, row, strict=True)) for model, row in fitted.items()},
        "lagged": rows("lagged"),
    }


def _scores(
    contest: Contest,
    wanted: Collection[str],
    untrained: Iterator[Source],
    reference: Source | None,
    trials: Traces,
    skipped: dict[str, str],
) -> dict[str, Any]:
    recording, possible = contest.window.of(contest.recording), set(wanted)
    for name, fewest in FEWEST_CONDITIONS.items():
        if name in wanted and len(recording) < fewest:
            skipped[name] = f"it needs {fewest} or more conditions with neurons"
            possible.remove(name)
    entries = _entries(contest, Scorer(recording, possible), untrained, reference)
    halves = {"neuron_halves": neuron_halves(recording)} if recording.shape[-1] > 1 else {}
    if trials.keys() & contest.neurons.keys():
        halves["trial_halves"] = trial_halves(trials, contest.neurons, contest.window)
    tables = _tables(entries, halves, contest.names)
    seeded = {model: own for model, own in entries.items() if model.startswith("untrained")}
    return {
        "compared": dict(zip(("conditions", "bins", "neurons"), recording.shape, strict=True))
        | {
            "conditions_with_neurons": contest.available,
            "soft_normalised": contest.is_soft_normalised,
            "untrained_seeds": len(entries["untrained"]),
        },
        # The verdict rests on similarity, so it comes with any of the others.
        **{key: table for key, table in tables.items() if key in wanted or key == "similarity"},
        "untrained_spread": {
            model: spread([_values(seed["zero"]) for seed in own]) for model, own in seeded.items()
        },
        "leads": leads({model: own for model, own in entries.items() if model != "reference"}),
    }


def against_neurons(
    run_data: RunData,
    wanted: Collection[str] = LEADING,
    *,
    reference: Path | None = None,
    trials: Traces | None = None,
    seeds: int = SEEDS,
    skipped: dict[str, str] | None = None,
) -> dict[str, Any]:
    """Keys of `analysis.json`. What is left out is noted in `skipped`."""
    contest, skipped = Contest(run_data), {} if skipped is None else skipped
    if reference and not contest.neurons:
        raise MotorloopError(f"{reference} is to be compared with data.neurons, but there are none")
    if not contest.names or not set(wanted) & set(LEADING):
        return {}
    other = read_reference(reference, contest.neurons, contest.loop) if reference else None
    result: dict[str, Any] = {key: {} for key in OF_NEURONS if key in wanted}
    if result and contest.neurons:
        untrained = _untrained(contest, seeds, skipped)
        result = _scores(contest, wanted, untrained, other, trials or {}, skipped)
    if "breakdown" in wanted and contest.neurons and not contest.loop:
        sources = {"controller": contest.controller, "untrained": contest.untrained}
        if found := breakdown(contest, sources | contest.stand_ins, trials or {}):
            result["breakdown"] = found
    if "geometry" in wanted:
        units = {"controller": contest.controller}
        with suppress(MotorloopError):  # an old run saved none, and may lack its plugin
            units["untrained"] = contest.untrained
        recorded = {"recording": contest.neurons and contest.recording, "reference": other}
        result["geometry"] = {
            name: _geometry(source, contest.window, epochs)
            for sources, epochs in ((units, contest.epochs), (recorded, contest.recorded_epochs))
            for name, source in sources.items()
            if source
        }
    return result
