import math
import pickle
import re
from operator import itemgetter

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import LinearConstraint, NonlinearConstraint

from swarmlearn import Search, minimize
from swarmlearn.optimizers import PSO, SurrogatePSO

SPACE = {
    "C": stats.loguniform(1e-2, 1e3),
    "shift": stats.norm(5, 2),
    "depth": stats.randint(1, 9),
    "kernel": ["rbf", "poly", None],
}
BEST = {"C": 10.0, "shift": 8.0, "depth": 3, "kernel": "poly"}


def loss(x):
    numbers = (np.log10(x["C"]) - 1) ** 2 + (x["shift"] - 8) ** 2 + abs(x["depth"] - 3)
    return numbers + (x["kernel"] != "poly")


def starts(entry, n_points=2000):
    search = Search({"a": entry}, optimizer=PSO(n_particles=n_points), random_state=0)
    return [point["a"] for point in search.ask()]


def visited(entry):
    """Give the values seen in searches for both ends."""
    seen = []
    for sign in 1, -1:
        minimize(
            lambda x, sign: seen.append(x["a"]) or sign * x["a"],
            {"a": entry},
            args=sign,
            max_evals=300,
            random_state=0,
        )
    return seen


def test_the_function_gets_a_dict_of_plain_values_and_x_is_one():
    result = minimize(loss, SPACE, max_evals=2500, random_state=0)
    assert result.x == pytest.approx(BEST, abs=1e-2)
    assert [type(value) for value in result.x.values()] == [float, float, int, str]
    assert result.fun == loss(result.x)


@pytest.mark.parametrize(
    "distribution", [stats.loguniform(1e-3, 1e3), stats.uniform(2, 5), stats.expon(), stats.norm]
)
def test_starts_are_draws_from_a_continuous_distribution(distribution):
    assert stats.kstest(starts(distribution), distribution.cdf).statistic < 0.05


def test_starts_follow_the_probabilities_of_a_discrete_distribution():
    space = {"fixed": [1], "a": stats.geom(0.3), "b": stats.uniform()}
    search = Search(space, optimizer=PSO(n_particles=2000), random_state=0)
    assert np.mean([point["a"] for point in search.ask()]) == pytest.approx(1 / 0.3, rel=0.1)


@pytest.mark.parametrize(
    ("entry", "values"),
    [
        (stats.randint(-2, 2), {-2, -1, 0, 1}),
        (stats.binom(3, 0.01), {0, 1, 2, 3}),
        (stats.poisson(0.1), {0, 1, 2, 3, 4}),
        (stats.randint(0, 2, loc=0.5), {0.5, 1.5}),
        (stats.rv_discrete(values=([1, 10, 100], [0.5, 0, 0.5])), {1, 100}),
        (stats.rv_discrete(values=([0.1, 0.25], [0.9, 0.1]))(loc=1), {1.1, 1.25}),
        (range(10, 0, -5), {10, 5}),
        (np.array([3, 1, 2]), {1, 2, 3}),
    ],
)
def test_a_discrete_variable_takes_all_its_values_and_no_other(entry, values):
    assert set(visited(entry)) == values


def test_the_ends_of_a_continuous_distribution_are_approached_but_never_given():
    seen = visited(stats.uniform(0, 1))
    assert 0 < min(seen) < 1e-9
    assert 1 - 1e-9 < max(seen) < 1
    assert np.abs(visited(stats.norm())).max() == pytest.approx(4.75, abs=0.01)


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="SciPy 1.15 added these classes.")
def test_scipys_newer_distributions():
    space = {"a": stats.Normal(mu=3, sigma=1), "b": stats.Uniform(a=1, b=2)}
    result = minimize(lambda x: (x["a"] - 4) ** 2 + x["b"], space, max_evals=600, random_state=0)
    assert result.x == pytest.approx({"a": 4, "b": 1}, abs=1e-2)


def test_an_object_that_can_only_be_sampled():
    class Layers:
        def rvs(self, random_state):
            return [8] * random_state.randint(1, 4)

    assert {len(layers) for layers in starts(Layers(), 50)} == {1, 2, 3}


def test_lists_hold_any_objects_and_hand_out_the_same_ones():
    space = {"module": [np, math], "weights": [np.ones(2), np.zeros(3)], "shape": [(1, 2), (3,)]}
    last = {name: values[1] for name, values in space.items()}

    def misses(x):
        return sum(x[name] is not last[name] for name in space)

    search = Search(space, max_iter=1, random_state=0)
    search.tell([misses(x) for x in search.ask()])
    assert misses(search.result.x) == 0
    assert misses(minimize(misses, space, resume=search.result, max_iter=1).x) == 0


def test_only_lists_that_are_not_numbers_are_categories():
    space = {"a": [3, 1.5], "b": ["x", "y"], "c": [None, 3], "d": stats.norm(), "e": range(9)}
    box = Search(space).result.checkpoint.box
    assert box.categorical.tolist() == [False, True, True, False, False]
    assert not Search([(0, 1)], integrality=True).result.checkpoint.box.categorical.any()


def test_x0_is_scored_first_and_exactly_also_in_a_tail_or_on_an_end():
    x0 = [BEST, BEST | {"C": 1e3, "shift": 40.0}, BEST | {"C": 0.1234, "shift": 50.0}]
    assert Search(SPACE, x0=x0).ask()[:3] == x0
    first = pickle.loads(pickle.dumps(minimize(loss, SPACE, x0=BEST, max_iter=1)))
    assert minimize(loss, SPACE, resume=first, max_iter=1).x == BEST


def test_a_batched_function_takes_a_dict_of_arrays():
    options = {"max_evals": 200, "random_state": 0}
    assert minimize(loss, SPACE, batched=True, **options).x == minimize(loss, SPACE, **options).x


def test_a_callback_sees_dicts():
    seen = []
    minimize(loss, SPACE, callback=seen.append, max_iter=1, random_state=0)
    assert [loss(x) for x in seen[0].population] == seen[0].population_energies.tolist()
    assert loss(seen[0].x) == seen[0].fun


@pytest.mark.parametrize(
    "constraint",
    [
        NonlinearConstraint(lambda x: x["a"] + x["b"], -np.inf, 4, jac=lambda x: [1, 0, 1]),
        {"type": "ineq", "fun": lambda x, most: most - x["a"] - x["b"], "args": (4,)},
        LinearConstraint([1, 0, 1], -np.inf, 4),
    ],
)
def test_constraints_hold_for_the_values(constraint):
    space = {"a": stats.loguniform(0.1, 10), "kind": ["x", "y"], "b": stats.uniform(0, 10)}

    def area(x):
        assert x["a"] + x["b"] <= 4 + 1e-12
        return -x["a"] * x["b"]

    result = minimize(area, space, constraints=constraint, max_evals=200, random_state=0)
    assert result.fun == pytest.approx(-4, abs=0.02)


def test_pickled_and_resumed_searches_visit_the_same_points():
    whole = minimize(loss, SPACE, max_iter=4, random_state=0)
    search = Search(SPACE, max_iter=4, random_state=0)
    while search.active:
        points = search.ask()
        search = pickle.loads(pickle.dumps(search))
        search.tell([loss(x) for x in points])
    assert search.result.x == whole.x
    half = pickle.loads(pickle.dumps(minimize(loss, SPACE, max_iter=2, random_state=0)))
    assert minimize(loss, SPACE, resume=half, max_iter=2).x == whole.x


def test_a_file_holds_no_private_class():
    limits = [
        LinearConstraint([1, 0, 1, 0], 0, 500),
        NonlinearConstraint(itemgetter("shift"), 0, 9),
    ]
    search = Search(SPACE, constraints=limits, optimizer=SurrogatePSO(), random_state=0)
    search.tell([loss(x) for x in search.ask()])
    stream = pickle.dumps(search)
    assert not re.search(rb"search\.(named|variables)|SurrogateState", stream)
    assert pickle.loads(stream).ask() == search.ask()


@pytest.mark.parametrize(
    "change", [{"C": stats.loguniform(1, 10)}, {"kernel": ["poly", "rbf", None]}, {"more": [1]}]
)
def test_resuming_in_another_space_is_refused(change):
    with pytest.raises(ValueError, match="resume needs"):
        minimize(loss, SPACE | change, resume=minimize(loss, SPACE, max_iter=1))


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({}, {}, "no variables"),
        ({"a": []}, {}, "'a' has no values"),
        ({"a": "rbf"}, {}, "'a' must be a scipy.stats distribution or a list"),
        ({"a": 3}, {}, "a list of one value"),
        ({"a": {1, 2}}, {}, "'a' must be"),
        ({"a": (-5, 5)}, {}, r"ambiguous.*uniform\(-5, 10\)"),
        ({"a": stats.loguniform}, {}, "'a' lacks its parameters"),
        ({"a": stats.randint(5, 1)}, {}, "'a' needs one valid number"),
        ({"a": stats.norm([1, 2])}, {}, "'a' needs one valid number"),
        ({"a": stats.randint(0, 2**62)}, {}, "more than 2"),
        (SPACE, {"integrality": True}, "no integrality"),
        (SPACE, {"x0": [1, 2, 3, 4]}, "must be a dict"),
        (SPACE, {"x0": {"C": 1}}, "no value for 'shift'"),
        (SPACE, {"x0": BEST | {"dept": 1}}, "Did you mean 'depth'"),
        (SPACE, {"x0": BEST | {"C": 0}}, "'C': 0, which is outside"),
        (SPACE, {"x0": BEST | {"depth": 2.5}}, "'depth': 2.5, which is outside"),
        (SPACE, {"x0": BEST | {"kernel": "linear"}}, "'kernel': 'linear', which is outside"),
        (SPACE, {"constraints": LinearConstraint(np.ones(4), 0, 1)}, "'kernel' lacks"),
        (SPACE, {"constraints": LinearConstraint(np.ones(3), 0, 1)}, "3 columns, not 4"),
    ],
)
def test_bad_input_is_named(space, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(loss, space, **options)
