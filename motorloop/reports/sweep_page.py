"""The sections of a sweep's report."""

from pathlib import Path

from mjx_envs.core.errors import MotorloopError
from motorloop.evaluation.scores import SPREAD_TITLES, mean_and_sd, spread_tables
from motorloop.reports import charts, exploration
from motorloop.reports.analysis_plots import TITLES
from motorloop.reports.markup import Html, folded, image, table, tag
from motorloop.reports.sections import (
    FIXED_SCORES,
    NULLS,
    Analyze,
    current_analysis,
    learning,
    saved_pictures,
    verdict,
)
from motorloop.runs.folder import RunFolder, sweep_rows


def sweep_sections(folder: Path, analyze: Analyze) -> dict[str, list[Html]]:
    settings = sweep_rows(folder)
    runs = {name: RunFolder(folder / name) for row in settings for name in row["runs"]}
    runs = {name: run for name, run in runs.items() if (run.evaluation / "metrics.json").is_file()}
    if not runs:
        raise MotorloopError(f"no run of the sweep in {folder} has a checkpoint to report on yet")
    keys = [key for key in SPREAD_TITLES if any(key in row for row in settings)]
    tracks = "train_rmse_mm" in keys
    sources = [run.evaluation / "metrics.json" for run in runs.values()]
    analysis = current_analysis(folder, sources, analyze) if tracks else {"skipped": {}}

    rows = (
        (
            row["setting"] or "all",
            row.get("scored", len(row["runs"])),
            *(row.get(key) and mean_and_sd(row[key], 2) for key in keys),
        )
        for row in settings
    )
    scores = [
        table(headers, cells)
        for key, title in TITLES.items()
        for headers, cells in spread_tables(analysis, key, title)
    ] + saved_pictures(folder / "analysis", "seeds")
    begun = {row["setting"]: [name for name in row["runs"] if name in runs] for row in settings}
    return {
        "Verdict": verdict(analysis) if tracks else [],
        "Tracking" if tracks else "Episodes": [
            table(["Setting", "Seeds", *(SPREAD_TITLES[key] for key in keys)], rows)
        ],
        "Scores against settings": [
            image(charts.against_settings(settings, key, SPREAD_TITLES[key]), f"{key} by setting")
            for key in keys
            if settings[0].get("values") and any(row.get(key) for row in settings)
        ],
        "Learning": [learning(runs)],
        "Exploration": exploration.sections(runs, {key: own for key, own in begun.items() if own}),
        "Neurons": folded(FIXED_SCORES, tag("p", NULLS), *scores) if scores else [],
        "Left out": [tag("p", f"{what}: {why}") for what, why in analysis["skipped"].items()],
    }
