"""The points of a sweep."""

import itertools
import math
import re
from collections import ChainMap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mjx_envs.core.errors import MotorloopError
from motorloop.config.keys import flatten
from motorloop.config.loading import Request
from motorloop.config.parsing import Flat
from motorloop.runs.folder import SWEEP, is_sweep, read_sweep
from motorloop.training.plan import Plan, Reader, plan_run

MAX_RUNS = 1024
MAX_NAME_LENGTH = 120


class Point(NamedTuple):
    varied: Flat
    plan: Plan


def _folder_name(varied: Flat) -> str:
    name = ",".join(f"{key}={value}" for key, value in varied.items())
    return re.sub(r"[^\w.,=-]+", "_", name.replace(" ", "")) or "run"


def with_seeds_listed(word: str) -> str:
    """`seed=0..3` stands for `seed=0,1,2,3`."""

    def spelled_out(span: re.Match[str]) -> str:
        first, last = int(span[1]), int(span[2])
        if not 0 <= last - first < MAX_RUNS:
            raise MotorloopError(
                f"the seeds {span[0]} must rise, and the limit is {MAX_RUNS:,} runs"
            )
        return ",".join(map(str, range(first, last + 1)))

    if not isinstance(word, str) or not re.match(r"\s*seed\s*=", word, re.IGNORECASE):
        return word
    return re.sub(r"\b(\d{1,10})\.\.(\d{1,10})\b", spelled_out, word)


def plan_grid(
    config: Any,
    axes: Sequence[Sequence[Flat]],
    out: Path,
    resume: bool,
    read: Reader = Request.read,
) -> list[Point]:
    """Every combination. A key with one value is an ordinary override."""
    if (count := math.prod(map(len, axes))) > MAX_RUNS:
        raise MotorloopError(f"this sweep has {count:,} runs, and the limit is {MAX_RUNS:,}")
    # Runs are named by what varies, however it was spelled.
    axes = [[flatten(value, None) if len(axis) > 1 else value for value in axis] for axis in axes]
    keys = [key for axis in axes for key in flatten(axis[0], None)]
    for key in keys:
        if keys.count(key) > 1:
            raise MotorloopError(f"'{key}' is given twice; list its values once, as {key}=a,b")
    for axis in axes:
        if repeated := [value for value in axis if axis.count(value) > 1]:
            raise MotorloopError(f"the sweep lists {_folder_name(repeated[0])} twice")
    fixed = dict(ChainMap(*(axis[0] for axis in axes if len(axis) == 1)))
    combinations = itertools.product(*(axis for axis in axes if len(axis) > 1))
    settings = [dict(ChainMap(*reversed(combination))) for combination in combinations]
    names = [_folder_name(varied) for varied in settings]
    if len({name.lower() for name in names}) < len(names) or max(map(len, names)) > MAX_NAME_LENGTH:
        names = [f"run-{index}" for index in range(len(names))]
    if is_sweep(out):
        listed = [run.name for runs in read_sweep(out).values() for run in runs]
        if dropped := [name for name in listed if name not in names]:
            raise MotorloopError(
                f"{out / SWEEP} lists runs that this sweep leaves out: {', '.join(dropped):.200}. "
                "To add to a sweep, give its old values with the new ones, and --resume; "
                "or choose another --out"
            )
    return [
        Point(varied, plan_run(config, fixed | varied, out / name, resume, read))
        for varied, name in zip(settings, names, strict=True)
    ]


def settings_of(points: Sequence[Point]) -> dict[str, list[Path]]:
    """The run folders of each setting, which differ in their seeds."""
    groups: dict[str, list[Path]] = {}
    for point in points:
        setting = " ".join(f"{key}={value}" for key, value in point.varied.items() if key != "seed")
        groups.setdefault(setting, []).append(point.plan.folder.path)
    return groups
