"""Whether the model's muscle spindles predict the neurons better than the markers' motion does."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from mjx_envs.bodies.ik import fit_poses
from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Signal
from mjx_envs.core.part import bind
from mjx_envs.senses.receptors import SpindleIa, SpindleIi
from mjx_envs.tasks.tracking.demands import Demands
from motorloop.analysis.arrays import stacked
from motorloop.analysis.nested import MIN_CONDITIONS, NestedRidge
from motorloop.analysis.references import soft_gains
from motorloop.analysis.run_data import RunData
from motorloop.analysis.scoring import resamples
from motorloop.analysis.stacks import centred, folds_of, ratio
from motorloop.analysis.stand_ins import paths_of
from motorloop.analysis.timeline import Source, played, sample_times
from motorloop.analysis.verdict import estimate, lead
from motorloop.evaluation.sampling import pick

LAGS = (-0.1, -0.05, 0.0, 0.05, 0.1)  # seconds by which a feature is read later than the neurons
HIGHEST_RATE, MOST_SAMPLES = 50.0, 40_000  # each sample needs inverse kinematics
CONTROL_SEEDS = 10
SPINDLES = ("spindles", "active_spindles")


class _Samples:
    """Conditions end to end, so that each model is one array of [samples, features]."""

    def __init__(self, run_data: RunData):
        neurons = {k: x for k, x in run_data.signals("neurons").items() if k in run_data.rollouts}
        if len(neurons) < MIN_CONDITIONS:
            raise MotorloopError(f"it needs {MIN_CONDITIONS} or more conditions with neurons")
        times = {k: sample_times(x)[:: -int(-x.rate // HIGHEST_RATE)] for k, x in neurons.items()}
        times = {name: at[: MOST_SAMPLES // MIN_CONDITIONS] for name, at in times.items()}
        affordable = int(MOST_SAMPLES / np.mean(list(map(len, times.values()))))
        self.times = {name: times[name] for name in pick(times, affordable) if len(times[name]) > 1}
        self.loop, self.lengths = run_data.playback.loop, list(map(len, self.times.values()))
        self.neurons = self.of(played(neurons, self.loop))
        peaks = next(iter(neurons.values())).peaks
        if peaks is not None and (gains := soft_gains([self.neurons], peaks)) is not None:
            self.neurons *= gains
        self.owner = np.repeat(np.arange(len(self.times)), self.lengths)
        self._folds = [
            np.flatnonzero(np.isin(self.owner, own)) for own in folds_of(len(self.times))
        ]

    def of(self, source: Source, lag: float = 0.0) -> np.ndarray:
        return stacked({name: source(name, at + lag) for name, at in self.times.items()})

    def apart(self, values: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each condition's name, times and values."""
        parts = np.split(values, np.cumsum(self.lengths)[:-1])
        return zip(self.times, self.times.values(), parts, strict=True)

    def rates_of(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([np.gradient(x, at[1], axis=0) for _, at, x in self.apart(values)])

    def summed(self, values: np.ndarray) -> np.ndarray:
        """[conditions, neurons]."""
        return np.add.reduceat(values, np.cumsum(self.lengths) - self.lengths)

    def errors(self, features: np.ndarray) -> np.ndarray:
        """[conditions, neurons]: squared, of the features at every lag, each one held out."""
        source = played({k: Signal(x, 1 / at[1]) for k, at, x in self.apart(features)}, self.loop)
        lagged = np.hstack([self.of(source, lag) for lag in LAGS])
        return self.summed(
            NestedRidge(lagged[:, None], self.neurons[:, None], self._folds).errors()
        )


def _lengths_along(run_data: RunData, samples: _Samples, paths: np.ndarray) -> np.ndarray:
    """[samples, muscles], in the poses that follow the recording best."""
    setup, calibration = run_data.run.setup, run_data.run.prepared.calibration
    points, starts = setup.body_index.marker_points, calibration.starts.qpos[:, 0]
    first_poses = dict(zip(run_data.conditions, starts.astype(float), strict=True))
    demands, lengths = Demands(setup.model, points, None), list[np.ndarray]()
    for name, at, path in counted(list(samples.apart(paths)), "Posing the body", run_data.say):
        if (angles := run_data.conditions[name].angles) is not None:
            poses = played({name: angles}, samples.loop)(name, at)
            poses = np.where(np.isnan(poses), first_poses[name], poses)
        else:
            targets = path.reshape(len(path), -1, 3)
            poses, _ = fit_poses(setup.model, points, targets, start=first_poses[name], restarts=0)
        lengths += map(demands.muscle_lengths, poses)
    return np.array(lengths)


def _spindles(
    run_data: RunData, samples: _Samples, lengths: np.ndarray, activation: np.ndarray | float = 0.0
) -> np.ndarray:
    """The senses `spindle_ia` and `spindle_ii`, for all samples at once."""
    fibres = run_data.run.setup.body_index.fibres
    body = SimpleNamespace(fibres=fibres, activations=lambda moment: activation)
    moment: Any = SimpleNamespace(
        muscle_length=lengths,
        muscle_velocity=samples.rates_of(lengths),
        reference=SimpleNamespace(usual_length=lengths.mean(0)),
    )
    return np.hstack([bind(sense, body).read(moment) for sense in (SpindleIa(), SpindleIi())])


def _models(run_data: RunData, samples: _Samples) -> Iterator[tuple[str, np.ndarray]]:
    """The two controls come once for each of their seeds."""
    markers = {name: run_data.conditions[name].markers for name in samples.times}
    paths = samples.of(paths_of(markers, samples.loop))
    lengths, places = _lengths_along(run_data, samples, paths), centred(paths)
    yield "spindles", _spindles(run_data, samples, lengths)
    own = (samples.of(run_data.source(run_data.traces(k))) for k in ("muscle_length", "activation"))
    yield "active_spindles", _spindles(run_data, samples, *own)

    speeds = np.linalg.norm(samples.rates_of(paths).reshape(len(paths), -1, 3), axis=-1)
    places = places[:, places.std(0) > 1e-6 * places.std(0).max()]
    if not places.size:
        raise MotorloopError("the markers do not move")
    kinematics = np.c_[places, samples.rates_of(places)]
    kinematics = centred(kinematics) * ratio(1, kinematics.std(0))
    yield "kinematics", kinematics
    yield "kinematics_and_speed", np.c_[kinematics, speeds]
    inputs, muscles = kinematics.shape[1], lengths.shape[1]
    for seed in counted(range(CONTROL_SEEDS), "Fitting the controls", run_data.say):
        random = np.random.default_rng(seed)
        weights = random.normal(size=(inputs + 1, max(2 * muscles - inputs, inputs)))
        yield "random_features", np.c_[kinematics, (kinematics @ weights[1:] + weights[0]).clip(0)]
        mixed = places @ random.normal(size=(places.shape[1], muscles))
        yield "random_muscles", _spindles(run_data, samples, mixed * lengths.std(0) / mixed.std(0))


def against_receptors(run_data: RunData) -> dict[str, Any]:
    """Held-out R² of each model, and the spindles' lead over the others.

    The intervals come from resampling both the conditions and the neurons.
    """
    samples = _Samples(run_data)
    totals = samples.summed(centred(samples.neurons) ** 2)
    conditions, neurons = resamples(len(totals), seed=1), resamples(totals.shape[1])
    total = np.sum(conditions @ totals * neurons, 1)
    scores: dict[str, list[np.ndarray]] = {}
    by_neuron: dict[str, list[np.ndarray]] = {}
    sizes = {}
    for name, features in _models(run_data, samples):
        errors, sizes[name] = samples.errors(features), features.shape[1]
        missed = np.sum(conditions @ errors * neurons, 1)
        scores.setdefault(name, []).append(1 - ratio(missed, total))
        by_neuron.setdefault(name, []).append(errors.sum(0))

    def over(own: str, other: str) -> dict[str, Any]:
        better = by_neuron[own][0] < np.mean(by_neuron[other], 0)
        return lead(scores[own][0], scores[other]) | {"neurons_better": int(better.sum())}

    return {
        "compared": {
            "conditions": len(totals),
            "samples": len(samples.neurons),
            "neurons": len(totals.T),
        },
        "r2": {k: estimate(np.mean(x, 0)) | {"features": sizes[k]} for k, x in scores.items()},
        "leads": {own: {k: over(own, k) for k in scores if k not in SPINDLES} for own in SPINDLES},
    }
