"""Turns interventions into tables with a row for each control step, which a rollout reads."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from agents.networks.controller import UnitChanges
from mjx_envs.bodies.alteration import chosen
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.settings import spelled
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

    def __init__(self, variants: Variants, interventions: Sequence[Intervention]):
        self.variants = variants
        self.written: dict[str, np.ndarray] = {}
        if any(isinstance(item, Model | Scale) for item in interventions):
            self._choose("body", interventions, variants.body_index)
        if any(isinstance(item, Delayed) for item in interventions):
            self._choose("delays", interventions, variants.delay_index)
        # After the delays, which a perturbed sense has to pass through.
        for item in interventions:
            self._write(item, variants.active(item))

    @property
    def bodies(self) -> list[int]:
        """Those of the variants' bodies that are stepped, in the order of their first use."""
        return list(dict.fromkeys(np.ravel(self.written.get("body", 0)).tolist()))

    def changes(self, used: set[str]) -> Changes:
        """With every table in `used`, so that all experiments fit one compiled program."""
        tables: dict[str, Any] = {name: self._table(name) for name in used}
        units = UnitChanges(*(tables.pop(name, None) for name in UnitChanges._fields))
        forces = Forces(*tables.pop("forces")) if "forces" in tables else None
        return Changes(units=units, forces=forces, **tables)

    def _table(self, name: str) -> np.ndarray:
        if name not in self.written:
            variants, time = self.variants, self.variants.setup.evaluation_steps
            inputs = len(variants.setup.obs_names)
            units = variants.units if name in UnitChanges._fields else 0
            shape = {
                "sense_gain": (time, inputs),
                "sense_offset": (time, inputs),
                "muscle_gain": (time, variants.setup.model.nu),
                "forces": (2, time, variants.repeat, 1, len(variants.pushed), 3),
                **dict.fromkeys(("gain", "fed_back", "read_out"), (time, units)),
            }.get(name, (time,))
            kind = np.int32 if name in ("body", "delays") else np.float32
            self.written[name] = np.full(shape, name.endswith("gain"), kind)
        return self.written[name]

    def _choose(self, name: str, interventions: Sequence[Intervention], index: Any) -> None:
        """Each stretch of time gets the variant for the interventions that are then in force."""
        active = np.transpose([self.variants.active(item)[:, 0] for item in interventions])
        patterns, rows = np.unique(active, axis=0, return_inverse=True)
        found = [index(list(compress(interventions, on))) for on in patterns]
        self._table(name)[:] = np.array(found)[rows.ravel()]

    def _write(self, item: Intervention, active: np.ndarray) -> None:
        variants, rows = self.variants, np.flatnonzero(active[:, 0])
        if isinstance(item, Eliminate):
            reflex = ["reflex"] * variants.setup.pathway.has_reflex
            columns = variants.columns(
                variants.senses(item.eliminate, others=["recurrent", *reflex, *variants.regions])
            )
            if columns.any():
                self._table("sense_gain")[np.ix_(rows, columns)] = 0
            for loop in {"recurrent", *reflex} & set(map(str.lower, item.eliminate)):
                self._table(f"{loop}_gain")[rows] = 0
            if areas := [
                n for n in item.eliminate if spelled(n, variants.regions) in variants.regions
            ]:
                self._table("gain")[np.ix_(rows, self._units(areas))] = 0
        elif isinstance(item, Silence) and item.silence == "units":
            self._table("gain")[np.ix_(rows, self._units(item.of))] = 0
        elif isinstance(item, Silence):
            muscles = chosen("muscle", list(map(str, item.of)), variants.setup.body_index.muscles)
            self._table("muscle_gain")[np.ix_(rows, muscles)] = 0
        elif isinstance(item, Perturb):
            self._perturb(item, active)
        elif isinstance(item, Push):
            if not item.model_fields_set & {"force", "curl"}:
                raise MotorloopError("a push needs a `force` in newtons, or a `curl` in N·s/m")
            for table, vector in zip(self._table("forces"), (item.force, item.curl), strict=True):
                table[active, 0, variants.pushed.index(item.push)] += vector

    def _units(self, wanted: Sequence[int | str]) -> np.ndarray:
        """By their numbers, or by the names of their areas; all if none is named."""
        count, regions = self.variants.units, self.variants.regions
        units: list[int] = []
        for member in (spelled(member, regions) for member in wanted):
            if isinstance(member, int) and member < count:
                units.append(member)
            elif member in regions:
                units += range(count)[regions[member]]
            elif regions and isinstance(member, str):
                raise MotorloopError(unknown_name("area", member, regions))
            else:
                raise MotorloopError(f"units are numbered from 0 to {count - 1}, not {member!r}")
        return np.array(units or range(count))

    def _arrivals(self, active: np.ndarray, sense: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that a change of a sense reaches, and the commands from its onset to each."""
        variants, rows = self.variants, np.arange(len(active))
        delays = np.array(variants.delays)[self.written.get("delays", 0), sense]
        sensed = rows * variants.repeat - delays  # in physics steps
        rows = rows[(sensed >= 0) & active.ravel()[sensed.clip(0)]]
        if not len(rows):
            raise MotorloopError(
                f"through the delay of {variants.sense_names[sense]}, the perturbation never "
                "reaches the network; give it an earlier onset, a longer duration or `direct: true`"
            )
        return rows, (sensed[rows] - active.argmax()) // variants.repeat

    def _perturb(self, item: Perturb, active: np.ndarray) -> None:
        variants, rows = self.variants, np.flatnonzero(active[:, 0])
        scale: Any = 1.0
        ages = np.arange(len(rows))
        if item.perturb == "units":
            if "direct" in item.model_fields_set:
                raise MotorloopError("`direct` applies only to a sense")
            name, columns = "fed_back" if item.feedback else "read_out", self._units(item.of)
        elif "feedback" in item.model_fields_set:
            raise MotorloopError("`feedback` applies only to `perturb: units`")
        else:
            chosen("sense", [item.perturb], [*map(str.lower, variants.sense_names), "units"])
            name, senses = "sense_offset", variants.senses([item.perturb])
            columns = np.flatnonzero(variants.columns(senses))
            labels = [variants.setup.obs_names[column].partition("/")[2] for column in columns]
            wanted = list(map(str, item.of))
            chosen(f"channel of {item.perturb}", wanted, labels)
            columns = columns[[labels.index(label) for label in wanted]] if wanted else columns
            scale = variants.inputs.calibration.obs.scale[columns]
            if not item.direct:
                rows, ages = self._arrivals(active, int(senses.argmax()))
        added = (
            _read_array(Path(item.add)) if isinstance(item.add, str) else np.atleast_2d(item.add)
        )
        if added.shape[1] not in (1, len(columns)):
            raise MotorloopError(
                f"`add` has {added.shape[1]} channels, but {item.perturb} needs 1 or {len(columns)}"
            )
        self._table(name)[np.ix_(rows, columns)] += added[ages % len(added)] / scale
