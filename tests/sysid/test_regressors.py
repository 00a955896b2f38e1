"""Other regressors: telling linear ones from nonlinear ones, and nonlinear models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from sysid.plants import A, levels, reference, relative_error, single

from swarmlearn import PSOMLPRegressor
from swarmlearn.optimizers import PSO
from swarmlearn.sysid import ARX


def quadratic():
    return make_pipeline(PolynomialFeatures(), Ridge(1e-3))


@pytest.mark.parametrize(
    ("regressor", "is_linear"),
    [
        (SVR(kernel="linear"), True),
        (PSOMLPRegressor(()), True),
        (PSOMLPRegressor(3, "identity"), True),
        (PLSRegression(6), True),  # The trial's table has too few columns for it.
        (SVR(), False),
        (quadratic(), False),
        (make_pipeline(StandardScaler(), PSOMLPRegressor(3)), False),
        (KNeighborsRegressor(150), False),  # The trial's table has too few rows for it.
        (DecisionTreeRegressor(min_samples_leaf=60), False),  # It is constant on that table.
    ],
    ids=str,
)
def test_any_regressor_is_found_linear_or_not(regressor, is_linear):
    u, y = single([0, 1], [1, -0.5], sensor_noise=0.1)
    plant = ARX(3, 3, 1, regressor=regressor, refine=False, random_state=0).fit(u, y)
    assert plant.is_linear_ == is_linear
    assert plant.score(u, y) > 0.95


@pytest.mark.parametrize("regressor", [PSOMLPRegressor(3, alpha=1), quadratic()], ids=str)
def test_a_nonlinear_fit_searches_once_and_trains_once(regressor, monkeypatch):
    searches, sizes = [], []

    class CountedPSO(PSO):
        def begin(self, run, points, losses):
            searches.append(run)
            super().begin(run, points, losses)

    def counted_fit(self, X, y):
        sizes.append(len(X))
        return fit(self, X, y)

    fit = type(regressor).fit

    monkeypatch.setattr(type(regressor), "fit", counted_fit)
    u, y = single([0, 1], [1, -0.5], sensor_noise=0.1)
    ARX(regressor=regressor, refine=False, optimizer=CountedPSO(), random_state=0).fit(u, y)
    assert len(searches) == 1
    assert sizes == ([399] if isinstance(regressor, PSOMLPRegressor) else [100, 399])


def test_the_trial_draws_none_of_the_fits_random_numbers():
    starts = []

    class WatchedPSO(PSO):
        def begin(self, run, points, losses):
            starts.append(points.copy())
            super().begin(run, points, losses)

    for regressor in LinearRegression(), make_pipeline(Ridge()):
        ARX(regressor=regressor, optimizer=WatchedPSO(), random_state=0).fit(*single([0, 1], [1]))
    assert_array_equal(*starts)


@pytest.mark.parametrize("refine", [True, False])
def test_a_nonlinear_model_stays_near_the_measured_range(refine):
    u, y = single([0, 1], [1, -0.5], sensor_noise=0.1)
    plant = ARX(1, 1, 1, regressor=quadratic(), refine=refine).fit(u, y)
    run = plant.simulate(20 * u)
    assert_allclose([run.min(), run.max()], [y.min(), y.max()] + np.ptp(y) * np.r_[-0.1, 0.1])


def test_a_parallel_correction_is_not_added_to_the_start_twice():
    u = levels(600, 1, hold=30)[:, 0]
    y = np.exp(lfilter([0, 0.02], [1, -0.9], u))
    plant = ARX(1, 1, 1, regressor=quadratic(), refine=True).fit(u, y)
    start = y.argmax()
    assert plant.simulate(u[start:], u[:start], y[:start])[0] == pytest.approx(y[start], abs=0.1)


def test_a_linear_pipeline_gives_a_linear_model():
    regressor = make_pipeline(StandardScaler(), Ridge())
    plant = ARX(1, 1, [10, 8], regressor=regressor).fit(*reference())
    assert plant.is_linear_
    assert_allclose(plant.coef_[:, :2, 1], A, atol=0.02)


@pytest.mark.parametrize("refine", ["auto", True, False])
def test_a_network_learns_an_even_effect(refine):
    u = levels(1200, 1, hold=2)[:, 0]
    y = lfilter([0, 0, 0, 0, 1], [1, -0.6], u**2) + np.random.default_rng(0).normal(0, 0.05, 1200)
    plant = ARX(regressor=PSOMLPRegressor(), refine=refine, random_state=0).fit(u[:800], y[:800])
    assert not plant.is_linear_
    assert plant.delays_.tolist() == [[4]]
    free_run = relative_error(plant.simulate(u[800:], u[:800], y[:800]), y[800:])
    assert free_run < (0.5 if refine is True else 0.1)  # Only feedback can carry this effect on.
    # The noise alone is 0.01. One step ahead it counts twice, so a free run can be better.
    one_step = relative_error(plant.forecast(u, y, 1)[800:], y[800:])
    assert one_step < (min(1.2 * free_run, 0.33) if refine is True else 0.02)
    assert "Nonlinear ARX" in plant.summary()
    with pytest.raises(ValueError, match="needs a linear model"):
        plant.to_scipy()


def test_a_network_learns_a_sensors_curve():
    u = levels(1200, 1)[:, 0]
    y = np.tanh(lfilter([0, 0.3], [1, -0.8], u))
    linear, plant = (
        ARX(1, 1, 1, regressor=regressor, random_state=0).fit(u[:800], y[:800])
        for regressor in (None, PSOMLPRegressor())
    )
    assert 1 - plant.score(u[800:], y[800:]) < (1 - linear.score(u[800:], y[800:])) / 4


@pytest.mark.parametrize(("pole", "size"), [(0.8, 20), (0.8, -9999), (0, 20)])
def test_a_nonlinear_model_survives_spikes(pole, size):
    u = levels(1000, 1)[:, 0]
    clean = lfilter([0, 0, 1 - pole], [1, -pole], np.tanh(u))
    y, spikes = clean + np.random.default_rng(0).normal(0, 0.02, len(u)), np.arange(53, 1000, 71)
    y[spikes] += size
    plant = ARX(regressor=PSOMLPRegressor(), random_state=0).fit(u, y)
    assert plant.outliers_[:, 0].tolist() == spikes.tolist()
    assert relative_error(plant.simulate(u)[20:], clean[20:]) < 0.08


@pytest.mark.parametrize("power", [2, 3])
def test_the_peaks_of_a_nonlinearity_are_not_spikes(power):
    u = np.random.default_rng(0).normal(size=600)
    y = lfilter([0, 1], [1, -0.3], u**power)
    assert not len(ARX(regressor=PSOMLPRegressor(), random_state=0).fit(u, y).outliers_)


def test_spare_lags_that_the_user_gave_are_no_sign_of_a_misfit():
    u = levels(600, 1)[:, 0]
    for seed in range(3):
        drift = lfilter([0.03], [1, -0.98], np.random.default_rng(seed).normal(size=600))
        plant = ARX(2, 8, 1, random_state=0).fit(u, lfilter([0, 0.1], [1, -0.9], u) + drift)
        assert "Box-Jenkins" in plant.summary()


def test_a_networks_penalty_is_chosen_by_free_runs():
    u = levels(1200, 1)[:, 0]
    clean = lfilter([0, 0.1], [1, -0.9], u)
    drift = lfilter([0.03], [1, -0.98], np.random.default_rng(0).normal(size=1200))
    plant = ARX(2, 8, 1, regressor=PSOMLPRegressor(), refine=True, random_state=0)
    plant.fit(u[:600], (clean + drift)[:600])
    linear = ARX(2, 8, 1, refine=True, random_state=0).fit(u[:600], (clean + drift)[:600])
    network_error, linear_error = (
        relative_error(each.simulate(u[600:], u[:600], clean[:600]), clean[600:])
        for each in (plant, linear)
    )
    assert network_error < 1.5 * linear_error  # Only the drift is left for it to memorise.
