"""The Adaline and the batch form."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_friedman1
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

from swarmlearn import (
    PSOMLPClassifier,
    PSOMLPRegressor,
    PSOVSLAdalineRegressor,
    SwarmClassifier,
    SwarmRegressor,
)
from swarmlearn.backends import CPU
from swarmlearn.core import Data, FusedPSO, LeastSquares, ModelProblem, Run, State, Stopping
from swarmlearn.initializers import PSOInit, RandomRange
from swarmlearn.initializers.pso import Sphere
from swarmlearn.models import Adaline
from swarmlearn.optimizers import PSO, VSL
from swarmlearn.optimizers.vsl.irls import IRLSStep

TRUTH = np.array([1.0, -2.0, 0.5])


def fit(X, y, sample_weight=None, **options):
    return PSOVSLAdalineRegressor(random_state=0, **options).fit(X, y, sample_weight)


def table(n_rows=300, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3)) + rng.normal(size=(n_rows, 1))
    return X, X @ TRUTH + 3 + noise * rng.normal(size=n_rows)


def assert_least_squares(regressor, X, y, atol=1e-7, **options):
    expected = LinearRegression(**options).fit(X, y).predict(X)
    np.testing.assert_allclose(regressor.predict(X), expected, atol=atol)


@parametrize_with_checks([PSOVSLAdalineRegressor(), SwarmRegressor("adaline")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
def test_clean_data_gives_least_squares_in_the_users_units(scale, intercept):
    X, y = table()
    X, Y = X * [1e3, 1, 1e-2] + [5, 50, 0], np.column_stack([y, 1e4 * y[::-1]])
    ours = fit(X, Y, scale=scale, fit_intercept=intercept)
    theirs = LinearRegression(fit_intercept=intercept).fit(X, Y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-6)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-6)


@pytest.mark.parametrize(("n_rows", "n_features"), [(1, 3), (2, 1), (5, 30), (400, 50)])
def test_any_shape_gives_least_squares(n_rows, n_features):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, n_features)).cumsum(axis=1), rng.normal(size=n_rows)
    assert_least_squares(fit(X, y), X, y)


def test_awkward_columns_cost_nothing():
    X, y = table()
    awkward = np.column_stack([X * [1e9, 1e-9, 1] + [0, 0, 1.7e9], np.full(len(X), 0.3), X[:, 0]])
    np.testing.assert_allclose(fit(awkward, y).predict(awkward), fit(X, y).predict(X), atol=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
def test_inputs_that_are_all_zero_give_no_weights(intercept):
    regressor = fit(np.zeros((9, 2)), np.arange(9.0), fit_intercept=intercept)
    np.testing.assert_allclose([*regressor.coef_, regressor.intercept_], [0, 0, 4 * intercept])


@pytest.mark.parametrize(
    "spoil",
    [lambda y: y + 5 * np.sin(1e3 * y), lambda y: y + 3, lambda y: 0 * y, lambda y: 0 * y + 1e300],
    ids=["scattered", "shifted", "dropped", "sentinel"],
)
def test_a_fifth_of_the_targets_may_be_outliers(spoil):
    X, y = table()
    y[::5] = spoil(y[::5])
    regressor = fit(X, y)
    np.testing.assert_allclose([*regressor.coef_, regressor.intercept_], [*TRUTH, 3], atol=0.03)


def test_one_outlier_is_found_among_more_rows_than_are_measured():
    X, y = table(60_000)
    y[7] = 1e9
    np.testing.assert_allclose(fit(X, y).coef_, TRUTH, atol=0.003)


@pytest.mark.parametrize("seed", range(10))
def test_exact_data_converges(seed):
    regressor = fit(*table(100, seed, noise=0))
    assert regressor.n_iter_ < 10
    np.testing.assert_allclose(regressor.coef_, TRUTH, rtol=1e-10)


@pytest.mark.parametrize("kind", ["counts", "lognormal", "mostly zero", "rare effect", "idle"])
def test_real_structure_is_not_taken_for_outliers(kind):
    rng = np.random.default_rng(0)
    X, _ = table(1000)
    signal, noise = X @ TRUTH / 4, rng.normal(size=1000)
    if kind == "rare effect":
        X[:, 0] = np.arange(1000) < 4
    if kind == "idle":
        X[100:], noise[100:] = 0, noise[100:] / 100
    y = {
        "counts": rng.poisson(np.exp(signal)),
        "lognormal": np.exp(signal + noise / 2),
        "mostly zero": 1.0 * (signal + noise > 1.2),
    }.get(kind, X @ [40, 1, 1] + noise)
    errors = [
        np.mean((each.predict(X) - y) ** 2) for each in (fit(X, y), LinearRegression().fit(X, y))
    ]
    assert errors[0] < 1.02 * errors[1]


def test_without_a_threshold_it_is_least_squares_whatever_the_data():
    X, y = table()
    y[::5] += 50
    assert_least_squares(fit(X, y, optimizer=VSL(layer_width=None)), X, y)


@given(st.integers(0, 99), st.lists(st.floats(-12, 12), min_size=4, max_size=4))
def test_units_and_row_order_make_no_difference(seed, exponents):
    X, y = table(120, seed)
    y[::8] += 20
    *factors, factor = 10.0 ** np.array(exponents)
    rescaled = fit(X[::-1] * factors, y[::-1] * factor)
    np.testing.assert_allclose(rescaled.coef_ * factors / factor, fit(X, y).coef_, atol=1e-3)
    np.testing.assert_array_equal(fit(X[::-1], y[::-1]).coef_, fit(X, y).coef_)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_linear_problem_matches_its_definition(intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(3, size=(50, 4))[:, [0, 1, 2, 3, 3]]
    data = Data(X, rng.normal(size=(50, 2)), rng.uniform(1, 3, 50), "regression", 50)
    model = Adaline(fit_intercept=intercept, alpha=0.5)
    points = rng.normal(size=(6, model.n_weights(data.shape)))
    problem, plain = CPU().problem(model, data, 1), ModelProblem(model, data)
    np.testing.assert_allclose(problem.losses(points), plain.losses(points))
    nudges = 1e-6 * np.eye(problem.n_dims)
    slopes = (plain.losses(points[0] + nudges) - plain.losses(points[0] - nudges)) / 2e-6
    np.testing.assert_allclose(problem.gradient(points[0])[1], slopes, atol=1e-6)


def test_the_compiled_sphere_matches_ask_and_tell():
    def curve(lacks):
        sphere = Sphere(np.array([0.3, -0.2, 0.9]))
        sphere.lacks = lacks
        run = Run(sphere, PSO(), Stopping(max_iter=20), State(np.random.default_rng(0)))
        run.start(RandomRange())
        return run.solve().loss_curve

    np.testing.assert_allclose(curve(frozenset()), curve({FusedPSO}))


def test_the_swarm_start_is_near_least_squares_unless_it_is_confined():
    X, y = table()
    frozen = {"optimizer": VSL(mode="online", gain=0), "scale": False}
    assert_least_squares(fit(X, 1e6 * y, **frozen), X, 1e6 * y, atol=1e3)
    walled = PSOInit(swarm=PSO(bounds=(-0.5, 0.5)))
    assert np.abs(fit(X, y, initializer=walled, **frozen).coef_).max() <= 0.5


@pytest.mark.parametrize(
    "optimizer", ["pso", "bp", "adaptive_bp", "lbfgs", "vsl", VSL(mode="online")]
)
def test_the_adaline_works_with_every_optimizer(optimizer):
    X, y = table()
    regressor = SwarmRegressor("adaline", optimizer=optimizer, random_state=0).fit(X, y)
    np.testing.assert_allclose(regressor.coef_, TRUTH, atol=0.2)
    assert hasattr(regressor, "partial_fit") == isinstance(regressor.optimizer_, VSL)


def test_a_network_has_no_coef():
    regressor = SwarmRegressor("mlp", optimizer="lbfgs", random_state=0).fit(*table(30))
    assert not any(hasattr(regressor, name) for name in ("coef_", "intercept_"))


def test_alpha_is_ridge_regression():
    X, y = table()
    ours = SwarmRegressor(Adaline(alpha=50), optimizer=VSL(layer_width=None), scale=False)
    np.testing.assert_allclose(ours.fit(X, y).coef_, Ridge(50).fit(X, y).coef_)


def test_a_norm_limit_gives_the_best_weights_of_that_norm():
    X, y = table()
    ridge = Ridge(200).fit(X, y)
    vsl = VSL(layer_width=None, max_norm=np.linalg.norm(ridge.coef_), keep_trajectory=True)
    regressor = fit(X, y, optimizer=vsl, scale=False)
    np.testing.assert_allclose(regressor.coef_, ridge.coef_, atol=1e-5)
    path = regressor.trajectory_
    assert path.norm.shape == (regressor.n_iter_, 1)
    np.testing.assert_allclose(path.norm_surface, 0, atol=1e-9)
    assert (np.diff(path.norm[:, 0]) < 0).all()


def test_gcv_helps_on_collinear_inputs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1040, 1)) + 0.05 * rng.normal(size=(1040, 25))
    y = X.mean(axis=1) + 0.5 * rng.normal(size=1040)
    free, limited = (
        np.mean((fit(X[:40], y[:40], optimizer=VSL(max_norm=limit)).predict(X[40:]) - y[40:]) ** 2)
        for limit in (None, "gcv")
    )
    assert limited < 0.7 * free


def test_the_papers_setting_gains_from_the_swarm():
    X, y = table(200)
    options = {"optimizer": VSL(mode="online", gain=0.02, max_norm=None), "max_iter": 1}
    zero, swarm = (
        fit(X, y - 3, initializer=start, scale=False, fit_intercept=False, **options).loss_
        for start in ("zeros", "pso")
    )
    assert swarm < 0.05 * zero


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
@pytest.mark.parametrize(
    "classifier", [PSOMLPClassifier(optimizer="vsl"), SwarmClassifier("adaline")]
)
def test_the_batch_form_classifies(load, classifier):
    X, X_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
    assert classifier.set_params(random_state=0).fit(X, y).score(X_test, y_test) >= 0.9


def test_a_network_ignores_outliers_and_heeds_a_norm_limit():
    X, y = make_friedman1(600, noise=0.5, random_state=0)
    spoilt = y + (np.arange(600) % 5 == 0) * np.random.default_rng(0).normal(0, 50, 600)
    network = PSOMLPRegressor(20, optimizer="vsl", random_state=0).fit(X[:400], spoilt[:400])
    assert network.score(X[400:], y[400:]) > 0.7
    network.set_params(optimizer=VSL(max_norm=0.5, keep_trajectory=True)).fit(X, y)
    assert VSL.trajectory(network.state_).norm[-1] == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (PSOMLPRegressor(optimizer=VSL(mode="online")), "only for linear regression"),
        (PSOMLPRegressor(optimizer=VSL(gain=0.1)), "gain=0.1"),
        (PSOMLPRegressor(optimizer=VSL(max_norm="gcv")), "max_norm='gcv'"),
        (PSOMLPClassifier(optimizer=VSL(layer_width=2)), "no effect on a classifier"),
        (PSOMLPClassifier(activation="step", optimizer="vsl"), "needs a gradient"),
        (SwarmRegressor(Adaline(alpha=1), optimizer=VSL(mode="online")), "no L2 penalty"),
        (PSOVSLAdalineRegressor(optimizer=VSL(mode="online"), max_iter=None), "never end"),
    ],
)
def test_options_that_cannot_work_are_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(table(20)[0], np.arange(20) % 2)


@pytest.mark.parametrize("mode", ["batch", "online"])
def test_a_stored_fit_holds_no_rows(mode):
    small, large = (len(pickle.dumps(fit(*table(n), optimizer=VSL(mode=mode)))) for n in (50, 5000))
    assert large < small + 500


@pytest.mark.parametrize("shape", [(60, 10), (100, 10), (200, 30)])
@pytest.mark.parametrize(
    "outliers",
    [
        lambda rng, n: 100,
        lambda rng, n: abs(rng.normal(0, 50, n)),
        lambda rng, n: 10 ** rng.uniform(1, 4, n),
    ],
    ids=["equal", "half normal", "of all sizes"],
)
def test_one_sided_outliers_are_ignored_with_few_rows_for_each_weight(shape, outliers):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, truth = rng.normal(size=shape), rng.normal(0, 5, shape[1])
        y = X @ truth + rng.normal(size=len(X))
        y[: len(y) // 5] += outliers(rng, len(y) // 5)
        ours = fit(X, y)
        assert np.sum((ours.coef_ - truth) ** 2) + ours.intercept_**2 < 2


@pytest.mark.parametrize("size", [5, 50, 1e4])
def test_spikes_that_return_as_lagged_inputs_are_ignored(size):
    rng = np.random.default_rng(0)
    u = rng.normal(size=500)
    y = lfilter([1], [1, -0.8], u + rng.normal(0, 0.1, 500))
    y[::20] += rng.normal(0, size, 25)
    ours = fit(np.column_stack([y[:-1], u[1:]]), y[1:])
    np.testing.assert_allclose(ours.coef_, [0.8, 1], atol=0.02)


def test_skewed_inputs_are_not_taken_for_leverage_points():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 1.5, (500, 3))
    y = X @ TRUTH + rng.normal(size=500)
    assert_least_squares(fit(X, y), X, y)


def test_one_vast_input_is_ignored():
    X, y = table()
    X[0, 0] = 1e9
    np.testing.assert_allclose(fit(X, y).coef_, TRUTH, atol=0.03)


def test_the_threshold_does_not_cycle():
    rng = np.random.default_rng(17)
    X = rng.normal(size=(40, 3))
    assert fit(X, X.sum(axis=1) + rng.standard_t(2, 40)).n_iter_ < 60


@pytest.mark.parametrize("seed", range(3))
def test_idle_rows_are_recognised_after_they_are_merged(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 2, (1000, 2))
    X[60:] = 0
    y = X @ [1, 2] + rng.normal(size=1000) * (X[:, 0] > 0) + 5
    y[60:] += rng.choice([-0.01, 0.01], 940)
    assert_least_squares(fit(X, y), X, y)


@pytest.mark.parametrize("seed", range(8))
def test_a_direction_that_has_only_outliers_leaves_a_step_solvable(seed):
    X, y = table(100, seed)
    X[:, 0], y[:2] = np.arange(100) < 2, [1e12, -1e12]
    problem = LeastSquares(Adaline(), Data(X, y[:, None], np.ones(100), "regression", 100))
    step = IRLSStep(problem, np.zeros(4), 0, 100.0)
    assert np.linalg.eigvalsh(step.hessian).min() > 1e-13  # Clear of rounding.


def test_a_wide_table_of_like_columns_gets_the_shortest_solution():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5, 12)) * np.linspace(1, 4, 12), rng.normal(size=5)
    regressor = fit(X, y, scale=False, fit_intercept=False)
    np.testing.assert_allclose(regressor.coef_, np.linalg.pinv(X) @ y)


def test_any_problem_of_a_linear_model_offers_least_squares():
    X, y = table()
    data = Data(X, y[:, None], np.ones(len(X)), "regression", len(X))
    problem = LeastSquares.require(ModelProblem(Adaline(), data))
    coef = problem.whitening @ problem.whitened_solution[0]
    np.testing.assert_allclose(coef[:3], LinearRegression().fit(X, y).coef_)
    with pytest.raises(ValueError, match="needs a linear model"):
        LeastSquares.require(ModelProblem(Adaline(output_activation="tanh"), data))


@pytest.mark.parametrize("start", [1e3, 1.7e9])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("outliers", [0, 50])
def test_the_rounding_of_a_constant_gets_no_weight(start, scale, outliers):
    X, y = table()
    y[::10] += outliers
    steps = np.diff(start + 0.1 * np.arange(301))
    assert fit(np.c_[X, steps], y, scale=scale).coef_[3] == 0


def test_the_rounding_of_a_repeat_gets_no_weight():
    X, y = table()
    X = np.c_[X, (1.8 * X[:, 2] + 32).astype(np.float32)]
    np.testing.assert_allclose(fit(X, y).coef_, [1, -2, 0.25, 0.25 / 1.8], atol=0.03)


@pytest.mark.parametrize("outliers", [0, 50])
def test_faint_columns_that_matter_are_kept(outliers):
    X, y = table()
    days = np.arange(300) % 2
    y += days + outliers * (np.arange(300) % 7 == 0)
    faint = np.c_[X[:, :2], X[:, 0] + 1e-5 * X[:, 2], 20240101 + days]
    np.testing.assert_allclose(fit(faint, y).coef_[2:], [0.5e5, 1], rtol=0.05)


def test_a_wide_table_takes_no_square_of_its_width():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 3000)), rng.normal(size=20)
    fit(X[:, :30], y)  # Imports and compiles.
    tracemalloc.start()
    regressor = fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes
    assert len(pickle.dumps(regressor)) < X.nbytes / 2
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    np.testing.assert_allclose(regressor.coef_ * X.std(axis=0), np.linalg.pinv(standard) @ y)


def test_a_stream_goes_on_from_a_wide_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 30))
    y = X.sum(axis=1) + rng.normal(0, 0.1, 900)
    np.testing.assert_allclose(fit(X[:20], y[:20]).partial_fit(X[20:], y[20:]).coef_, 1, atol=0.05)


def test_the_misfit_of_a_plant_with_hardly_any_noise_is_not_taken_for_outliers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2)) * rng.lognormal(0, 0.5, (1000, 1))
    y = X @ [1, 2] + 1e-3 * X[:, 0] ** 3 + rng.normal(0, 1e-5, 1000)
    assert_least_squares(fit(X, y), X, y)
    spoilt = y + 50 * (np.arange(1000) % 50 == 0)
    clean = LinearRegression().fit(X[spoilt == y], y[spoilt == y])
    np.testing.assert_allclose(fit(X, spoilt).coef_, clean.coef_, atol=1e-5)


def test_both_directions_of_a_drive_with_friction_are_fitted():
    t = np.arange(1000)
    X = np.c_[np.sin(t / 50), np.cos(t / 50)]
    y = X @ [100, 1] + 0.1 * np.sign(X[:, 1] + 0.1) + np.random.default_rng(0).normal(0, 1e-4, 1000)
    assert_least_squares(fit(X, y), X, y)


def test_a_small_group_of_outliers_on_a_precise_line_is_still_ignored():
    x = np.arange(200.0)[:, None]
    y = x[:, 0] + np.random.default_rng(0).normal(0, 0.01, 200) + 2 * (x[:, 0] >= 170)
    assert fit(x, y).coef_[0] == pytest.approx(1, abs=1e-4)


def test_rows_that_alone_show_a_direction_are_fitted():
    X, y = table()
    pulses = np.random.default_rng(1).normal(0, 1e-3, 300)
    pulses[[50, 150, 250]] = 5, -4, 6
    assert fit(np.c_[X, pulses], y + 8 * pulses).coef_[3] == pytest.approx(8, abs=0.1)


def test_the_steps_of_a_rounded_target_are_not_taken_for_outliers():
    rng = np.random.default_rng(0)
    u = rng.normal(size=20).repeat(100)
    y = np.round(lfilter([0, 0.01], [1, -0.99], u), 1)
    X, y = np.c_[y[:-1], u[:-1]], y[1:]
    assert fit(X, y).coef_[1] > 0.5 * LinearRegression().fit(X, y).coef_[1]


@pytest.mark.parametrize("initializer", ["zeros", "pso"])
def test_scattered_outliers_are_ignored_from_a_poor_start(initializer):
    X, y = table()
    X[:5] *= 5
    y = X @ TRUTH + np.random.default_rng(1).normal(0, 0.1, 300) + 2 * (np.arange(300) % 6 == 5)
    assert fit(X, y, initializer=initializer).intercept_ == pytest.approx(0, abs=0.05)
