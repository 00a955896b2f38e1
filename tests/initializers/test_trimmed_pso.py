"""The default start of the linear regressor, and the outliers that it lets the fit ignore."""

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from numba import njit
from scipy.optimize import brentq
from sklearn.linear_model import LinearRegression

from swarmlearn import PSOVSLAdalineRegressor, SwarmRegressor
from swarmlearn.core import Data, LeastSquares
from swarmlearn.initializers import TrimmedPSOInit, trimmed_pso
from swarmlearn.initializers.trimmed_pso.criterion import Sample
from swarmlearn.kernels.swarm.s_scale import SScale, reweight
from swarmlearn.models import Adaline
from swarmlearn.optimizers.vsl.misfit import Misfit

NOISE = 0.1


def fit(X, y, sample_weight=None, **options):
    return PSOVSLAdalineRegressor(random_state=0, **options).fit(X, y, sample_weight)


def table(width, draw=0, n_rows=0):
    """Give a generator, correlated inputs, targets and the true coefficients."""
    rng = np.random.default_rng(draw)
    n_rows = n_rows or 40 * width + 200
    X = 0.7 * (rng.normal(size=(n_rows, width)) + rng.normal(size=(n_rows, 1)))
    coef = rng.uniform(1, 2, width) * rng.choice([-1, 1], width)
    return rng, X, X @ coef + 3 + rng.normal(0, NOISE, n_rows), coef


def assert_finds(regressor, coef):
    np.testing.assert_allclose([*regressor.coef_, regressor.intercept_], [*coef, 3], atol=0.06)


def with_a_group(width, draw, share, distance, spread, offset, tilt):
    """The rows at one end of a direction move to a cloud at any place, and on to another plane."""
    rng, X, y, coef = table(width, draw)
    end, place, slopes = (each / np.linalg.norm(each) for each in rng.normal(size=(3, width)))
    bad = np.argsort(X @ end)[: int(share * len(X))]
    cloud = spread * rng.normal(size=X[bad].shape)
    X[bad] = distance * place + cloud
    y[bad] = X[bad] @ coef + 3 + offset + tilt * cloud @ slopes
    return X, y, coef


@seed(0)
@settings(max_examples=60, deadline=None)
@given(
    width=st.integers(2, 25),
    draw=st.integers(0, 999),
    share=st.floats(0.01, 0.3),
    distance=st.floats(0, 20),
    spread=st.floats(0, 3),
    offset=st.floats(10, 1e4) | st.floats(-1e4, -10),
    tilt=st.floats(0, 1),
)
def test_outliers_may_lie_anywhere(width, draw, share, distance, spread, offset, tilt):
    X, y, coef = with_a_group(width, draw, share, distance, spread, offset, tilt)
    assert_finds(fit(X, y), coef)


def test_a_start_from_zeros_lacks_that_property():
    X, y, coef = with_a_group(5, 0, share=0.3, distance=5, spread=1, offset=20, tilt=0)
    assert_finds(fit(X, y), coef)
    assert np.abs(fit(X, y, initializer="zeros").coef_ - coef).max() > 0.5


@pytest.mark.parametrize("width", [2, 5])
@pytest.mark.parametrize(("distance", "offset"), [(4, 1), (10, 1.5)])
def test_the_fit_does_not_tilt_to_pass_through_a_tight_group(width, distance, offset):
    tables = [with_a_group(width, draw, 0.3, distance, 0.2, offset, 0) for draw in range(10)]
    assert sum(np.allclose(fit(X, y).coef_, coef, atol=0.06) for X, y, coef in tables) >= 8


@pytest.mark.parametrize("width", [1, 10])
@pytest.mark.parametrize("value", [999, -5, 3])
def test_a_sensor_may_stick_at_one_end_of_an_input(width, value):
    _, X, y, coef = table(width)
    y[X[:, 0] > np.quantile(X[:, 0], 0.7)] = value
    assert_finds(fit(X, y), coef)
    assert_finds(SwarmRegressor("adaline", random_state=0).fit(X, y), coef)


@pytest.mark.parametrize("size", [50, 1e9, 3e38, 1e300])
@pytest.mark.parametrize("kind", ["one value", "whole rows", "noise"])
def test_inputs_may_be_wild(kind, size):
    rng, X, y, coef = table(3)
    if kind == "one value":
        X[7, 0] = size
    elif kind == "whole rows":
        X[::10] = y[::10] = size
    else:
        X[::4] = size * rng.normal(size=X[::4].shape)
    assert_finds(fit(X, y), coef)


def test_one_input_of_many_may_stick():
    _, X, y, coef = table(50, n_rows=950)
    X[:285, 0] = 5
    assert_finds(fit(X, y), coef)


def test_a_group_with_far_inputs_has_no_pull():
    rng, X, y, coef = table(5)
    X[:120, 0] += 6
    regressor = fit(X, y + rng.normal(0, 0.5, len(y)))
    assert regressor.coef_[0] == pytest.approx(coef[0], abs=0.12)


def test_a_far_group_does_not_outweigh_a_noisy_bulk():
    rng, X, y, coef = table(3, n_rows=2000)
    y += rng.normal(0, 1, len(y))
    X[:600, 0] *= 1000
    np.testing.assert_allclose(fit(X, y).coef_, coef, atol=0.15)


@pytest.mark.parametrize(("bend", "is_curved"), [(0, False), (0.05, True)])
def test_a_curve_is_told_from_a_line_with_outliers(bend, is_curved):
    _, X, y, coef = table(3)
    y += bend * (X @ coef) ** 2 + 50 * (X[:, 0] > 1)
    problem = LeastSquares(Adaline(), Data(X, y[:, None], np.ones(len(y)), "regression", len(y)))
    assert Misfit(problem, np.r_[coef, 3], 0, 5.0).is_curved() == is_curved


def test_a_curve_in_one_input_is_seen_too():
    _, X, y, coef = table(10)
    y += 0.1 * (X[:, 3] ** 2 - 1) + 50 * (np.arange(len(y)) % 10 == 0)
    problem = LeastSquares(Adaline(), Data(X, y[:, None], np.ones(len(y)), "regression", len(y)))
    assert Misfit(problem, np.r_[coef, 3], 0, 5.0).is_curved()


def test_a_large_table_is_sampled_and_its_rare_effects_are_kept():
    _, X, y, coef = table(3, n_rows=40_000)
    y[X[:, 0] > 0.7] = 999
    rare = np.isin(np.arange(len(X)), np.flatnonzero(X[:, 0] < 0)[:3])
    np.testing.assert_allclose(fit(np.c_[X, rare], y + 500 * rare).coef_, [*coef, 500], atol=0.2)


@pytest.mark.parametrize("jitter", [0, 1e-4, 1e-2])
def test_the_active_rows_of_an_idle_plant_may_hold_outliers(jitter):
    rng, X, y, coef = table(3, n_rows=1000)
    X[200:], y[200:] = jitter * X[200:], 3 + rng.normal(0, 1e-3, 800)
    y[X[:, 0] > 0.8] = 10
    assert_finds(fit(X, y), coef)


def test_an_exact_line_is_found_exactly():
    x = np.arange(21.0)[:, None]
    y = 3 - 2 * x[:, 0]
    y[[10, 19, 20]] = 800
    assert fit(x, y).intercept_ == pytest.approx(3, abs=1e-8)


def test_an_outlier_is_found_with_under_two_rows_for_each_coefficient():
    _, X, y, coef = table(18, n_rows=30)
    y[0] = 999
    np.testing.assert_allclose(fit(X, y).coef_, coef, atol=0.3)


def test_few_clean_rows_for_each_coefficient_give_least_squares():
    for draw in range(10):
        _, X, y, _ = table(40, draw, n_rows=60)
        np.testing.assert_allclose(fit(X, y).coef_, LinearRegression().fit(X, y).coef_)


def test_a_curve_is_not_reduced_to_its_straightest_half():
    rng = np.random.default_rng(0)
    X = np.c_[np.tile(np.linspace(0, 1, 14), 20), rng.normal(size=280)]
    y = np.exp(7 * X[:, 0]) * rng.lognormal(0, 0.05, 280)
    np.testing.assert_allclose(fit(X, y).coef_, LinearRegression().fit(X, y).coef_)


def test_weights_are_repeats_in_any_order_for_each_output():
    rng, X, y, coef = table(3)
    Y = np.c_[np.where(X[:, 0] > 0.7, 99, y), np.where(X[:, 1] > 0.7, -99, y)]
    counts = rng.integers(0, 4, len(X))
    rows = rng.permutation(np.repeat(np.arange(len(X)), counts))
    weighted = fit(X, Y, counts)
    np.testing.assert_array_equal(weighted.coef_, fit(X[rows], Y[rows]).coef_)
    np.testing.assert_allclose(weighted.coef_, [coef, coef], atol=0.06)


def test_the_swarm_finds_what_its_seeds_miss(monkeypatch):
    def only_least_squares(sample, n_seeds, rng):
        return sample.fit(sample.shares[None])[0]

    monkeypatch.setattr(trimmed_pso, "seed_fits", only_least_squares)
    found = {0: 0, 30: 0}
    for draw in range(10):
        _, X, y, coef = table(2, draw)
        y[X[:, 0] > np.quantile(X[:, 0], 0.7)] = 999
        for max_iter in found:
            regressor = fit(X, y, initializer=TrimmedPSOInit(max_iter=max_iter))
            found[max_iter] += np.allclose(regressor.coef_, coef, atol=0.06)
    assert found[30] >= found[0] + 5


def test_other_optimizers_give_least_squares():
    _, X, y, _ = table(3)
    y[::5] = 20
    np.testing.assert_allclose(
        fit(X, y, optimizer="pso").coef_, LinearRegression().fit(X, y).coef_, atol=1e-6
    )


@pytest.mark.parametrize("size", [1e-9, 1, 1e40])
def test_the_scale_matches_its_definition(size):
    rng = np.random.default_rng(0)
    columns, point = rng.normal(size=(2, 50)), size * rng.normal(size=2)
    targets, shares = size * rng.standard_cauchy(50), rng.dirichlet(np.ones(50))
    errors = targets - point @ columns

    def closeness(scale):
        return np.maximum(1 - (errors / scale) ** 2, 0)

    expected = size * brentq(lambda s: shares @ (1 - closeness(s * size) ** 3) - 0.4, 1e-3, 1e3)
    scorer = SScale(columns, targets, shares, 0.4, np.empty(50))
    weights, scales = errors[None].copy(), np.ones(1)
    reweight(weights, shares, 0.4, scales)
    assert scales[0] == pytest.approx(expected, rel=1e-5)
    np.testing.assert_allclose(weights[0], shares * closeness(scales[0]) ** 2, atol=1e-12)
    loss = njit(SScale.loss)
    assert loss(scorer, 0, point, 2 * expected) == pytest.approx(expected, rel=1e-5)
    assert loss(scorer, 0, point, 0.99 * expected) == np.inf


@pytest.mark.parametrize("width", [1, 6, 7, 20])
def test_the_weighted_fits_match_their_definition(width):
    rng, X, y, _ = table(width)
    sample = Sample(X, y, np.full(len(y), 1 / len(y)), True, width + 1)
    weights = rng.random((3, len(y))) * (rng.random((3, len(y))) < 0.6)
    for row, coef, root in zip(weights, *sample.fit(weights), strict=True):
        gram = sample.table * row @ sample.table.T
        np.testing.assert_allclose(root, np.linalg.cholesky(gram), atol=1e-5)
        np.testing.assert_allclose(coef, np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]), atol=1e-8)


@pytest.mark.parametrize("draw", range(3))
def test_a_target_that_mostly_rests_at_a_limit_is_not_fitted_by_that_limit(draw):
    rng, X, y, _ = table(3, draw, n_rows=2000)
    y = np.maximum(y - np.quantile(y, 0.6), 0) + rng.normal(0, 0.01, len(y))
    assert fit(X, y).score(X, y) > 0.5


def test_a_target_that_has_no_relation_is_not_fitted_by_its_outliers():
    rng, X, _, _ = table(3)
    y = rng.normal(0, NOISE, len(X))
    y[::3] = rng.normal(0, 50, len(y[::3]))
    np.testing.assert_allclose(fit(X, y).coef_, 0, atol=0.05)
