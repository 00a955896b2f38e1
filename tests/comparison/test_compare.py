import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import LinearConstraint, dual_annealing, rosen
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from swarmlearn import PSOMLPClassifier, SwarmClassifier, compare, minimize
from swarmlearn.comparison import Comparison, Trial
from swarmlearn.models import MLP
from swarmlearn.optimizers import PSO, SurrogatePSO

BOX = [(-5, 5)] * 3
IRIS = load_iris(return_X_y=True)


def spheres(points, centre=0):
    return ((points - centre) ** 2).sum(axis=-1)


def annealing(fun, bounds, max_evals, seed):
    dual_annealing(fun, bounds, maxiter=10**6, seed=seed)


def random_batches(fun, bounds, max_evals, seed):
    rng = np.random.default_rng(seed)
    while True:
        try:
            fun(rng.uniform(*bounds.T, (7, len(bounds))))
        except Exception:
            continue


def table_of(values):
    trials = [[[Trial(value) for value in runs] for runs in row] for row in values]
    n_problems, n_optimizers, n_runs = np.shape(values)
    problems = [f"f{index}" for index in range(n_problems)]
    return Comparison(list("abc"[:n_optimizers]), problems, trials, [9] * n_problems, [1] * n_runs)


def test_each_run_is_that_of_minimize_with_its_seed():
    swarm = PSO(n_particles=9)
    result = compare(["auto", swarm], [(rosen, BOX), (rosen, BOX[:2])], max_evals=99, n_runs=3)
    assert result.optimizers == ["auto", "PSO(n_particles=9)"]
    assert result.problems == ["rosen #1", "rosen #2"]
    alone = minimize(rosen, BOX[:2], optimizer=swarm, max_evals=99, random_state=result.seeds[2])
    assert result.values[1, 1, 2] == alone.fun
    curves = result.curves("rosen #2", [0, *alone.eval_curve, 10**6])
    assert curves[1, 2].tolist() == [np.inf, *alone.loss_curve, alone.fun]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("optimizer", ["de", annealing, random_batches])
def test_every_optimizer_gets_exactly_the_budget(optimizer, batched):
    seen = []

    def counted(x, centre):
        assert x.ndim == 1 + batched
        seen.extend(np.atleast_1d(spheres(x, centre)))
        return spheres(x, centre)

    problem = {"fun": counted, "bounds": BOX, "batched": batched, "args": 1}
    result = compare(optimizer, problem, max_evals=101, n_runs=1)
    assert len(seen) == result.trials[0][0][0].n_evals == 101
    assert result.values.item() == min(seen)
    assert result.curves("counted", 50).item() == min(seen[:50])


@pytest.mark.parametrize("max_evals", [[20, 30, None], {"a": 20, "b": 30}])
def test_a_budget_for_each_problem(max_evals):
    own = {"fun": rosen, "bounds": BOX, "max_evals": 40}
    problems = {"a": (rosen, BOX), "b": (rosen, BOX), "c": own}
    records = compare(["pso", annealing], problems, max_evals=max_evals, n_runs=2).to_records()
    spent = pd.DataFrame(records).groupby("problem").n_evals.agg(set)
    assert spent.to_dict() == {"a": {20}, "b": {30}, "c": {40}}


def test_errors_are_measured_from_the_optimum_and_tie_at_the_goal():
    problem = {"fun": lambda x: spheres(x) + 7, "bounds": BOX, "optimum": 7, "loss_goal": 7.125}
    result = compare(["pso", annealing], problem, max_evals=10**6, n_runs=4)
    assert set(result.values.flat) == {0.125}
    assert max(record["n_evals"] for record in result.to_records()) < 10**4
    assert result.p_values.min() == result.friedman_p_value == 1


def test_truth_scores_the_point_that_a_run_returns():
    def returns_ones(fun, bounds, max_evals, seed):
        fun(np.zeros(3))
        return np.ones(3)

    problem = {"fun": lambda x: spheres(x) - 100, "bounds": BOX, "truth": spheres}
    result = compare([returns_ones, "pso", annealing], problem, max_evals=900, n_runs=1)
    assert result.values.ravel() == pytest.approx([3, 0, 0], abs=0.2)


def test_an_outside_optimizer_cannot_leave_the_box_or_the_integers():
    problem = {"fun": sum, "bounds": BOX, "integrality": [0, 1, 0]}
    result = compare(lambda fun, *_: fun([-9, 0.6, 0.25]), problem, max_evals=9, n_runs=1)
    assert result.values.item() == -5 + 1 + 0.25


def test_named_spaces_and_constraints():
    named = {"fun": lambda x: x["a"] ** 2, "bounds": {"a": stats.norm(1)}, "batched": True}
    limited = {"fun": spheres, "bounds": BOX, "constraints": LinearConstraint([1, 0, 0], 1, 5)}
    result = compare("pso", [named, limited], max_evals=600, n_runs=1, random_state=0)
    assert result.values.ravel() == pytest.approx([0, 1], abs=0.1)


def test_workers_and_pickling_change_nothing():
    arguments = ["pso", lambda fun, *_: fun([1, 2, 3])], [(lambda x: rosen(x), BOX)]
    serial, parallel = (
        compare(*arguments, max_evals=60, n_runs=3, n_jobs=n_jobs, random_state=0)
        for n_jobs in (1, 2)
    )
    np.testing.assert_array_equal(serial.values, pickle.loads(pickle.dumps(parallel)).values)


@pytest.mark.parametrize(
    "estimator",
    [
        PSOMLPClassifier(3),
        make_pipeline(StandardScaler(), SwarmClassifier(MLP(hidden_layer_sizes=3))),
    ],
)
def test_estimators_are_compared_on_one_loss_at_equal_evaluations(estimator):
    result = compare(["lbfgs", "pso"], (estimator, *IRIS), max_evals=200, n_runs=4, random_state=0)
    assert result.outcomes[0, 0, 1] == 1
    assert [run.n_evals for run in result.trials[0][1]] == [200] * 4
    np.testing.assert_array_equal(result.curves(result.problems[0], 200)[..., 0], result.values[0])


def test_optimizers_that_converge_agree_on_an_estimators_loss():
    X, y = IRIS
    problem = PSOMLPClassifier(2), X[50:], y[50:]
    result = compare(
        ["lbfgs", "cooperative_pso"], problem, max_evals=3000, n_runs=3, random_state=0
    )
    assert result.values[0, 0].min() == pytest.approx(result.values[0, 1].min(), rel=0.02)


def test_the_statistics_are_scipys():
    values = np.random.default_rng(0).normal(size=(4, 3, 12)) + np.array([[0], [0], [3]])
    result = table_of(values)
    pairs = [(0, 1), (0, 2), (1, 2)]
    raw = [stats.mannwhitneyu(row[a], row[b]).pvalue for row in values for a, b in pairs]
    adjusted = [row[b, a] for row in result.p_values for a, b in pairs]
    assert adjusted == pytest.approx(stats.false_discovery_control(raw))
    assert result.outcomes[0].tolist() == [[0, 0, 1], [0, 0, 1], [-1, -1, 0]]
    assert result.mean_ranks[2] == 3
    medians = np.median(values, axis=2)
    assert result.friedman_p_value == pytest.approx(stats.friedmanchisquare(*medians.T).pvalue)


def test_the_correction_removes_wins_that_are_due_to_chance():
    values = np.random.default_rng(0).normal(size=(100, 2, 12))
    assert (stats.mannwhitneyu(values[:, 0], values[:, 1], axis=1).pvalue < 0.05).any()
    assert not table_of(values).outcomes.any()


def test_the_table():
    result = table_of([[np.arange(6) / 1e6 + 1, np.arange(6) / 1e6 + 1.001], [[np.inf] * 6] * 2])
    result.problems[1] = "a|b"
    assert str(result).splitlines()[:6] == [
        "| Problem   | a         | b           |",
        "| --------- | --------- | ----------- |",
        "| f0        | 1 (1)     | 1.001 (2) - |",
        "| a\\|b      | inf (1.5) | inf (1.5) = |",
        "| Mean rank | 1.25      | 1.75        |",
        "| +/=/-     |           | 0/1/1       |",
    ]


def test_a_failure_names_its_run_and_keeps_the_complete_seeds():
    seeds = []

    def fragile(fun, bounds, max_evals, seed):
        seeds.append(seed)
        fun(np.full(3, 1 / (3 - len(seeds))))

    with pytest.raises(ZeroDivisionError, match="'fragile' on 'spheres'") as caught:
        compare(["pso", fragile], [(spheres, BOX)], max_evals=9)
    assert caught.value.comparison.values[0, 1].tolist() == [0.75, 3]


def never_called(x):
    raise AssertionError("The arguments should have been refused first.")


GOOD = never_called, BOX


@pytest.mark.parametrize(
    ("optimizers", "problem", "options", "message"),
    [
        (["pso", "pos"], GOOD, {}, "no optimizer 'pos'"),
        (["pso", PSO], GOOD, {}, "an instance of Optimizer"),
        (["pso", "lbfgs"], GOOD, {}, "needs a gradient"),
        ([], GOOD, {}, "no optimizers"),
        ("pso", never_called, {}, "A problem must be"),
        ("pso", (never_called, [(1, 0)]), {}, "low no greater than high"),
        ("pso", {"fun": never_called, "bound": BOX}, {}, "Did you mean 'bounds'"),
        ("pso", {"fun": never_called}, {}, "and 'bounds'"),
        ("pso", (Ridge(), *IRIS), {}, "one of swarmlearn's estimators"),
        (annealing, (never_called, {"a": [1, 2]}), {}, "cannot take a named space"),
        (annealing, {"fun": never_called, "bounds": BOX, "x0": [0] * 3}, {}, "cannot take 'x0'"),
        (annealing, (PSOMLPClassifier(2, alpha=1), *IRIS), {}, "needs bounds"),
        (SurrogatePSO(), (PSOMLPClassifier(2, alpha=1), *IRIS), {}, "cannot train"),
        ("pso", GOOD, {"max_evals": None}, "needs max_evals"),
        ("pso", GOOD, {"max_evals": [5, 0]}, "Invalid max_evals=0"),
        ("pso", GOOD, {"max_evals": [5]}, "1 budgets for 2 problems"),
        ("pso", GOOD, {"max_evals": {"other": 5}}, "names 'other'"),
        ("pso", GOOD, {"n_runs": 0}, "Invalid n_runs=0"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(optimizers, problem, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(optimizers, [GOOD, problem], **{"max_evals": 9} | options)


def test_another_library_may_turn_the_end_of_the_budget_into_its_own_exception():
    def compiled(fun, bounds, max_evals, seed):
        try:
            fun(np.zeros((max_evals + 1, len(bounds))))
        except BaseException as error:
            raise RuntimeError(repr(error)) from None

    result = compare(compiled, (np.sum, [(0, 1)]), max_evals=3, n_runs=1)
    assert result.trials[0][0][0].n_evals == 3
