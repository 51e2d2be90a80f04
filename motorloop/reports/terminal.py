"""All that Motorloop prints. Users' names are shown as text, never read as markup."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from motorloop.evaluation.card.advice import in_brief
from motorloop.evaluation.scores import (
    MOST_LISTED,
    SCORE_TITLES,
    SPREAD_TITLES,
    UPRIGHT,
    WORST_LISTED,
    condensed,
    condensed_conditions,
    largest_shift_mm,
    mean_and_sd,
    mean_rmse_mm,
    spread_tables,
    worst_first,
)
from motorloop.reports.score_tables import narrow_tables
from motorloop.training.display import Display

RESIDUALS_PER_ROW = 4
ROUNDS_TO_ZERO_MM = 0.005


def _number(value: float | None, digits: int = 2) -> str:
    if value is None:
        return "n/a"
    return "diverged" if math.isnan(value) else f"{value:.{digits}f}"


def _mean(value: float | list[float] | None) -> str:
    parts = value if isinstance(value, list) else [value]
    return ", ".join("n/a" if part is None else f"{part:.5g}" for part in parts)


class Terminal(Display):
    def __init__(self, stderr: bool = False) -> None:
        super().__init__()
        self._screen = Console(stderr=stderr, markup=False, highlight=False, emoji=False)

    @property
    def _console(self) -> Console:
        self._screen.quiet = self.is_muted
        return self._screen

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    @contextmanager
    def waiting(self, text: str) -> Iterator[None]:
        if not self._console.is_terminal:
            self.say(text)
        with self._console.status(text):
            yield

    @contextmanager
    def bar(self, first_step: int, last_step: int) -> Iterator[Callable[[int, Any], None]]:
        """Outside a terminal it prints a line for each evaluation."""
        columns = (
            BarColumn(),
            TextColumn("{task.completed:,} of {task.total:,} steps"),
            TimeRemainingColumn(elapsed_when_finished=True),
            TextColumn("{task.description}"),
        )
        live = self._console.is_terminal
        with Progress(
            *columns, console=self._console, disable=not live, refresh_per_second=2
        ) as bar:
            task = bar.add_task("", total=last_step, completed=first_step)

            def show(step: int, row: dict[str, Any] | None) -> None:
                error = row and self.progress_of(row)
                bar.update(task, completed=step, description=error or None)
                if error and not live:
                    self.say(
                        f"{step:>11,} of {last_step:,} steps  {self.seconds():5.0f} s  {error}"
                    )

            yield show

    def scores(self, metrics: dict[str, Any], folder: Path) -> None:
        conditions = metrics["conditions"]
        # The first units are no fit to the neurons unless the neural penalty made them one.
        keys = [
            k for k in SCORE_TITLES if k != "neural_fit" and k in next(iter(conditions.values()))
        ]
        rows = (
            (name, scores["split"], *(_number(scores[key]) for key in keys))
            for name, scores in condensed_conditions(conditions)
        )
        self.table(("condition", "split", *(SCORE_TITLES[key] for key in keys)), rows)
        figure = folder / ("tracking.png" if "rmse_mm" in keys else "episodes.png")
        which = metrics.get("checkpoint", "best").capitalize()
        self.say(f"{which} checkpoint: step {metrics['step']:,}. Figure: {figure}")
        if card := metrics.get("card"):
            self.say(in_brief(card))
            for warning in card["warnings"]:
                self.say(f"Advice: {warning}")
        self.warn(metrics.get("warnings", ()))

    def recording(self, found: dict[str, Any]) -> None:
        if found["names"]:
            self._series(found)
        for name, table in found["tables"].items():
            self.say(f"The table '{name}' has {table['rows']:,} rows.")
            self.table(("column", "holds"), table["columns"].items())
        for notice in found["notices"]:
            self.say(notice)

    def _series(self, found: dict[str, Any]) -> None:
        rate = (
            f"at {found['rate']:g} Hz from {found['start']:g} s"
            if found["rate"]
            else "at no stated rate"
        )
        self.say(f"{found['format']}: {found['frames']:,} frames {rate}.")
        rows = (
            (
                name,
                unit or "not stated",
                str(found["missing_by_name"][name]),
                _mean(found["mean"][name]),
            )
            for name, unit in found["unit_by_name"].items()
        )
        self.table(("name", "unit in the file", "missing", "mean (m or rad, if stated)"), rows)

    def checks(self, result: dict[str, Any]) -> None:
        for notice in result["notices"]:
            self.say(notice)
        # Recorded angles are met exactly, and would give tables of zeros.
        residuals = (x["max_mm"] for row in result["ik"].values() for x in row.values())
        if max(residuals, default=0) >= ROUNDS_TO_ZERO_MM:
            self._residuals(result["ik"])
        for finding in result["findings"]:
            self.say(f"{finding['level'].upper():8}{finding['topic']:9}{finding['message']}")
        if result["figure"]:
            self.say(f"Figure: {result['figure']}")

    def _residuals(self, ik: dict[str, dict[str, dict[str, float]]]) -> None:
        def cell(residual: dict[str, float]) -> str:
            return "{mean_mm:.2f} ({max_mm:.2f})".format(**residual)

        self.say("IK residual in mm: mean (largest)")
        markers = list(next(iter(ik.values())))
        if len(ik) > MOST_LISTED:
            self.say(f"These are the worst of {len(ik):,} conditions; --json gives them all.")
            worst = sorted(ik, key=lambda name: -max(x["mean_mm"] for x in ik[name].values()))
            ik = {name: ik[name] for name in worst[:WORST_LISTED]}
        title, columns = "condition", markers
        if len(markers) > max(len(ik), RESIDUALS_PER_ROW):
            title, columns = "marker", list(ik)
            ik = {marker: {name: ik[name][marker] for name in columns} for marker in markers}
        for first in range(0, len(columns), RESIDUALS_PER_ROW):
            some = columns[first : first + RESIDUALS_PER_ROW]
            rows = ((name, *(cell(row[column]) for column in some)) for name, row in ik.items())
            self.table((title, *some), rows)

    def experiments(self, results: dict[str, Any], folder: Path) -> None:
        rows, headers = [], ["experiment", "mean RMSE (mm)", "largest shift from baseline (mm)"]
        for name, metrics in results.items():
            if lesions := metrics.get("lesions"):
                worst = worst_first(lesions)[0]
                name, conditions = f"{name}: {worst}, the worst of {len(lesions)}", lesions[worst]
            else:
                conditions = metrics["conditions"]
            figures = [mean_rmse_mm(conditions), largest_shift_mm(conditions)]
            if upright := [row[UPRIGHT] for row in conditions.values() if UPRIGHT in row]:
                figures.append(min(upright))
                headers[3:] = [SCORE_TITLES[UPRIGHT]]
            rows.append((name, *map(_number, figures)))
        self.table(headers, rows)
        self.warn(next(iter(results.values())).get("warnings", ()))
        self.say(f"Saved in {folder}")

    def analysis(self, result: dict[str, Any], folder: Path) -> None:
        for found in narrow_tables(result):
            self.say(found.title)
            self.table(found.headers, found.rows)
        for title, scores in (("neurons", result), ("EMG", result.get("emg", {}))):
            if ridge := {k: condensed(row) for k, row in scores.get("ridge", {}).items()}:
                seen = {
                    k for k, row in result["conditions"].items() if row["seen_by_neural_penalty"]
                }
                names = list(next(iter(ridge.values())))
                if scores.get("noise_ceiling"):
                    ridge["ceiling"] = condensed(scores["noise_ceiling"])
                self.say(f"Ridge R² against {title} with a fixed penalty, each condition held out")
                rows = (
                    (
                        name + "*" * (name in seen),
                        *(_number(row.get(name), 3) for row in ridge.values()),
                    )
                    for name in names
                )
                self.table(("condition", *ridge), rows)
                if seen.isdisjoint(names) and seen:
                    self.say(f"The neural penalty saw {len(seen):,} of these conditions.")
                elif seen:
                    self.say("* seen by the neural penalty")
        for headers, cells in spread_tables(result, "ridge", "Ridge R²"):
            self.table(headers, cells)
        if any(setting["seen_by_neural_penalty"] for setting in result.get("settings", [])):
            self.say("* seen by the neural penalty")
        for what, why in result.get("skipped", {}).items():
            self.say(f"Left out: {what}: {why}")
        # Last, where it is still on the screen.
        for paragraph in result.get("verdict", ()):
            self.say(f"\n{paragraph}")
        self.warn(result.get("warnings", ()))
        self.say(f"\nSaved {folder / 'analysis.json'}, and figures in {folder / 'analysis'}")

    def spread(self, rows: Sequence[dict[str, Any]]) -> None:
        def cell(spread: dict[str, float] | None) -> str:
            if not spread:
                return "n/a"
            span = " ({min:.2f}–{max:.2f})".format(**spread) if spread["sd"] else ""
            return mean_and_sd(spread, 2) + span

        self.say("Over seeds: mean ± SD (range)")
        keys = [key for key in SPREAD_TITLES if any(key in row for row in rows)]
        cells = (
            (row["setting"] or "all", str(len(row["runs"])), *(cell(row.get(key)) for key in keys))
            for row in rows
        )
        self.table(("setting", "seeds", *map(SPREAD_TITLES.__getitem__, keys)), cells)
        self.warn(warning for row in rows for warning in row.get("warnings", ()))

    def profile(self, compiling: float, training: float, shares: dict[str, float]) -> None:
        rows = [(name, f"{share * training:.1f}", f"{share:.1%}") for name, share in shares.items()]
        self.table(
            ("part", "seconds", "of the step"), [("compiling", f"{compiling:.1f}", ""), *rows]
        )

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        table = Table(box=box.SIMPLE_HEAD)
        for header in headers:
            table.add_column(header, overflow="fold")
        for row in rows:
            table.add_row(*row)
        self._console.print(table)
