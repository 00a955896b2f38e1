"""partial_fit and predict_update."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.sparse import csr_array
from sklearn.linear_model import LinearRegression

from swarmlearn import PSOVSLAdalineRegressor, SwarmRegressor
from swarmlearn.models import Adaline
from swarmlearn.optimizers import VSL

TRUTH, OTHER, NOISE = np.array([1.0, -2.0, 0.5]), np.array([0.0, -1.0, 1.5]), 0.1


def stream(n_rows=600, seed=0, blend=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3)) + rng.normal(size=(n_rows, 1))
    coefs = TRUTH + np.multiply.outer(blend, OTHER - TRUTH)
    return X, (X * coefs).sum(axis=1) + 3 + rng.normal(0, NOISE, n_rows)


def regressor(fitted=False, **options):
    new = PSOVSLAdalineRegressor(random_state=0, **options)
    return new.fit(*stream(2000, seed=99)) if fitted else new


def excess(predictions, y):
    """Give the mean squared error over the noise's."""
    return np.mean((predictions - y) ** 2) / NOISE**2


def outliers(n_rows, share):
    rng = np.random.default_rng(1)
    return (rng.random(n_rows) < share) * rng.normal(0, 5, n_rows)


@given(
    st.lists(st.integers(1, 119), unique=True),
    st.booleans(),
    st.sampled_from(["auto", 0.2]),
    st.booleans(),
)
def test_chunking_makes_no_difference(cuts, fitted, gain, spike):
    X, y = stream(120, blend=np.arange(120) > 70)
    Y, weights = np.column_stack([y + outliers(120, 0.1), -y]), np.arange(1, 121) % 3
    Y[1, 0] += 1e9 * spike
    whole, pieces = (regressor(optimizer=VSL(gain=gain)) for _ in range(2))
    if fitted:
        whole.fit(X[:30], Y[:30]), pieces.fit(X[:30], Y[:30])
    chunks = zip(*(np.split(each, sorted(cuts)) for each in (X, Y, weights)), strict=True)
    predictions = np.concatenate([pieces.predict_update(*chunk) for chunk in chunks])
    np.testing.assert_array_equal(predictions, whole.predict_update(X, Y, weights))
    np.testing.assert_array_equal(pieces.coef_, whole.coef_)


@given(st.lists(st.integers(-100, 100), min_size=4, max_size=4))
def test_units_make_no_difference(exponents):
    X, y = stream(200, blend=np.arange(200) > 100)
    *factors, factor = 2.0 ** np.array(exponents)
    rescaled = regressor().predict_update(X * factors, y * factor) / factor
    np.testing.assert_allclose(rescaled, regressor().predict_update(X, y), atol=1e-9)


@pytest.mark.parametrize("metric", [None, lambda y, predicted: -np.abs(y + 1 - predicted).mean()])
def test_each_prediction_comes_before_its_row_is_learned(metric):
    learner = regressor(fitted=True, metric=metric)
    for x, y in zip(*stream(40, blend=1.0), strict=True):
        expected = learner.predict(x[None])
        np.testing.assert_allclose(learner.predict_update(x[None], [y]), expected)


@pytest.mark.parametrize("options", [{}, {"scale": False}, {"fit_intercept": False}])
def test_from_nothing_it_comes_close_to_least_squares(options):
    intercept, gaps = options.get("fit_intercept", True), []
    for seed in range(15):
        X, y = stream(100, seed)
        y -= 0 if intercept else 3
        expected = LinearRegression(fit_intercept=intercept).fit(X, y).coef_
        gaps.append(np.abs(regressor(**options).partial_fit(X, y).coef_ - expected).max())
    assert np.median(gaps) < 0.005  # Half the standard error of a coefficient.


def test_one_row_is_enough_to_predict():
    assert regressor().partial_fit([[1, 2]], [5]).predict([[1, 2]]) == pytest.approx(5)


def test_a_steady_stream_costs_almost_nothing():
    X, y = stream(4000)
    frozen = excess(regressor(fitted=True).predict(X), y)
    for observed in y, y + outliers(4000, 0.05):
        assert excess(regressor(fitted=True).predict_update(X, observed), y) < 1.02 * frozen


@pytest.mark.parametrize("share", [0, 0.05, 0.2])
def test_it_follows_a_drift_through_outliers(share):
    X, y = stream(2000, blend=np.linspace(0, 1, 2000))
    assert excess(regressor(fitted=True).predict_update(X, y + outliers(2000, share)), y) < 1.4


@pytest.mark.parametrize("noise", [0, 1])
def test_it_recovers_from_a_switch_in_a_few_rows(noise):
    X, y = stream(400, blend=np.arange(400) >= 200)
    y = y if noise else np.r_[X[:200] @ TRUTH, X[200:] @ OTHER]
    assert excess(regressor().predict_update(X, y)[212:], y[212:]) < 1.5


@pytest.mark.parametrize("size", [1e3, 1e12, 1e300])
@pytest.mark.parametrize("row", [0, 2, 300])
@pytest.mark.parametrize("column", [0, 3])
def test_one_huge_value_is_ridden_out(size, row, column):
    X, y = stream()
    table = np.column_stack([X, y])
    table[row, column] = size
    predictions = regressor().predict_update(table[:, :3], table[:, 3])
    assert excess(predictions[301:], y[301:]) < 1.3


@pytest.mark.parametrize("factor", [0, 1e-9, 1e3])
def test_the_first_rows_need_not_show_later_scales(factor):
    X, y = stream()
    y[:50] += (factor - 1) * X[:50] @ TRUTH
    X[:50] *= factor
    assert excess(regressor().predict_update(X, y)[100:], y[100:]) < 1.5


@pytest.mark.parametrize("fitted", [False, True])
def test_it_recovers_from_a_long_silence(fitted):
    learner = regressor(fitted)
    assert np.isfinite(learner.predict_update(np.zeros((10_000, 3)), np.zeros(10_000))).all()
    X, y = stream()
    assert excess(learner.predict_update(X, y)[100:], y[100:]) < 1.5


def test_awkward_columns_cost_nothing():
    X, y = stream()
    X = np.column_stack([X * [1e9, 1e-9, 1] + [0, 0, 1.7e9], np.full(len(X), 0.3), X[:, 0]])
    assert excess(regressor().predict_update(X, y)[50:], y[50:]) < 1.2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (np.where(X > 2, np.nan, X), y), "X contains NaN"),
        (lambda X, y: (X, np.r_[y[:-1], np.inf]), "y contains infinity"),
        (lambda X, y: (X, y, np.r_[y[:-1] ** 2, np.nan]), "sample_weight contains NaN"),
        (lambda X, y: (X, y[:, None], -(y**2)), "negative"),
        (lambda X, y: (X, y[1:]), "inconsistent numbers"),
        (lambda X, y: (X[:, :2], y), "2 features"),
        (lambda X, y: (X, np.column_stack([y, y])), "2 columns"),
    ],
)
@pytest.mark.parametrize("streaming", [False, True])
def test_a_refused_update_changes_nothing(change, message, streaming):
    X, y = stream(50)
    learner = regressor(fitted=True)
    if streaming:
        learner.partial_fit(X, y)
    before = pickle.dumps(learner)
    with pytest.raises(ValueError, match=message):
        learner.partial_fit(*change(X, y))
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (regressor(optimizer=VSL(max_norm=2)), "Call fit first"),
        (regressor(metric="r2"), "Call fit first"),
        (regressor(optimizer="vls"), "no optimizer"),
        (SwarmRegressor(Adaline(alpha=1)), "alpha=0"),
    ],
)
def test_a_stream_that_cannot_start_leaves_no_fit(learner, message):
    with pytest.raises(ValueError, match=message):
        learner.partial_fit(*stream(5))
    assert not hasattr(learner, "n_features_in_")


def test_containers_make_no_difference():
    X, y = stream(60)
    frozen = X.copy()
    frozen.flags.writeable = False
    expected = regressor().predict_update(X, y)
    for each in (
        X.tolist(),
        np.asfortranarray(X),
        frozen,
        csr_array(X),
        pd.DataFrame(X, columns=list("abc")),
    ):
        learner = regressor().partial_fit(each[:20], y[:20].tolist())
        np.testing.assert_array_equal(learner.predict_update(each[20:], y[20:]), expected[20:])


def test_weights_are_relative_and_zero_skips_a_row():
    X, y = stream(100)
    kept = np.arange(100) % 4 > 0
    weighted = regressor().partial_fit(X, np.where(kept, y, 1e6), 8.0 * kept)
    np.testing.assert_array_equal(weighted.coef_, regressor().partial_fit(X[kept], y[kept]).coef_)


@pytest.mark.parametrize("n_first", [5, 100])
@pytest.mark.parametrize("kind", ["pickle", "joblib", "skops"])
def test_a_stored_stream_goes_on_exactly(kind, n_first, tmp_path):
    X, y = stream(200, blend=np.arange(200) > 95)
    learner = regressor(fitted=n_first > 5).partial_fit(X[:n_first], y[:n_first])
    if kind == "joblib":
        stored = joblib.load(*joblib.dump(learner, tmp_path / "model"), mmap_mode="r")
    elif kind == "skops":
        data = skops.io.dumps(learner)
        stored = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    else:
        stored = pickle.loads(pickle.dumps(learner))
    np.testing.assert_array_equal(stored.predict_update(X, y), learner.predict_update(X, y))


def test_options_may_change_in_mid_stream():
    X, y = stream(100, blend=1.0)
    learner = regressor(fitted=True).partial_fit(X, y)
    before = learner.set_params(optimizer__gain=0).coef_
    np.testing.assert_allclose(learner.partial_fit(*stream()).coef_, before)
    learner.set_params(optimizer=VSL(max_norm=0.1, keep_trajectory=True)).partial_fit(X, y)
    assert learner.trajectory_.error_surface.shape == (100, 1)
    assert learner.trajectory_.norm[-1] <= 0.1 + 1e-12


@pytest.mark.parametrize("warm_start", [False, True])
def test_fit_ends_a_stream(warm_start):
    learner = regressor(fitted=True, warm_start=warm_start).partial_fit(*stream(blend=1.0))
    learner.fit(*stream()).partial_fit(*stream(1, seed=1))
    np.testing.assert_allclose(learner.coef_, TRUTH, atol=0.02)


def test_a_stream_goes_on_from_another_optimizers_fit():
    learner = regressor(fitted=True, optimizer="lbfgs").set_params(optimizer="vsl")
    np.testing.assert_allclose(learner.partial_fit(*stream(blend=1.0)).coef_, OTHER, atol=0.02)


@pytest.mark.parametrize("rows", [[2, 7], [0, 1, 9]])
def test_a_stream_recovers_from_several_outliers_in_its_first_inputs(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = X @ [1, -2] + rng.normal(0, 0.1, len(X))
    X[rows, 0] = -9999
    np.testing.assert_allclose(PSOVSLAdalineRegressor().partial_fit(X, y).coef_, [1, -2], atol=0.1)


def test_a_warm_fit_does_not_keep_the_scaling_of_a_streams_first_row():
    X, y = stream()
    learner = regressor(warm_start=True).partial_fit(1e-9 * X[:5], y[:5])
    np.testing.assert_array_equal(learner.fit(X, y).weights_, regressor().fit(X, y).weights_)


@pytest.mark.parametrize("size", [1e3, 1e12])
@pytest.mark.parametrize("n_rows", [2, 200, 2000])
@pytest.mark.parametrize("columns", [[0], [2], [0, 1, 2], [3], [0, 1, 2, 3]], ids=str)
@pytest.mark.parametrize("stuck", [True, False])
@pytest.mark.parametrize("fitted", [True, False])
def test_it_recovers_from_any_burst(fitted, stuck, columns, n_rows, size):
    burst = np.column_stack(stream(n_rows, seed=1))
    noise = np.random.default_rng(0).normal(size=burst.shape)
    burst[:, columns] = size * (1 if stuck else noise[:, columns])
    X, y = stream()
    learner = regressor(fitted).partial_fit(burst[:, :3], burst[:, 3]).partial_fit(X[:300], y[:300])
    assert excess(learner.predict(X[300:]), y[300:]) < 2


@pytest.mark.parametrize(("jitter", "share"), [(0, 0), (1e-6, 0), (1e-2, 0), (1e-6, 0.05)])
@pytest.mark.parametrize("idle", [[0, 1, 2], [0]], ids=str)
def test_it_keeps_its_model_while_inputs_idle(idle, jitter, share):
    X, y = stream(50_000)
    noise = y - X @ TRUTH
    X[:, idle] = 1 + jitter * X[:, idle]
    learner = regressor(fitted=True).partial_fit(X, X @ TRUTH + noise + outliers(len(X), share))
    np.testing.assert_allclose(learner.coef_, TRUTH, atol=0.1)


def test_sensor_noise_at_rest_does_not_wear_away_the_weights_of_lags():
    rng = np.random.default_rng(0)
    u = np.r_[rng.normal(size=200).repeat(5), np.ones(10_000)]
    y = lfilter([0, 0.3], [1, -0.85], u) + rng.normal(0, 0.1, len(u))
    X, y = np.c_[y[:-1], u[:-1]], y[1:]
    learner = regressor().fit(X[:900], y[:900])
    before = learner.coef_
    np.testing.assert_allclose(learner.partial_fit(X[900:], y[900:]).coef_, before, atol=0.05)


def test_it_follows_a_plant_whose_signals_have_shrunk_for_good():
    X, y = stream(400, blend=1.0)
    learner = regressor(fitted=True).partial_fit(1e-3 * X, 1e-3 * (y - 3) + 3)
    np.testing.assert_allclose(learner.coef_, OTHER, atol=0.05)


@pytest.mark.parametrize("start", [1e3, 1.7e9])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_rounding_does_not_mislead_a_stream(first, start):
    X, y = stream(3000)
    X = np.c_[X, np.diff(start + 0.1 * np.arange(3001)), (1.8 * X[:, 2] + 32).astype(np.float32)]
    learner = getattr(regressor(), first)(X[:300], y[:300]).partial_fit(X[300:], y[300:])
    assert learner.coef_[3] == 0
    assert np.abs(learner.coef_).max() < 10


def test_it_follows_a_smooth_nonlinear_plant_more_closely_than_a_fixed_fit_of_each_block():
    t = np.arange(3000)
    signal = np.sin(2e-5 * t**2) + 0.3 * np.sin(0.031 * t) ** 3
    X, y = np.c_[signal[1:-1], signal[:-2]], signal[2:]
    errors = (regressor().predict_update(X, y) - y)[999:-99].reshape(-1, 100)
    blocks = zip(X[999:-99].reshape(-1, 100, 2), y[999:-99].reshape(-1, 100), strict=True)
    fixed = [LinearRegression().fit(*block).predict(block[0]) - block[1] for block in blocks]
    assert np.mean(errors**2) < 0.03 * np.mean(np.square(fixed))


@pytest.mark.parametrize("intercept", [True, False])
def test_a_stream_stores_no_value_of_its_first_or_last_row(intercept):
    X, y = stream(300)
    stored = pickle.dumps(regressor(fit_intercept=intercept).partial_fit(X, y))
    values = np.column_stack([X, y])[[0, -1]].ravel()
    assert not [value for value in np.r_[values, -values] if value.tobytes() in stored]


@pytest.mark.parametrize("signal", [0, 1])
@pytest.mark.parametrize("n_rows", [2, 50, 500])
def test_it_recovers_from_a_burst_that_returns_in_its_lags(signal, n_rows):
    rng = np.random.default_rng(0)
    u = rng.normal(size=400).repeat(5)
    y = lfilter([1], [1, -1.2, 0.4], np.r_[0, u[:-1]] + rng.normal(0, NOISE, len(u)))
    (u, y)[signal][900 : 900 + n_rows] = 1e6
    X, y = np.c_[y[1:-1], y[:-2], u[1:-1], u[:-2]], y[2:]
    predictions = regressor().fit(X[:500], y[:500]).predict_update(X[500:], y[500:])
    assert excess(predictions[700 + n_rows :], y[1200 + n_rows :]) < 1.5


def test_the_norm_limit_holds_after_a_burst():
    X, y = stream()
    learner = regressor(optimizer=VSL(max_norm=2.0), scale=False).partial_fit(X, y)
    learner.partial_fit(1e6 * X[:50], y[:50])
    for row in range(300):
        assert np.linalg.norm(learner.partial_fit(X[[row]], y[[row]]).coef_) < 2 + 1e-9


@pytest.mark.parametrize("n_calls", [1, 3])
def test_a_stream_starts_from_a_frame_with_a_text_column(n_calls):
    X, y = stream()
    codes = np.arange(len(y)) % 3
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=np.array(list("xyz"))[codes])
    y = y + 2 * codes
    learner = SwarmRegressor("adaline", random_state=0)
    for rows in np.array_split(np.arange(500), n_calls):
        learner.partial_fit(frame.iloc[rows], y[rows])
    assert excess(learner.predict(frame[500:]), y[500:]) < 1.5


def collinear(departures, seed):
    """Give rows whose third input departs from the others' difference only as told.

    What a departure does to the target changes at row 600, which no other row shows.
    """
    X, y = stream(len(departures), seed)
    third = X[:, 0] - X[:, 1] + departures
    y += TRUTH[2] * (third - X[:, 2]) + 5 * departures * (np.arange(len(y)) >= 600)
    return np.column_stack([X[:, :2], third]), y


@pytest.mark.parametrize("seed", range(3))
def test_it_learns_from_recurring_pulses_that_the_plant_answers(seed):
    pulses = np.zeros(2000)
    pulses[50::100] = np.random.default_rng(seed).choice([-20, 20], 20)
    X, y = collinear(pulses, seed)
    assert excess(regressor().predict_update(X, y)[850::100], y[850::100]) < 30


@pytest.mark.parametrize("seed", range(3))
def test_it_soon_corrects_an_extrapolation_from_collinear_columns(seed):
    departures = np.zeros(700)
    departures[50:600:50], departures[600:] = 30, 30 * np.linspace(1, 2, 100)
    X, y = collinear(departures, seed)
    y[590:] += 1  # The change detector is still busy with this jump when the columns part.
    assert excess(regressor().predict_update(X, y)[605:630], y[605:630]) < 30


@pytest.mark.parametrize("size", [10, 100])
def test_it_ignores_recurring_spikes_that_the_plant_does_not_answer(size):
    X, y = stream(2000)
    is_clean = np.arange(2000) % 100 != 50
    X[~is_clean, 0] = size
    predictions = regressor(fitted=True).predict_update(X, y)
    assert excess(predictions[is_clean], y[is_clean]) < 1.1


def lags(signals, n_lags):
    return np.hstack([signals[n_lags - lag : -lag] for lag in range(1, n_lags + 1)])


def rls_error(X, y, forgetting):
    """Give the MSE, from row 200 on, of least squares with a fading memory of the earlier rows."""
    table, root, errors = np.c_[X, np.ones(len(X)), y], np.zeros((0, X.shape[1] + 2)), []
    for number, row in enumerate(table):
        if number >= 200:
            errors.append(row[-1] - row[:-1] @ np.linalg.lstsq(root[:, :-1], root[:, -1])[0])
        root = np.linalg.qr(np.vstack([forgetting**0.5 * root, row]), "r")
    return np.mean(np.square(errors))


def error_after_a_fit(X, y):
    return np.mean(
        (regressor().fit(X[:200], y[:200]).predict_update(X[200:], y[200:]) - y[200:]) ** 2
    )


@pytest.mark.parametrize("n_lags", [2, 4])
def test_it_matches_tuned_rls_on_a_sweep_of_a_nonlinear_plant(n_lags):
    u = np.sin(2e-4 * np.arange(1200) ** 2)
    y = lfilter([0, 0.1], [1, -1.7, 0.9], np.tanh(u)) + np.random.default_rng(0).normal(
        0, 1e-6, 1200
    )
    X, y = lags(np.c_[u, y], n_lags), y[n_lags:]
    assert error_after_a_fit(X, y) < min(rls_error(X, y, each) for each in (0.8, 0.95, 1))


def test_it_matches_tuned_rls_on_a_drive_with_friction_and_pulses():
    t = np.arange(1500)
    force = np.sin(t / 150) + 5 * (t % 100 == 60)
    speed = lfilter([0, 0.05], [1, -0.95], force - 0.2 * np.tanh(5 * np.sin(t / 150)))
    y = speed.cumsum() + np.random.default_rng(0).normal(0, 1e-5, len(t))
    X, y = lags(np.c_[force, y], 3), y[3:]
    assert error_after_a_fit(X, y) < 2 * min(rls_error(X, y, each) for each in (0.95, 0.99, 1))


def with_glitches(column, size, n_rows):
    """Give the errors' excess on the good rows after each of ten glitches."""
    X, y = stream(2000)
    is_bad = np.arange(2000) % 200 < n_rows
    table = np.column_stack([X, y])
    table[is_bad, column] += size
    errors = regressor(fitted=True).predict_update(table[:, :3], table[:, 3]) - y
    return np.mean(errors[~is_bad].reshape(10, -1) ** 2, axis=1) / NOISE**2


@pytest.mark.parametrize(
    ("column", "size", "n_rows"),
    [(3, 20, 2), (3, 20, 8), (3, 999, 25), (3, 1e9, 5), (0, 20, 2), (0, 1e3, 3)],
)
def test_a_wild_glitch_spoils_no_other_prediction(column, size, n_rows):
    assert with_glitches(column, size, n_rows).max() < 1.5


@pytest.mark.parametrize("n_rows", [5, 12])
def test_a_glitch_that_has_passed_for_a_change_does_not_do_so_again(n_rows):
    assert with_glitches(3, 3, n_rows)[1:].max() < 1.5


def test_a_wild_change_that_lasts_is_followed():
    X, y = stream(100)
    assert excess(regressor(fitted=True).predict_update(X, y + 999)[45:], y[45:] + 999) < 1.5


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
@pytest.mark.parametrize("jitter", [1e-4, 1e-5])
def test_a_step_after_a_smooth_input_does_not_meet_arbitrary_weights(first, jitter):
    rng, t = np.random.default_rng(0), np.arange(1500)
    u = np.sin(0.05 * t) + np.sin(0.021 * t) + jitter * rng.normal(size=1500) + (t >= 1200)
    X = lags(u[:, None], 6)
    y = X @ [0.1, 0.5, 0.3, 0.2, 0, 0] + rng.normal(0, NOISE, len(X))
    learner = getattr(regressor(), first)(X[:200], y[:200])
    assert excess(learner.predict_update(X[200:], y[200:]), y[200:]) < 1.5


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
@pytest.mark.parametrize("size", [1e-3, 1e-5])
def test_a_faint_difference_between_columns_is_learned_and_followed(first, size):
    X, y = stream(1500)
    difference = np.random.default_rng(1).normal(size=1500)
    X, y = (
        np.c_[X, X[:, 0] + size * difference],
        y + difference * np.where(np.arange(1500) < 600, 1, -1),
    )
    learner = getattr(regressor(), first)(X[:200], y[:200])
    assert excess(learner.predict_update(X[200:], y[200:])[600:], y[800:]) < 1.5


@pytest.mark.parametrize("size", [1e15, 1e300])
@pytest.mark.parametrize("n_rows", [5, 60])
@pytest.mark.parametrize("column", [0, 3])
def test_wild_first_values_do_not_set_the_units_for_good(column, n_rows, size):
    X, y = stream()
    table = np.column_stack([X, y])
    table[:n_rows, column] = size
    predictions = regressor().predict_update(table[:, :3], table[:, 3])
    assert excess(predictions[300:], y[300:]) < 1.3
    learner = regressor()
    pieces = [learner.predict_update(each[:, :3], each[:, 3]) for each in np.split(table, 120)]
    np.testing.assert_array_equal(np.concatenate(pieces), predictions)


def test_a_young_stream_keeps_its_model_when_its_signals_die_away():
    X, _ = stream(1000)
    X[60:] *= 0.7 ** np.arange(940)[:, None]
    np.testing.assert_allclose(regressor().partial_fit(X, X @ TRUTH).coef_, TRUTH, atol=0.01)


def coloured(n_rows):
    """Give rows whose errors are correlated, so that a short memory predicts them best."""
    X, y = stream(n_rows)
    return X, lfilter([0.4], [1, -0.9], y - X @ TRUTH - 3)


@pytest.mark.parametrize("jitter", [1e-6, 1e-4])
def test_a_short_memory_keeps_the_weight_of_an_idle_input(jitter):
    X, noise = coloured(10_000)
    X[500:, 0] = 1 + jitter * X[500:, 0]
    y = X @ TRUTH + noise
    learner = regressor().fit(X[:500], y[:500]).partial_fit(X[500:], y[500:])
    np.testing.assert_allclose(learner.coef_, TRUTH, atol=0.15)


def test_a_short_memory_is_used_through_outliers_and_heeds_the_norm_limit():
    X, noise = coloured(3000)
    y = X @ TRUTH + 3 + noise
    errors = regressor(fitted=True).predict_update(X, y + outliers(3000, 0.02)) - y
    assert np.mean(errors**2) < 0.8 * noise.var()
    learner = regressor(optimizer=VSL(max_norm=2.2), scale=False).partial_fit(X, y)
    assert np.linalg.norm(learner.coef_) < 2.2 + 1e-9
