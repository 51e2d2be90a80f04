"""One page that sets several runs side by side."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.evaluation.card.advice import SHOWN, written
from motorloop.evaluation.caveats import warnings_of
from motorloop.evaluation.scores import MOST_LISTED, SCORE_TITLES, quartiles
from motorloop.reports import charts, exploration
from motorloop.reports.card import MEANINGS, card_of
from motorloop.reports.differences import config_differences, unlike_inputs
from motorloop.reports.markup import Html, document, folded, table, tag
from motorloop.reports.score_tables import lead_tables, score_tables
from motorloop.reports.sections import NO_VERDICT, learning, saved_analysis
from motorloop.runs.folder import RunFolder, is_sweep, read_sweep, write_atomically
from motorloop.runs.opening import OpenedRun
from motorloop.runs.rollouts import read_metrics

MAX_RUNS = 10  # as many as the learning curves have colours
LONGEST_NAME = 20  # letters; beyond it, the runs are called A, B and so on
ONE_SEED = (
    "Each run is one seed, and seeds of one config differ too. Before putting a difference down "
    "to a setting, train several seeds of each in a sweep."
)
NULLS = (
    "Each run's controller stands above its own nulls, which have learned nothing. Its score says "
    "something about the brain only where it beats them."
)

Runs = Mapping[str, OpenedRun]
ByRun = Mapping[str, dict[str, Any]]


def named_runs(folders: Sequence[Path]) -> dict[str, Path]:
    """A sweep stands for its runs. A name has as many folders as it takes to tell them apart."""
    paths: list[Path] = []
    for folder in folders:
        settings = read_sweep(folder).values() if is_sweep(folder) else [[folder]]
        paths += [run for runs in settings for run in runs]
    if len(paths) > MAX_RUNS:
        raise MotorloopError(
            f"these are {len(paths):,} runs, and one page compares up to {MAX_RUNS}. "
            "Name fewer, or report a sweep by itself."
        )
    whole = [path.resolve() for path in paths]
    for path, place in zip(paths, whole, strict=True):
        RunFolder(path).check_format()
        if whole.count(place) > 1:
            raise MotorloopError(f"the run {path} is given twice")
    endings = ([str(Path(*place.parts[-depth:])) for place in whole] for depth in count(1))
    names = next(names for names in endings if len(set(names)) == len(names))
    return dict(zip(names, paths, strict=True))


def _overview(runs: Runs, metrics: ByRun, folders: Sequence[str]) -> list[Html]:
    rows = (
        [
            name if name == folder else f"{name}: {folder}",
            *(run.config.task.name, run.config.learner.name, run.config.seed),
            _step(metrics[name]),
        ]
        for folder, (name, run) in zip(folders, runs.items(), strict=True)
    )
    return [table(["Run", "Task", "Learner", "Seed", "Checkpoint"], rows), tag("p", ONE_SEED)]


def _step(metrics: dict[str, Any]) -> str:
    return f"{metrics.get('checkpoint', 'best')}, at step {metrics['step']:,}"


def _column(conditions: dict[str, Any], score: str, is_long: bool) -> dict[tuple[str, str], Any]:
    """One run's values, by condition and split. Too many to list are shown by their quartiles."""
    scored = {(name, row["split"]): row[score] for name, row in conditions.items() if score in row}
    if not is_long:
        return scored
    column: dict[tuple[str, str], Any] = {}
    for split in dict.fromkeys(split for _, split in scored):
        values = [value for (_, own), value in scored.items() if own == split]
        column["conditions", split] = len(values)
        if None in values:
            column["without a score", split] = values.count(None)
        column |= {(name, split): value for name, value in quartiles(values).items()}
    return column


def _scores(runs: Runs, metrics: ByRun) -> list[Html]:
    conditions = [own["conditions"] for own in metrics.values()]
    is_long, parts = len(set().union(*conditions)) > MOST_LISTED, []
    for score, title in SCORE_TITLES.items():
        columns = [
            _column(own, score, is_long)
            if score != "neural_fit" or run.config.penalties.neural
            else {}
            for run, own in zip(runs.values(), conditions, strict=True)
        ]
        if any(value is not None for column in columns for value in column.values()):
            labels = dict.fromkeys(label for column in columns for label in column)
            rows = ([*label, *(column.get(label) for column in columns)] for label in labels)
            heading = tag("h3", title[0].upper() + title[1:])
            parts += [heading, table(["Condition", "Split", *metrics], rows)]
    return parts


def _measure(key: str, card: dict[str, Any]) -> str | None:
    shown, limit = written(key, card[key]), card["limits"].get(key)
    is_over = limit is not None and card[key] > limit
    return f"{shown} (over {written(key, limit)})" if is_over else shown


def _cards(cards: ByRun) -> list[Html]:
    rows = (
        [title[0].upper() + title[1:], *(_measure(key, card) for card in cards.values())]
        for key, (title, _) in SHOWN.items()
        if any(card[key] is not None for card in cards.values())
    )
    advice = [tag("p", f"{name}: {text}") for name in cards for text in cards[name]["warnings"]]
    shown = [table(["Measure", *cards], rows), tag("p", MEANINGS)]
    return [*shown, *folded("What the cards advise", *advice)] if cards else []


def _analyses(runs: Runs) -> list[Html]:
    """Only those that are saved, since each takes a while and may need the user's arguments."""
    sentences = []
    merged: dict[tuple[str, ...], list[list[str]]] = {}
    for name, run in runs.items():
        found = saved_analysis(run.folder.path, [run.folder.evaluation / "metrics.json"])
        unscored = (
            "It has no analysis of this checkpoint. To make one, run motorloop analyze on it."
        )
        verdict = [unscored] if found is None else found.get("verdict") or [NO_VERDICT]
        sentences += [tag("h3", name), *(tag("p", text) for text in verdict)]
        for title, headers, rows in (*score_tables(found), *lead_tables(found)) if found else ():
            merged.setdefault((title, *headers), []).extend([name, *row] for row in rows)
    parts = [tag("p", NULLS)] if merged else []
    for index, ((title, *headers), rows) in enumerate(merged.items()):
        shown = table(["Run", *headers], rows)
        parts += folded(title, shown) if index else [tag("h3", title), shown]
    return [*parts, *sentences]


def write_comparison(folders: Mapping[str, Path], out: Path) -> None:
    names = ascii_uppercase if max(map(len, folders)) > LONGEST_NAME else folders
    runs = dict(zip(names, map(OpenedRun, folders.values()), strict=False))
    places = {name: run.folder for name, run in runs.items()}
    metrics = {name: read_metrics(place.evaluation) for name, place in places.items()}
    tracking = {name: run for name, run in runs.items() if run.config.task.is_scored_in_mm}
    warnings = list(unlike_inputs(runs))
    warnings += [f"{n}: {text}" for n, run in runs.items() for text in warnings_of(run, metrics[n])]
    with charts.names_as_text():
        sections = {
            "Runs": _overview(runs, metrics, list(folders)),
            "Warnings": [tag("p", tag("strong", warning)) for warning in warnings],
            "What differs": config_differences(runs),
            "Learning": [learning(places)],
            "Scores": _scores(runs, metrics),
            "Exploration": exploration.sections(places, {name: [name] for name in runs}),
            "Report cards": _cards({n: card_of(run, metrics[n]) for n, run in tracking.items()}),
            "Analyses": _analyses(tracking),
        }
    write_atomically(out, document(f"A comparison of {len(runs)} runs", sections))
