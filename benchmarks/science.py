"""From finished runs: scores beside their nulls, the effect of ablations, and a report's cost."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import numpy as np

import motorloop
from motorloop.evaluation.scores import mean_rmse_mm
from motorloop.reports.score_tables import score_tables

ABLATIONS = ("vision", "proprioception", "condition", "recurrent")


def report_cost(run: Path) -> list[str]:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as cache:
        settings = {"JAX_COMPILATION_CACHE_DIR": cache, "PYTHONPATH": str(harness.REPOSITORY)}
        for command in ("analyze", "report"):
            words = [sys.executable, "-m", "motorloop", command, run]
            subprocess.run(words, env=os.environ | settings, stdout=sys.stderr, check=True)
    size = (run / "report.html").stat().st_size
    return [f"{time.monotonic() - began:.0f} s", f"{size / 1e6:.1f} MB"]


def ablated(run: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder) / "ablations.yaml"
        plan.write_text("".join(f"no_{name}: {{eliminate: {name}}}\n" for name in ABLATIONS))
        results = motorloop.evaluate(run, experiment=plan)
    return [f"{mean_rmse_mm(metrics['conditions']):.2f}" for metrics in results.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    runs = parser.parse_args().runs
    results = {run: motorloop.analyze(run) for run in runs}
    for run, result in results.items():
        for title, headers, cells in score_tables(result):
            harness.print_table([f"{run}: {title}", *headers[1:]], cells)
        print(*result["verdict"], sep="\n\n", end="\n\n")
    ridges = {run: result["ridge"] for run, result in results.items()}
    models = {run: ridge["controller"] for run, ridge in ridges.items()}
    nulls = {name: row for name, row in ridges[runs[0]].items() if name != "controller"}
    rows = [
        [name, *(f"{r2:.3f}" for r2 in (*row.values(), np.mean(list(row.values()))))]
        for name, row in (models | nulls).items()
    ]
    harness.print_table(["Ridge R², fixed α", *models[runs[0]], "Mean"], rows)
    headers = ["Mean RMSE (mm)", "Baseline", *(f"No {name}" for name in ABLATIONS)]
    harness.print_table(headers, [[run, *ablated(run)] for run in runs])
    harness.print_table(["", "Analyze and report", "Page"], [[runs[0], *report_cost(runs[0])]])


if __name__ == "__main__":
    main()
