"""How some runs differ in what they were given: their configs, and their models and data."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from motorloop.config.parsing import write_value
from motorloop.config.validation import to_flat
from motorloop.reports.markup import Html, folded, table, tag
from motorloop.runs.integrity import data_hash
from motorloop.runs.opening import OpenedRun, stored_inputs

LONGEST_VALUE = 2000  # characters
NOT_ALIKE = {
    "tasks": "so their scores do not measure the same thing",
    "data": "so a score can differ because the movements, signals or splits do",
    "models": "so a score can differ because the body, its markers or its timestep does",
}


def as_written(value: Any) -> Any:
    """As a config would give it: without unset keys, and a part with none set as its name."""
    if isinstance(value, list):
        return list(map(as_written, value))
    if not isinstance(value, dict):
        return value
    kept = {name: as_written(own) for name, own in value.items() if own not in (None, [])}
    return kept["name"] if kept.keys() == {"name"} else kept


def _shown(value: Any) -> str:
    text = write_value(as_written(value))
    return text[:LONGEST_VALUE] + "…" * (len(text) > LONGEST_VALUE)


def config_differences(runs: Mapping[str, OpenedRun]) -> list[Html]:
    flats = [to_flat(run.config) for run in runs.values()]
    shared: list[list[Any]] = []
    partial: list[list[Any]] = []
    for key in dict.fromkeys(key for flat in flats for key in flat):
        values = [flat[key] for flat in flats if key in flat]
        if len(values) < len(flats) or any(value != values[0] for value in values):
            cells = (_shown(flat[key]) if key in flat else None for flat in flats)
            (shared if len(values) == len(flats) else partial).append([key, *cells])
    parts = [table(["Key", *runs], shared)] if shared else []
    if partial:
        parts += folded("Keys that only some of these runs have", table(["Key", *runs], partial))
    return parts or [tag("p", "Their configs are the same.")]


def _given(run: OpenedRun) -> dict[str, Hashable]:
    """From the run's own copies, so that neither a path nor a file format counts."""
    found: dict[str, Hashable] = {"tasks": run.config.task.name}
    if inputs := stored_inputs(run.config, run.folder):
        found["data"] = data_hash(replace(inputs.model, files={}), inputs.setup.movements)
        found["models"] = frozenset(inputs.model.files.items())
    return found


def unlike_inputs(runs: Mapping[str, OpenedRun]) -> Iterator[str]:
    """A warning for each of their tasks, data and models that is not the same in all."""
    given = {name: _given(run) for name, run in runs.items()}
    for what, consequence in NOT_ALIKE.items():
        alike: dict[Hashable, list[str]] = {}
        for name in (name for name in runs if what in given[name]):
            alike.setdefault(given[name][what], []).append(name)
        if len(alike) > 1:
            sides = " against ".join(f"({', '.join(names)})" for names in alike.values())
            yield f"These runs were trained on different {what}, {consequence}: {sides}."
