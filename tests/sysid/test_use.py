"""Simulation, forecasts, diagnostics and exports."""

import control
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import dlsim, dstep, lfilter
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sysid.plants import A, B, levels, reference, run, single

from swarmlearn import PSOMLPRegressor
from swarmlearn.sysid import ARX

U, Y = reference()


@pytest.fixture(scope="module")
def plant():
    return ARX(sample_time=0.5, random_state=0).fit(U, Y)


@pytest.fixture(scope="module", params=["linear", "parallel", "in loop"])
def any_plant(request, plant):
    if request.param == "linear":
        return plant
    options = {"regressor": PSOMLPRegressor(5), "refine": request.param == "parallel"}
    return ARX(1, 1, [10, 8], **options, random_state=0).fit(U, Y)


def test_offsets_and_initial_conditions_are_honoured():
    u = levels(500)
    y = run(A, B, [10, 8], u) + 100
    model = ARX(random_state=0).fit(u[:300], y[:300])
    assert_allclose(model.intercept_, (np.eye(2) - A) @ [100, 100])
    assert_allclose(model.simulate(u[300:], u_past=u[:300], y_past=y[:300]), y[300:])
    assert_allclose(model.simulate(u[300:], u_past=u[:300]), y[300:])
    assert_allclose(model.simulate(np.tile(model.u_offset_, (5, 1))), [model.y_offset_] * 5)


def test_a_past_must_cover_the_lags(plant):
    assert plant.simulate(U, U[:10], Y[:1]).shape == Y.shape
    with pytest.raises(ValueError, match=r"u_past is too short.*back 10"):
        plant.simulate(U, U[:9], Y[:9])


def test_integer_inputs_give_a_float_run(plant):
    step, before = np.ones((30, 2), int), plant.coef_
    assert_array_equal(plant.simulate(step), plant.simulate(step.astype(float)))
    assert plant.simulate(step).dtype == np.float64
    assert_array_equal(plant.coef_, before)


def test_one_step_fit_is_named_apart_from_the_free_run():
    rng = np.random.default_rng(0)
    u = rng.normal(size=2000)
    y = lfilter([1], [1, -0.99], np.roll(u, 1) + rng.normal(size=2000))
    model = ARX(1, 1, 1, random_state=0).fit(u, y)
    comparison = model.compare(u, y)
    assert comparison.one_step_fit > 85
    assert comparison.free_run_fit < 60
    assert model.score(u, y) == pytest.approx(1 - (1 - comparison.free_run_fit[0] / 100) ** 2)
    assert "Free run" in model.summary()
    assert "One step" in model.summary()


def test_a_free_run_never_reads_later_outputs(any_plant):
    spoilt = np.concatenate([Y[:10], -Y[10:]])
    assert_array_equal(any_plant.compare(U, spoilt).simulated, any_plant.compare(U, Y).simulated)


@pytest.mark.parametrize("horizon", [1, 5])
@pytest.mark.parametrize("spoilt_from", [0, 3, 100])
def test_a_forecast_reads_nothing_within_its_horizon(any_plant, horizon, spoilt_from):
    spoilt, end = np.concatenate([Y[:spoilt_from], -Y[spoilt_from:]]), spoilt_from + horizon
    honest, changed = (any_plant.forecast(U, y, horizon=horizon) for y in (Y, spoilt))
    assert_array_equal(changed[:end], honest[:end])
    assert spoilt_from < 10 or (changed[end] != honest[end]).all()


@pytest.mark.parametrize("horizon", [1, 2, 5, 30])
def test_without_a_noise_model_a_forecast_is_a_short_free_run(horizon):
    model = ARX(3, 2, 8, refine=False, random_state=0).fit(U, Y)
    ahead = model.forecast(U[50:], Y[50:], horizon, u_past=U[:50], y_past=Y[:50])
    for k in (50, 51, 300):
        start = max(k - horizon + 1, 50)
        assert_allclose(ahead[k - 50], model.simulate(U[start : k + 1], U[:start], Y[:start])[-1])


def test_an_endless_horizon_is_the_free_run(any_plant):
    assert_allclose(any_plant.forecast(U, Y, horizon=10**9), any_plant.predict(U))
    with pytest.raises(ValueError, match="horizon must be at least 1"):
        any_plant.forecast(U, Y, horizon=0)


@pytest.mark.parametrize("b", [[0, 0, 1, 0.5], [2, 1], [0, 0, 0, 0, 0, 1]])
def test_exports_keep_signs_and_padding(b):
    u, y = single(b, [1, -1.5, 0.7])
    model = ARX(sample_time=0.1, random_state=0).fit(u, y)
    assert model.to_scipy().dt == model.to_control().dt == 0.1
    assert_allclose(dlsim(model.to_scipy(), u)[1][:, 0], y, atol=1e-7)
    assert_allclose(control.forced_response(model.to_control(), inputs=u).outputs, y, atol=1e-7)


def test_exports_reproduce_a_coupled_free_run():
    u = pd.DataFrame(U + 7, columns=["valve.1", "pump"])
    model = ARX([[2, 0], [1, 3]], [[1, 2], [0, 1]], [[10, 0], [4, 8]]).fit(u, Y + 100)
    exported = dlsim(model.to_scipy(), u.to_numpy() - model.u_offset_)[1] + model.y_offset_
    assert_allclose(exported, model.simulate(u))
    assert_allclose(model.to_control().dcgain(), model.static_gains_)
    assert model.to_control().input_labels == ["valve_1", "pump"]


def test_step_responses(plant):
    steps = plant.step_response()
    time, expected = dstep(plant.to_scipy(), n=len(steps.time))
    assert_allclose(steps.time, time)
    assert_allclose(steps.response, np.stack(expected, axis=-1), atol=1e-12)
    assert_allclose(steps.response[-1], plant.static_gains_, atol=0.01)
    assert_allclose(
        plant.step_response(9, [2, 3]).response, steps.response[:9] * [2, 3], atol=1e-12
    )


def test_residual_tests_follow_their_definition(plant):
    tests, errors = plant.residual_tests(U, Y, max_lag=12), (Y - plant.forecast(U, Y))[10:]
    e, u = ((each - each.mean(0)) / each.std(0) for each in (errors, U[10:]))
    assert tests.autocorrelation[3, 1] == pytest.approx(e[3:, 1] @ e[:-3, 1] / 590)
    assert tests.cross_correlation[4, 0, 1] == pytest.approx(e[4:, 0] @ u[:-4, 1] / 590)


def test_residual_tests_pass_a_right_model_and_fail_a_wrong_one(plant):
    right = [plant.residual_tests(*reference(seed=seed)) for seed in range(1, 21)]
    assert np.mean([tests.whiteness_p < 0.05 for tests in right]) < 0.15
    assert np.mean([tests.independence_p < 0.05 for tests in right]) < 0.15
    wrong = ARX(1, 1, [10, 2], regressor=LinearRegression(), refine=False).fit(U, Y)
    assert (wrong.residual_tests_.whiteness_p < 1e-3).all()
    assert (wrong.residual_tests_.independence_p[:, 1] < 1e-3).all()
    assert "correlate with u2" in wrong.summary()


def test_the_summary_uses_the_users_names():
    u, y = pd.DataFrame(U, columns=["fuel", "air"]), pd.DataFrame(Y, columns=["heat", "smoke"])
    model = ARX(random_state=0).fit(u, y)
    for part in "heat(k) =", "fuel(k-10)", "±", "air -> smoke", "Static gain", "Poles (stable)":
        assert part in repr(model.summary())
    assert "No warning signs" in model.summary()
    assert "A free run fits heat to only" in model.summary(u, -y)


def test_the_summary_doubts_a_poor_experiment():
    u = np.repeat([0.0, 1, 0.3], 100)
    y = lfilter([0, 0.01], [1, -0.99], u) + np.random.default_rng(0).normal(0, 0.005, 300)
    summary = ARX(1, 1, 1, random_state=0).fit(np.column_stack([u, 2 * u]), y).summary()
    for doubt in "moves only 2 time(s)", "move together", "slowest time constant":
        assert doubt in summary


def test_the_summary_doubts_a_delay_that_rests_on_nothing():
    summary = ARX(1, [2, 1], [9, 8], random_state=0).fit(U, Y).summary()
    assert "The delay from u1 to y1 may not be 9" in summary
    assert "The delay from u2" not in summary


def test_the_summary_doubts_a_single_sine():
    u = np.sin(0.1 * np.arange(400))
    assert "u holds few frequencies" in ARX(1, 1, 1).fit(u, lfilter([0, 1], [1, -0.8], u)).summary()


def test_grid_search_over_time():
    grid = {"delay": [[10, 8], [9, 8], 3], "regressor__fit_intercept": [True]}
    model = ARX(1, 1, regressor=LinearRegression())
    search = GridSearchCV(model, grid, cv=TimeSeriesSplit(3), error_score="raise").fit(U, Y)
    assert search.best_params_["delay"] == [10, 8]
    assert search.best_score_ > 0.98


@pytest.mark.parametrize(
    ("method", "args"),
    [
        ("simulate", [U]),
        ("score", [U, Y]),
        ("summary", []),
        ("to_scipy", []),
        ("step_response", []),
    ],
)
def test_use_before_fit(method, args):
    with pytest.raises(NotFittedError):
        getattr(ARX(), method)(*args)
