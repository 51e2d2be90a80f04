"""The analyses of a run's units that need no recording."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import jax
import numpy as np

from agents.core.policy import Params
from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError
from motorloop.analysis._jpca import jpca
from motorloop.analysis._tangling import tangling
from motorloop.analysis.arrays import Traces, most_varied, stacked
from motorloop.analysis.comparison import SHOWN_CHANNELS
from motorloop.analysis.components import Components, pca
from motorloop.analysis.events import ROUNDING, align
from motorloop.analysis.regression import decode
from motorloop.analysis.run_data import RunData
from motorloop.analysis.stability import fixed_points
from motorloop.analysis.summary import thinned
from motorloop.evaluation.replaying import Replayer
from motorloop.evaluation.sampling import pick

REPORTED_COMPONENTS = 20
DRAWN_COMPONENTS = 3
SEARCHED_CONDITIONS = 8
VISITED_CONDITIONS = 64  # whose states a search under a chosen observation starts from
STARTS = 6
MAX_STATE = 1024  # for a state with more in it than the units


class Population:
    """Trials are aligned to `go`; a loop is taken in its third cycle, and any other whole."""

    def __init__(self, run_data: RunData):
        self.run_data = run_data
        go = run_data.event("go")
        self.go = go if np.isfinite(list(go.values())).any() else None

    @cached_property
    def units(self) -> Traces:
        return self._window(self.run_data.traces("hidden"))

    @cached_property
    def _components(self) -> Components:
        return pca(self.units, REPORTED_COMPONENTS)

    @cached_property
    def _span(self) -> tuple[float, float]:
        """The seconds from `go` that all trials cover."""
        time = align(self.run_data.traces("activation"), self.go or {}, self.run_data.dt).time
        return time[0], time[-1]

    def _window(self, traces: Mapping[str, np.ndarray]) -> Traces:
        """Of all trials, or of some."""
        if self.go:
            go = {name: self.go[name] for name in traces}
            return align(traces, go, self.run_data.dt, self._span).traces
        bounds = {name: map(round, self.run_data.movement_rows(name)) for name in traces}
        return {name: traces[name][slice(*rows)].copy() for name, rows in bounds.items()}

    def window(self) -> dict[str, Any]:
        dt = self.run_data.dt
        kind = "third cycle" if self.run_data.playback.loop else "whole movement"
        start = self._span[0] if self.go else 0.0
        spans = {name: [start, start + (len(units) - 1) * dt] for name, units in self.units.items()}
        return {"kind": "aligned to go" if self.go else kind, "seconds": spans}

    def examples(self) -> dict[str, Any]:
        channels = most_varied(self.units, SHOWN_CHANNELS)
        shown = {name: units[:, channels] for name, units in self.units.items()}
        return {"channels": channels, "values": thinned(shown)}

    def pca(self) -> dict[str, Any]:
        found = self._components
        leading = {name: path[:, :DRAWN_COMPONENTS] for name, path in found.projections.items()}
        return {"variance": found.variance, "projections": thinned(leading)}

    def jpca(self) -> dict[str, Any]:
        # With only two trials, what the mean leaves of one is the mirror image of the other.
        subtract_mean = bool(self.go) and len(self.units) > 2
        found = jpca(self.units, self.run_data.dt, subtract_mean=subtract_mean)
        return {
            "frequencies_hz": found.frequencies,
            "variance": found.variance,
            "rotation_r2": found.rotation_r2,
            "linear_r2": found.linear_r2,
            "mean_subtracted": subtract_mean,
            "projections": thinned(found.projections),
        }

    def tangling(self) -> dict[str, Any]:
        run_data, found = self.run_data, {}
        sources = {"muscles": run_data.traces("activation"), "untrained": run_data.untrained}
        for label in counted(("controller", *sources), "Tangling", run_data.say):
            traces = self._window(sources[label]) if label in sources else self.units
            found[label] = {
                n: np.percentile(q, 90) for n, q in tangling(traces, run_data.dt).items()
            }
        return found

    def fixed_points(self, obs: np.ndarray | None) -> dict[str, Any]:
        """Under `obs` or, by default, under each of a few conditions' mean observation."""
        run_data, run = self.run_data, self.run_data.run
        if run_data.area is not None:
            raise MotorloopError("fixed points belong to the whole network, and not to one area")
        actor = run.task.actor
        if actor.controller is None:
            raise MotorloopError("what a forward model gives the actor is not its whole state")
        size = actor.controller.layout.size
        if not 0 < size <= max(actor.controller.units, MAX_STATE):
            raise MotorloopError(f"they need a state of 1 to {MAX_STATE:,} values, not {size:,}")
        if obs is None:
            names = list(self.units)[:: -(-len(self.units) // SEARCHED_CONDITIONS)]
        else:
            names = pick(self.units, VISITED_CONDITIONS)
        seen = {name: run_data.traces("obs")[name] for name in names}
        states = self._window(Replayer(actor, size).each(run.params, seen))
        if obs is None:
            searches = {n: (values.mean(0), states[n]) for n, values in self._window(seen).items()}
        else:
            searches = {"chosen": (obs, stacked(states))}
        components = self._components._replace(axes=self._components.axes[:, :DRAWN_COMPONENTS])

        @jax.jit
        def act(params: Params, obs: jax.Array, hidden: jax.Array) -> tuple[jax.Array, jax.Array]:
            # Whatever else the state holds starts afresh, so a stack of frames repeats this one.
            state = actor.initial_state().at[:size].set(hidden)
            _, units, state = actor.act(params, obs[None], state[None])
            return units[0], state[0, :size]

        def step(*given: Any) -> jax.Array:
            return act(*given)[1]

        found = {}
        params = jax.device_put(run.params)
        for name in counted(searches, "Searching for fixed points", run_data.say):
            held, visited = searches[name]
            starts = visited[np.linspace(0, len(visited), STARTS, endpoint=False, dtype=int)]
            given = params, held.astype(np.float32)
            found[name] = [
                {
                    "stable": point.stable,
                    "residual": point.residual,
                    "state": point.state,
                    "projection": components.project(np.asarray(act(*given, point.state)[0])),
                    "eigenvalues": np.c_[point.eigenvalues.real, point.eigenvalues.imag],
                }
                for point in fixed_points(jax.tree_util.Partial(step, *given), starts)
            ]
        return found

    def goal_decoding(self) -> dict[str, float]:
        run_data = self.run_data
        cue, go = run_data.event("cue"), run_data.event("go")
        windows = {}
        for name in cue.keys() & go.keys():
            start, end = np.ceil(np.array([cue[name], go[name]]) / run_data.dt - ROUNDING)
            if start < end and "goal" in run_data.rollouts[name]:
                windows[name] = slice(int(start), int(end))
        if not windows:
            raise MotorloopError("no trial has a goal and a delay between a cue and a go")
        goals = {name: run_data.rollouts[name]["goal"] for name in windows}
        sources = {"controller": run_data.traces("hidden"), "untrained": run_data.untrained}
        return {
            label: decode({name: units[name] for name in sorted(windows)}, goals, windows)
            for label, units in sources.items()
        }
