"""Trains the default config from the command line, and fails unless it has clearly learned.

It is a script because the test suite lowers XLA's optimisation level, and users do not.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TRAIN = Path(__file__).parents[2] / "train.py"

with tempfile.TemporaryDirectory() as scratch:
    run = Path(scratch) / "run"
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(scratch) / "compiled")}
    environment.pop("XLA_FLAGS", None)
    subprocess.run([sys.executable, TRAIN, "--out", run], env=environment, check=True)

    untrained = json.loads((run / "metrics.jsonl").read_text().splitlines()[0])["rmse_mm"]
    conditions = json.loads((run / "eval" / "metrics.json").read_text())["conditions"]
    worst = max(scores["rmse_mm"] for scores in conditions.values())

print(f"The worst condition went from {untrained:.1f} mm to {worst:.2f} mm.")
assert untrained > 10 and worst < 1
