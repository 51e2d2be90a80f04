"""Turns interventions into tables with a row for each control step, which a rollout reads."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from agents.networks.controller import UnitChanges
from mjx_envs.bodies.alteration import chosen
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.forces import Forces
from mjx_envs.tasks.tracking.rollout import Changes
from motorloop.evaluation.experiments.schema import (
    Delayed,
    Eliminate,
    Intervention,
    Model,
    Perturb,
    Push,
    Scale,
    Silence,
)
from motorloop.evaluation.experiments.variants import Variants

MAX_ARRAY_BYTES = 2**28


def _read_array(path: Path) -> np.ndarray:
    try:
        # Mapped, so that a header cannot claim more memory than the file holds.
        mapped = np.lib.format.open_memmap(path, "r")
        if mapped.nbytes > MAX_ARRAY_BYTES:
            raise ValueError(f"it is over {MAX_ARRAY_BYTES >> 20} MiB")
        values = np.array(mapped).astype(np.float32, casting="same_kind")
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise MotorloopError(
            f"`add` is a number, a list or a NumPy .npy file, and {path} is not one: {error}"
        ) from error
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():
        raise MotorloopError(f"{path} must hold finite [time, channels]; it has {values.shape}")
    return values


class Schedules:
    """A table exists only once something has been written in it."""

    def __init__(self, stage: Variants, interventions: Sequence[Intervention]):
        self.stage = stage
        self.written: dict[str, np.ndarray] = {}
        for item in interventions:
            self._write(item, stage.active(item))
        if any(isinstance(item, Model | Scale) for item in interventions):
            self._choose("body", interventions, stage.body_index)
        if any(isinstance(item, Delayed) for item in interventions):
            self._choose("delays", interventions, stage.delay_index)

    def changes(self, used: set[str]) -> Changes:
        """With every table in `used`, so that all experiments fit one compiled program."""
        tables: dict[str, Any] = {name: self._table(name) for name in used}
        units = UnitChanges(*(tables.pop(name, None) for name in UnitChanges._fields))
        forces = Forces(*tables.pop("forces")) if "forces" in tables else None
        return Changes(units=units, forces=forces, **tables)

    def _table(self, name: str) -> np.ndarray:
        if name not in self.written:
            stage, time = self.stage, self.stage.setup.evaluation_steps
            inputs = len(stage.setup.obs_names)
            units = stage.units if name in UnitChanges._fields else 0
            shape = {
                "sense_gain": (time, inputs),
                "sense_offset": (time, inputs),
                "muscle_gain": (time, stage.setup.model.nu),
                "forces": (2, time, stage.repeat, 1, len(stage.pushed), 3),
                **dict.fromkeys(("gain", "fed_back", "read_out"), (time, units)),
            }.get(name, (time,))
            kind = np.int32 if name in ("body", "delays") else np.float32
            self.written[name] = np.full(shape, name.endswith("gain"), kind)
        return self.written[name]

    def _choose(self, name: str, interventions: Sequence[Intervention], index: Any) -> None:
        """Each stretch of time gets the variant for the interventions that are then in force."""
        active = np.transpose([self.stage.active(item)[:, 0] for item in interventions])
        patterns, rows = np.unique(active, axis=0, return_inverse=True)
        found = [index(list(compress(interventions, on))) for on in patterns]
        self._table(name)[:] = np.array(found)[rows.ravel()]

    def _write(self, item: Intervention, active: np.ndarray) -> None:
        stage, rows = self.stage, np.flatnonzero(active[:, 0])
        if isinstance(item, Eliminate):
            columns = stage.columns(stage.senses(item.eliminate, others=["recurrent"]))
            if columns.any():
                self._table("sense_gain")[np.ix_(rows, columns)] = 0
            if "recurrent" in map(str.lower, item.eliminate):
                self._table("recurrent_gain")[rows] = 0
        elif isinstance(item, Silence) and item.silence == "units":
            self._table("gain")[np.ix_(rows, self._units(item.of))] = 0
        elif isinstance(item, Silence):
            muscles = chosen("muscle", list(map(str, item.of)), stage.setup.body_index.muscles)
            self._table("muscle_gain")[np.ix_(rows, muscles)] = 0
        elif isinstance(item, Perturb):
            self._perturb(item, rows)
        elif isinstance(item, Push):
            if not item.model_fields_set & {"force", "curl"}:
                raise MotorloopError("a push needs a `force` in newtons, or a `curl` in N·s/m")
            for table, vector in zip(self._table("forces"), (item.force, item.curl), strict=True):
                table[active, 0, stage.pushed.index(item.push)] += vector

    def _units(self, wanted: Sequence[int | str]) -> np.ndarray:
        count = self.stage.units
        for unit in wanted:
            if not (isinstance(unit, int) and unit < count):
                raise MotorloopError(f"units are numbered from 0 to {count - 1}, not {unit!r}")
        return np.array(wanted or range(count))

    def _perturb(self, item: Perturb, rows: np.ndarray) -> None:
        stage = self.stage
        scale: Any = 1.0
        if item.perturb == "units":
            name, columns = "fed_back" if item.feedback else "read_out", self._units(item.of)
        elif "feedback" in item.model_fields_set:
            raise MotorloopError("`feedback` applies only to `perturb: units`")
        else:
            chosen("sense", [item.perturb], [*stage.sense_names, "units"])
            name, senses = "sense_offset", stage.senses([item.perturb])
            columns = np.flatnonzero(stage.columns(senses))
            labels = [stage.setup.obs_names[column].partition("/")[2] for column in columns]
            wanted = list(map(str, item.of))
            chosen(f"channel of {item.perturb}", wanted, labels)
            columns = columns[[labels.index(label) for label in wanted]] if wanted else columns
            scale = stage.inputs.calibration.obs.scale[columns]
        added = (
            _read_array(Path(item.add)) if isinstance(item.add, str) else np.atleast_2d(item.add)
        )
        if added.shape[1] not in (1, len(columns)):
            raise MotorloopError(
                f"`add` has {added.shape[1]} channels, but {item.perturb} needs 1 or {len(columns)}"
            )
        self._table(name)[np.ix_(rows, columns)] += added[np.arange(len(rows)) % len(added)] / scale
