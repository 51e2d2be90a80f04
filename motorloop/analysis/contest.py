"""The controller, its nulls and the recording, on the same moments of the same conditions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Signal
from motorloop.analysis.arrays import varies
from motorloop.analysis.references import soft_gains
from motorloop.analysis.run_data import RunData
from motorloop.analysis.stand_ins import bases, lagged_kinematics, paths_of
from motorloop.analysis.timeline import Source, Window, duration, played, window_over
from motorloop.evaluation.sampling import pick

MOST_CONDITIONS = 64
# Seconds from the start of the movement. Cortex leads it by up to 0.2 s, which is left out.
PREPARATION, MOVEMENT = (-0.4, -0.2), (0.0, 0.4)
SHORTEST_EPOCH, EPOCH_STEP = 0.1, 0.01


class Contest:
    """Of the conditions that have neurons or, if none has, of all; a sample, if they are many."""

    def __init__(self, run_data: RunData):
        self.run_data, self.loop = run_data, run_data.playback.loop
        moved = [name for name in run_data.conditions if name in run_data.rollouts]
        recorded = run_data.signals("neurons")
        usable = [name for name in moved if name in recorded and varies(recorded[name].values)]
        self.available = len(usable or moved)
        self.names = pick(usable or moved, MOST_CONDITIONS)
        self.markers = {name: run_data.conditions[name].markers for name in self.names}
        self.neurons: dict[str, Signal] = {name: recorded[name] for name in self.names if usable}
        peaks = recorded[usable[0]].peaks if usable else None
        traces = [signal.values for signal in self.neurons.values()]
        gains = None if peaks is None else soft_gains(traces, peaks)
        self.is_soft_normalised = gains is not None
        if gains is not None:
            self.neurons = {n: replace(x, values=x.values * gains) for n, x in self.neurons.items()}

    @cached_property
    def window(self) -> Window:
        return window_over(self.neurons or self.markers, self.loop)

    @property
    def recording(self) -> Source:
        return played(self.neurons, self.loop)

    @cached_property
    def controller(self) -> Source:
        return self._source(self.run_data.traces("hidden"))

    @cached_property
    def untrained(self) -> Source:
        """At the weights that the run began with."""
        return self._source(self.run_data.untrained)

    @cached_property
    def stand_ins(self) -> dict[str, Source]:
        """The nulls that are made from the movement alone."""
        kinematics = lagged_kinematics(paths_of(self.markers, self.loop), self.window)
        return {"lagged_kinematics": kinematics} | bases(self.markers, self.window, self.loop)

    def more_untrained(self, count: int) -> Iterator[Source]:
        """At those of the following seeds, which needs the network's code."""
        run_data, networks = self.run_data, self.run_data.networks
        seen = {name: run_data.traces("obs")[name] for name in self.names}
        for seed in run_data.run.config.seed + 1 + np.arange(count):
            found = networks(int(seed), seen)
            if not all(np.isfinite(units).all() for units in found.values()):
                raise MotorloopError(f"the untrained network of seed {seed} diverged")
            yield run_data.source({name: x[:, run_data.units] for name, x in found.items()})

    @cached_property
    def recorded_epochs(self) -> tuple[Window, Window] | None:
        """Preparation and movement, as far as all the neurons cover them."""
        if self.loop or not self.neurons:
            return None
        onsets = self._onsets
        first = max(PREPARATION[0], -min(onsets.values()))
        left = (duration(signal, False) - onsets[name] for name, signal in self.neurons.items())
        last = min(MOVEMENT[1], *left)
        if min(PREPARATION[1] - first, last - MOVEMENT[0]) < SHORTEST_EPOCH - 1e-9:
            return None
        return self._epoch(first, PREPARATION[1]), self._epoch(MOVEMENT[0], last)

    @cached_property
    def epochs(self) -> tuple[Window, Window] | None:
        """For the units: the recording's or, without those, any that a go cue allows."""
        if self.recorded_epochs or self.loop or not self.run_data.event("go"):
            return self.recorded_epochs
        return self._epoch(*PREPARATION), self._epoch(*MOVEMENT)

    @property
    def _onsets(self) -> dict[str, float]:
        return {name: self.run_data.conditions[name].onset for name in self.names}

    def _epoch(self, start: float, end: float) -> Window:
        seconds = np.linspace(start, end, round((end - start) / EPOCH_STEP) + 1)
        return Window({name: onset + seconds for name, onset in self._onsets.items()})

    def _source(self, traces: Mapping[str, np.ndarray]) -> Source:
        return self.run_data.source({name: traces[name] for name in self.names})
