"""The analyses that scale, against plain ones that hold everything at once."""

import json
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import spatial

import motorloop
from motorloop import analysis
from motorloop.analysis import _tangling
from motorloop.cli.commands import main


def session(conditions, samples=12, units=20, neurons=5, noise=0.5):
    random = np.random.default_rng(0)
    weights, sizes = random.normal(size=(units, neurons)), np.geomspace(1, 0.1, units)
    model = {
        f"c{index}": (3 + sizes * random.normal(size=(samples + index % 3, units))).astype("f")
        for index in range(conditions)
    }
    return model, {
        n: x @ weights + noise * random.normal(size=(len(x), neurons)) for n, x in model.items()
    }


def others(traces, name):
    return np.concatenate([x for n, x in traces.items() if n != name], dtype=float)


def plain_ridge(model, recording, name):
    x, y = others(model, name), others(recording, name)
    design = np.r_[x - x.mean(0), np.sqrt(0.05) * np.eye(x.shape[1])]
    weights = np.linalg.lstsq(design, np.r_[y - y.mean(0), np.zeros((x.shape[1], y.shape[1]))])[0]
    miss = (model[name] - x.mean(0)) @ weights + y.mean(0) - recording[name]
    return 1 - np.mean(miss**2) / recording[name].var(0).mean()


def plain_cca(model, recording, name, components):
    fitted = []
    for side in (model, recording):
        rest = others(side, name)
        left, sizes, axes = np.linalg.svd(rest - rest.mean(0), full_matrices=False)
        fitted.append((left[:, :components], side[name] @ axes[:components].T / sizes[:components]))
    (x, own_x), (y, own_y) = fitted
    left, _, right = np.linalg.svd(x.T @ y)
    return np.corrcoef((own_x @ left).T, (own_y @ right.T).T).diagonal(components)


@pytest.mark.parametrize(("conditions", "tolerance"), [(2, 1e-8), (100, 1e-8), (300, 0.02)])
def test_held_out_scores_equal_refitting_without_the_condition(conditions, tolerance):
    model, recording = session(conditions)
    ridge = analysis.ridge(model, recording)
    cca = analysis.cca(model, recording, 3, cross_validated=True)
    assert list(ridge) == list(cca) == list(recording)
    for name in list(recording)[::37]:
        assert ridge[name] == pytest.approx(plain_ridge(model, recording, name), abs=tolerance)
        expected = plain_cca(model, recording, name, 3)
        assert cca[name].mean() == pytest.approx(expected.mean(), abs=tolerance)


def test_many_conditions_are_still_held_out():
    """Each has a unit of its own, with which a fit that had seen it would be perfect."""
    ramp, gains = np.arange(-2.0, 3)[:, None], np.random.default_rng(0).normal(size=150)
    model = {index: ramp * (np.arange(150) == index) for index in range(150)}
    scores = analysis.ridge(model, {index: ramp * gain for index, gain in enumerate(gains)})
    np.testing.assert_allclose(list(scores.values()), 0, atol=1e-9)


def test_a_model_that_varies_only_where_it_is_held_out_explains_nothing():
    model, recording = session(3)
    model |= {name: np.full_like(model[name], 0.3) for name in ("c1", "c2")}
    assert not analysis.cca(model, recording, cross_validated=True)["c0"].any()


@pytest.mark.parametrize("samples", [12, 40])
def test_procrustes_equals_scipys_with_fewer_or_more_samples_than_units(samples):
    model, recording = session(2, samples)
    for name, found in analysis.procrustes(model, recording).items():
        left, sizes, _ = np.linalg.svd(model[name] - model[name].mean(0, dtype=float))
        expected = spatial.procrustes(recording[name], left[:, :5] * sizes[:5])[2]
        assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "score",
    [
        analysis.ridge,
        analysis.procrustes,
        lambda *pair: analysis.cca(*pair, cross_validated=True),
        lambda model, _: analysis.pca(model, 3),
    ],
)
def test_no_analysis_copies_all_the_data(score):
    model, recording = session(600, samples=100, units=48)
    tracemalloc.start()
    score(model, recording)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(values.nbytes for values in model.values())


def test_tangling_of_many_samples_is_exact_or_a_little_low(monkeypatch):
    random, time = np.random.default_rng(0), np.linspace(0, 1, 51)[:, None]
    paths = {
        index: np.sin(random.uniform(2, 9) * time + random.uniform(0, 7, 4)) for index in range(80)
    }
    states = np.concatenate([(x[1:] + x[:-1]) / 2 for x in paths.values()])
    rates = np.concatenate([np.diff(x, axis=0) / 0.02 for x in paths.values()])
    apart, unlike = (spatial.distance.cdist(x, x, "sqeuclidean") for x in (states, rates))
    expected = (unlike / (apart + 0.1 * others(paths, None).var(0).sum())).max(1)
    np.testing.assert_allclose(others(analysis.tangling(paths, 0.02), None), expected)

    monkeypatch.setattr(_tangling, "EXACT_SAMPLES", 1000)
    shares = others(analysis.tangling(paths, 0.02), None) / expected
    assert shares.max() < 1 + 1e-9
    assert 0.97 < shares.mean() < 1


@pytest.mark.parametrize("gain", [0.6, 1.3])
def test_fixed_points_of_a_large_network(gain):
    random, units = np.random.default_rng(0), 600
    weights = (gain * random.normal(size=(units, units)) / units**0.5).astype("f")
    planted = random.uniform(-0.3, 0.3, units)
    bias = np.arctanh(planted) - planted @ weights
    starts = planted + random.normal(0, 0.002, (2, units))
    (point,) = analysis.fixed_points(lambda h: jnp.tanh(h @ weights + bias), starts)
    np.testing.assert_allclose(point.state, planted, atol=1e-3)
    moduli = np.sort(abs(np.linalg.eigvals(weights * (1 - planted**2))))[::-1]
    np.testing.assert_allclose(abs(point.eigenvalues), moduli[:16], rtol=1e-3)
    assert point.stable == (gain < 1)


def test_only_does_what_it_names_and_the_report_says_what_it_did_not(saved_run):
    assert main(["analyze", str(saved_run), "--only", "JPCA", "tangling"]) == 0
    result = json.loads((saved_run / "analysis.json").read_text())
    assert result.keys() & {"ridge", "pca", "jpca", "tangling", "fixed_points"} == {
        "jpca",
        "tangling",
    }
    assert [path.name for path in (saved_run / "analysis").iterdir()] == ["population.png"]
    assert "fixed_points, goal_decoding: only other" in motorloop.report(saved_run).read_text()


def test_only_refuses_an_unknown_name(saved_run):
    with pytest.raises(motorloop.MotorloopError, match=r"rigde.*ridge"):
        motorloop.analyze(saved_run, only="rigde")
    assert not (saved_run / "analysis.json").exists()
