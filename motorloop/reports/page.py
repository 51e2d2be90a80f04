"""Gathers a run's evaluation, analysis and experiments into the sections of its report."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from motorloop.config.schema import Config
from motorloop.evaluation.caveats import warnings_of
from motorloop.evaluation.experiments.reading import BASELINE
from motorloop.evaluation.sampling import pick_from
from motorloop.evaluation.scores import (
    SCORE_TITLES,
    condensed,
    condensed_conditions,
    largest_shift_mm,
    mean_rmse_mm,
)
from motorloop.reports import charts, exploration
from motorloop.reports.analysis_plots import TITLES
from motorloop.reports.block_page import block_sections
from motorloop.reports.card import card_section
from motorloop.reports.figures import DRAWN_TRIALS
from motorloop.reports.markup import Html, document, folded, image, player, table, tag
from motorloop.reports.motion import motion
from motorloop.reports.sections import (
    FIXED_SCORES,
    NULLS,
    Analyze,
    current_analysis,
    learning,
    saved_pictures,
    verdict,
)
from motorloop.reports.sweep_page import sweep_sections
from motorloop.runs.folder import RunFolder, is_sweep, sweep_rows, write_atomically
from motorloop.runs.opening import OpenedRun
from motorloop.runs.rollouts import read_metrics, read_rollouts

MAX_EXPERIMENT_FIGURES = 30
# The pictures of format 1, which stored no captions.
UNCAPTIONED = {"frames": "Sight", "embeddings": "Embeddings"}


def _scores_table(conditions: dict[str, Any], fitted_to_neurons: bool) -> Html:
    keys = [key for key in SCORE_TITLES if any(key in row for row in conditions.values())]
    keys = [key for key in keys if fitted_to_neurons or key != "neural_fit"]
    rows = (
        [name, row["split"], *map(row.get, keys)] for name, row in condensed_conditions(conditions)
    )
    return table(["Condition", "Split", *(SCORE_TITLES[key] for key in keys)], rows)


def _score_tables(scores: dict[str, Any], conditions: dict[str, Any]) -> list[Html]:
    parts, seen = [], {name for name, row in conditions.items() if row["seen_by_neural_penalty"]}
    for key, title in TITLES.items():
        if not (models := scores.get(key)):
            continue
        if key == "ridge" and "noise_ceiling" in scores:
            models = models | {"noise ceiling": scores["noise_ceiling"]}
        shown = {model: condensed(row) for model, row in models.items()}
        names = list(next(iter(shown.values())))
        headers = [name + "*" * (name in seen) for name in names]
        rows = [
            [model, *map(shown[model].get, names), float(np.array([*row.values()], float).mean())]
            for model, row in models.items()
        ]
        parts.append(table([title, *headers, "Mean"], rows))
    if parts and seen and seen.isdisjoint(names):
        parts.append(tag("p", f"The neural penalty saw {len(seen):,} of these conditions."))
    return [tag("p", NULLS), *parts] if parts else []


def _experiment(folder: Path, best_step: int, drawn: bool) -> list[Html]:
    metrics = read_metrics(folder)
    described = "; ".join(
        ", ".join(f"{key}: {value}" for key, value in item.items())
        for item in metrics["experiment"]
    )
    parts = [tag("h3", folder.name), tag("p", described or "No intervention.")]
    if metrics["step"] != best_step:
        parts.append(tag("p", f"From another checkpoint, at step {metrics['step']:,}."))
    before = mean_rmse_mm(metrics["baseline"])
    if "lesions" in metrics:
        effects = charts.lesion_effects(metrics["lesions"], before)
        return [*parts, image(effects, "effect of each lesion")]
    after, shift = mean_rmse_mm(metrics["conditions"]), largest_shift_mm(metrics["conditions"])
    effect = f"Mean RMSE {after:.2f} mm, against {before:.2f} mm at baseline."
    effect += f" The path shifts by up to {shift:.2f} mm."
    parts.append(tag("p", "The simulation diverged." if np.isnan(shift) else effect))
    baseline = (folder if (folder / BASELINE).is_dir() else folder.parent) / BASELINE
    if drawn and baseline.is_dir() and read_metrics(baseline)["step"] == metrics["step"]:
        pair = (
            list(pick_from(read_rollouts(path), DRAWN_TRIALS).values())
            for path in (folder, baseline)
        )
        parts.append(image(charts.against_baseline(*pair), "paths and errors against baseline"))
    return parts


def _summary(config: Config, metrics: dict[str, Any]) -> list[Html]:
    best = f"the {metrics.get('checkpoint', 'best')} checkpoint, at step {metrics['step']:,}"
    return [
        tag("p", f"Trained with {config.learner.name}, seed {config.seed}; {best}."),
        _scores_table(metrics["conditions"], config.penalties.neural > 0),
    ]


def _learners_pictures(folder: Path) -> dict[str, list[Html]]:
    listing = folder / "pictures.json"
    listed = {name: {"title": title, "caption": ""} for name, title in UNCAPTIONED.items()}
    sections: dict[str, list[Html]] = {}
    for name, about in (json.loads(listing.read_bytes()) if listing.is_file() else listed).items():
        if pictures := saved_pictures(folder, Path(name).name):
            sections.setdefault(about["title"], []).extend([tag("p", about["caption"]), *pictures])
    return sections


def _episode_sections(run: RunFolder) -> dict[str, list[Html]]:
    metrics = read_metrics(run.evaluation)
    return {
        "Episodes": [
            *_summary(run.read_config(), metrics),
            *saved_pictures(run.evaluation, "episodes"),
        ],
        "Learning": [learning({"": run})],
        "Exploration": exploration.sections({"": run}, {"": [""]}),
        **_learners_pictures(run.evaluation),
        "Config": [tag("pre", run.config.read_text(encoding="utf-8"))],
    }


def _areas(run: RunFolder, analyze: Analyze) -> dict[str, list[Html]]:
    """A section for each area that has been analysed."""
    sections = {}
    for folder in sorted(path.parent for path in run.areas.glob("*/analysis.json")):
        found = current_analysis(run.path, [run.evaluation / "metrics.json"], analyze, folder.name)
        figures = folder / "analysis"
        fixed = *_score_tables(found, found["conditions"]), *saved_pictures(figures, "scores")
        sections[f"Area {folder.name}"] = [
            *verdict(found),
            *folded(FIXED_SCORES, *fixed),
            *saved_pictures(figures, "units", "population"),
        ]
    return sections


def _run_sections(run: RunFolder, analyze: Analyze) -> dict[str, list[Html]]:
    opened = OpenedRun(run.path)
    if not opened.config.task.is_scored_in_mm:
        return _episode_sections(run)
    config, metrics = opened.config, read_metrics(run.evaluation)
    rollouts = pick_from(read_rollouts(run.evaluation), DRAWN_TRIALS)
    analysis = current_analysis(run.path, [run.evaluation / "metrics.json"], analyze)
    figures, conditions = run.path / "analysis", analysis["conditions"]
    frames = motion(opened.setup, dict(rollouts))
    experiments = sorted(path.parent for path in run.experiments.glob("*/metrics.json"))
    decoding = analysis.get("goal_decoding", {}).items()
    decoded = [table(["Goal decoded during the wait from", "R²"], decoding)] if decoding else []
    of_emg = (
        *_score_tables(analysis.get("emg", {}), conditions),
        *saved_pictures(figures, "emg_scores"),
    )
    of_neurons = *_score_tables(analysis, conditions), *saved_pictures(figures, "scores")
    return {
        "Verdict": verdict(analysis),
        "Report card": card_section(opened, metrics),
        "Tracking": [*_summary(config, metrics), *saved_pictures(run.evaluation, "tracking")],
        **block_sections(run, metrics["step"]),
        "Motion": [player(frames)] if frames else [],
        "Learning": [learning({"": run})],
        "Exploration": exploration.sections({"": run}, {"": [""]}),
        **_learners_pictures(run.evaluation),
        "Muscles": [
            image(charts.muscle_traces(dict(rollouts)), "muscle activation"),
            *saved_pictures(figures, "emg"),
            *folded(FIXED_SCORES, *of_emg),
        ],
        "Neurons": [*saved_pictures(figures, "neurons"), *folded(FIXED_SCORES, *of_neurons)],
        "Population": [*saved_pictures(figures, "units", "population", "fixed_points"), *decoded],
        **_areas(run, analyze),
        "Experiments": [
            part
            for index, folder in enumerate(path for path in experiments if path.name != BASELINE)
            for part in _experiment(folder, metrics["step"], index < MAX_EXPERIMENT_FIGURES)
        ],
        "Left out": [tag("p", f"{what}: {why}") for what, why in analysis["skipped"].items()],
        "Config": [tag("pre", run.config.read_text(encoding="utf-8"))],
    }  # fmt: skip


def _warnings(folder: Path) -> list[Html]:
    if is_sweep(folder):
        found = [warning for row in sweep_rows(folder) for warning in row.get("warnings", ())]
    else:
        run = OpenedRun(folder)
        found = warnings_of(run, read_metrics(run.folder.evaluation))
    return [tag("p", tag("strong", warning)) for warning in found]


def write_report(folder: Path, analyze: Analyze, out: Path) -> None:
    """Of a run or a sweep. `analyze` is called if the saved analysis is out of date."""
    with charts.names_as_text():
        sections = (
            sweep_sections(folder, analyze)
            if is_sweep(folder)
            else _run_sections(RunFolder(folder), analyze)
        )
    sections = {"Warnings": _warnings(folder)} | sections
    write_atomically(out, document(folder.resolve().name, sections))
