"""The scores that no rescaling changes, against SciPy, plain refits and planted signals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, spatial, stats

from mjx_envs.core.movements import Signal
from motorloop import MotorloopError, analysis
from motorloop.analysis._similarity import resampled_similarity
from motorloop.analysis.geometry import with_share
from motorloop.analysis.lags import held_out_lags
from motorloop.analysis.nested import ALPHAS
from motorloop.analysis.references import neuron_halves, soft_gains, trial_halves
from motorloop.analysis.scoring import Scorer
from motorloop.analysis.stand_ins import bases, lagged_kinematics, paths_of
from motorloop.analysis.timeline import window_over
from motorloop.analysis.verdict import lead

SEEDS = st.integers(0, 2**16)
TIME = np.arange(40) / 100


def named(stack):
    return dict(enumerate(stack))


def rows(stack):
    flat = stack.reshape(-1, stack.shape[-1])
    return flat - flat.mean(0)


def pair(seed, conditions=4, units=6, neurons=6, noise=1.0):
    random = np.random.default_rng(seed)
    model = 2 + random.normal(size=(conditions, 12, units)) * np.geomspace(1, 0.1, units)
    signal = model @ random.normal(size=(units, neurons))
    return model, signal + noise * random.normal(size=signal.shape)


@given(SEEDS)
def test_similarity_is_scipys_procrustes_of_the_whole_and_of_each_part(seed):
    x, y = pair(seed)
    sides = (x, y), (x.mean(0), y.mean(0)), (x - x.mean(0), y - y.mean(0))
    expected = [np.sqrt(1 - spatial.procrustes(*map(rows, side))[2]) for side in sides]
    assert analysis.similarity(named(x), named(y)) == pytest.approx(expected)


@given(SEEDS, st.sampled_from([3, 60]))
def test_cka_is_the_correlation_of_centred_kernels(seed, units):
    x, y = pair(seed, units=units)
    kernels = ((rows(side) @ rows(side).T).ravel() for side in (x, y))
    assert analysis.cka(named(x), named(y)) == pytest.approx(stats.pearsonr(*kernels)[0])


def refitted(x, y, fitted, held_out, alpha):
    """Errors of ridge, as least squares with rows added."""
    own, target, size = rows(x[fitted]), rows(y[fitted]), x.shape[-1]
    design = np.r_[own, np.sqrt(alpha * len(own)) * np.eye(size)]
    weights = linalg.lstsq(design, np.r_[target, np.zeros((size, y.shape[-1]))])[0]
    return (x[held_out] - x[fitted].mean((0, 1))) @ weights + y[fitted].mean((0, 1)) - y[held_out]


@pytest.mark.parametrize(("units", "noise"), [(6, 0.01), (6, 3), (60, 1)])
def test_tuned_ridge_equals_a_plain_nested_search(units, noise):
    x, y = pair(0, units=units, noise=noise)
    found, x = analysis.tuned_ridge(named(x), named(y)), x / x.std((0, 1))
    for outer in range(4):
        rest = [k for k in range(4) if k != outer]
        inner = [
            sum(np.sum(refitted(x, y, [j for j in rest if j != k], k, a) ** 2) for k in rest)
            for a in ALPHAS
        ]
        tied = inner <= min(inner) + 1e-6 * np.sum(rows(y) ** 2)
        miss = refitted(x, y, rest, outer, ALPHAS[tied].max())
        assert found[outer] == pytest.approx(
            1 - np.mean(miss**2) / y[outer].var(0).mean(), abs=1e-5
        )


def test_many_conditions_are_held_out_of_the_tuned_ridge():
    """Each has a unit of its own, with which a fit that had seen it would be perfect."""
    ramp, gains = np.arange(-2.0, 3)[:, None], np.random.default_rng(0).normal(size=30)
    model = {index: ramp * (np.arange(30) == index) for index in range(30)}
    scores = analysis.tuned_ridge(model, {index: ramp * gain for index, gain in enumerate(gains)})
    np.testing.assert_allclose(list(scores.values()), 0, atol=1e-9)


@given(SEEDS, st.sampled_from([1e-6, 10, 1e6]))
def test_no_score_depends_on_the_size_of_the_units(seed, factor):
    x, y = pair(seed)
    for score in (analysis.similarity, analysis.cka, analysis.tuned_ridge):
        assert score(named(factor * x), named(y)) == pytest.approx(score(named(x), named(y)))
    each = analysis.tuned_ridge(named(x * factor ** np.linspace(-1, 1, 6)), named(y))
    assert each == pytest.approx(analysis.tuned_ridge(named(x), named(y)))


def test_conditions_of_any_length_are_stretched_to_one():
    def arc(samples, gain):
        return gain * np.linspace(0, 1, samples)[:, None] ** [1, 2]

    model, recording = {"b": arc(301, 2), "a": arc(77, 1)}, {"a": arc(50, 1), "b": arc(90, 2)}
    assert analysis.similarity(model, recording) == pytest.approx([1, 1, 1], abs=1e-5)


def test_a_part_that_is_missing_is_none_in_a_recording_and_0_in_a_model():
    x, y = pair(0, conditions=3)
    alike = named(np.tile(x[0], (3, 1, 1)))
    assert analysis.similarity(alike, named(y)).specific == 0
    assert analysis.similarity(named(x), alike).specific is None
    assert analysis.similarity(named(0 * x + 0.1), named(y)) == (0, 0, 0)
    assert max(analysis.tuned_ridge(named(0 * x + 0.1), named(y)).values()) <= 0


def test_the_shape_of_a_planted_population():
    """A common axis of variance 2, and two axes of variance 1/2 that tell conditions apart."""
    turn = np.arange(8)[:, None] * np.pi / 4 + 0 * TIME
    x = np.dstack([2 * np.sin(5 * np.pi * TIME) + 0 * turn, np.cos(turn), np.sin(turn)])
    x = 3 + x @ stats.ortho_group.rvs(5, random_state=0)[:3]
    assert analysis.common_share(named(x)) == pytest.approx(2 / 3)
    assert analysis.participation_ratio(named(x)) == pytest.approx(9 / 4.5)
    rescaled = with_share(x, 0.3)
    assert rescaled.mean(0).var(0).sum() / rows(rescaled).var(0).sum() == pytest.approx(0.3)


@pytest.mark.parametrize("angle", [0, 0.5, np.pi / 2])
def test_overlap_is_the_squared_cosine_between_planted_subspaces(angle):
    random, axes = np.random.default_rng(0), np.eye(8)
    before, during = random.normal(size=(2, 6, 10, 4))
    during = during @ (np.cos(angle) * axes[:4] + np.sin(angle) * axes[4:])
    common = 9 * random.normal(size=(10, 8))
    found = analysis.preparatory_overlap(named(before @ axes[:4] + common), named(during + common))
    assert found == pytest.approx(np.cos(angle) ** 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: analysis.tuned_ridge(named(x[:2]), named(x[:2])), "3 or more conditions"),
        (lambda x: analysis.similarity(named(x[:2]), named(x)), "must map the conditions"),
        (lambda x: analysis.cka(named(x), named(0 * x)), "is constant"),
        (lambda x: analysis.common_share(named(x[:1])), "2 or more conditions"),
        (lambda x: analysis.participation_ratio(named(0 * x)), "is constant"),
        (lambda x: analysis.preparatory_overlap(named(x), named(x[..., :2])), "6 channels"),
        (lambda x: analysis.preparatory_overlap(named(x[[0, 0]]), named(x)), "must differ"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(MotorloopError, match=message):
        call(pair(0)[0])


def test_resampling_neurons_gives_about_the_spread_of_drawing_new_ones():
    random = np.random.default_rng(0)
    signals = rows(random.normal(size=(1, 80, 5)))

    def draw():
        tuning = random.normal(size=(5, 60)) * random.uniform(0, 1, 60) * np.c_[[3, 2, 1, 1, 1]]
        return rows(signals @ tuning + random.normal(size=(1, 80, 60)))

    def difference(y, counts):
        ours, theirs = (
            resampled_similarity(x, y, counts) for x in (signals[:, :2], signals[:, 1:])
        )
        return ours - theirs

    true = np.std([difference(draw(), np.ones((1, 60))) for _ in range(300)])
    counts = random.multinomial(60, [1 / 60] * 60, 300)
    assert np.mean([difference(draw(), counts).std() for _ in range(30)]) == pytest.approx(
        true, 0.15
    )


def test_a_null_is_beaten_only_with_its_interval_and_every_seed():
    neurons, jitter = np.random.default_rng(0).normal(size=(2, 1001))
    ours = 0.8 + 0.1 * neurons
    assert lead(ours, [ours - 0.01])["beaten"]  # which holds only because the two are paired
    assert not lead(ours, [ours - 0.01 + 0.01 * jitter])["beaten"]
    assert not lead(ours, [ours - 0.1, ours + 0.01])["beaten"]
    assert not lead(ours, [ours])["beaten"]


def bursts(delays):
    """[conditions, bins, channels]: bumps at each condition's own times."""
    centres = np.random.default_rng(0).uniform(0.25, 0.75, (len(delays), 1, 5))
    time = np.linspace(0, 1, 50)[:, None] - np.reshape(delays, (-1, 1, 1))
    return np.exp(-(((time - centres) / 0.06) ** 2))


def test_a_planted_lag_is_found_for_similarity_and_for_ridge():
    scorer = Scorer(bursts(np.zeros(4)), ["lagged", "tuned_ridge"])
    found = scorer(lambda lag: bursts(np.full(4, 0.1 - lag)))
    assert found["zero"]["all"][0] < 0.6 and found["zero"]["tuned_ridge"][0] < 0.5
    values = [found["lagged"][key][0] for key in ("lag", "ridge_lag", "all", "tuned_ridge")]
    assert values == pytest.approx([0.1, 0.1, 1, 1], abs=1e-4)


def test_a_condition_has_no_say_in_its_own_lag():
    delays, gains = np.array([0.15, -0.1, -0.1]), np.c_[[9, 1, 1]][..., None]
    lags = held_out_lags(lambda lag: gains * bursts(delays - lag), gains * bursts(0 * delays))
    assert lags == pytest.approx([-0.1, 0.15, 0.15])


def test_soft_normalising_undoes_the_stored_scale_unless_values_are_small():
    stored = [np.array([[0.5, 0.0]]), np.array([[1.0, 1.0]])]
    assert soft_gains(stored, np.array([90, 5])) == pytest.approx([90 / 50, 5 / 10])
    assert soft_gains(stored, np.array([2, 1])) is None


def test_split_halves_fall_with_noise_as_they_should():
    random = np.random.default_rng(0)
    signal = np.sqrt(2) * np.sin(np.arange(400) * np.pi / 20)[:, None] * [1, -1]
    assert neuron_halves(signal[None])["all"] == pytest.approx(1)
    assert neuron_halves(random.normal(size=(1, 400, 2)))["all"] < 0.2
    # Each half's mean of 4 trials has noise of variance 1/4. One neuron is in another unit.
    trials = {"a": (signal + random.normal(size=(8, 400, 2))) * [1, 100]}
    neurons = {"a": Signal(signal, 25)}
    found = trial_halves(trials, neurons, window_over(neurons, loop=False))
    assert found["all"] == pytest.approx(1 / 1.25, abs=0.03)


def reaches(turns):
    covered = np.linspace(0, 1, len(TIME)) ** 2
    ends = np.c_[np.cos(turns), np.zeros(len(turns)), np.sin(turns)]
    return {k: Signal(1 + np.outer(covered, end)[:, None], 100) for k, end in enumerate(ends)}


def predicted(source, window, neurons):
    return min(analysis.tuned_ridge(named(window.of(source)), named(neurons)).values())


def test_the_basis_of_reaches_spans_two_harmonics_of_direction():
    turns = np.arange(8) * np.pi / 4
    markers = reaches(turns)
    found = bases(markers, window := window_over(markers, False), loop=False)
    neurons = np.cos(np.outer(turns, [1, 2, 3]) + 1)[:, None] * np.sin(8 * TIME)[:, None]
    assert list(found) == ["basis", "tapered_basis"]
    assert predicted(found["basis"], window, neurons[..., :2]) > 0.99
    assert predicted(found["basis"], window, neurons[..., 2:]) < 0.1


def test_other_movements_get_a_basis_of_how_their_paths_differ():
    sizes = np.c_[[1, 2, 3, 4, 6.0]]
    paths = (sizes * np.sin(np.linspace(0, np.pi, len(TIME))))[..., None, None] * [1, 0, 0]
    markers = {index: Signal(path, 100) for index, path in enumerate(paths)}
    (source,) = bases(markers, window := window_over(markers, False), loop=False).values()
    assert predicted(source, window, (sizes * np.cos(9 * TIME))[..., None]) > 0.99


def test_lagged_kinematics_hold_the_speed_of_the_future():
    random, time = np.random.default_rng(0), np.arange(100)[:, None] / 100
    phases = random.uniform(0, 7, (12, 3, 1, 3))

    def waves(wave, ahead):
        hz = np.array([1, 2, 3])[:, None, None]
        return np.sum(wave(2 * np.pi * hz * (time + ahead) + phases, hz), 1)

    paths = waves(lambda angle, hz: np.sin(angle) / hz, 0)
    markers = {index: Signal(path[:, None], 100) for index, path in enumerate(paths)}
    window = window_over(markers, loop=True)
    speed = np.linalg.norm(waves(lambda angle, hz: np.cos(angle), 0.2), axis=-1, keepdims=True)
    assert predicted(lagged_kinematics(paths_of(markers, True), window), window, speed) > 0.99
