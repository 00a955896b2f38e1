"""The heuristics of a fit, each on a case that needs it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sysid.plants import levels, new_input_error, random_record, reference, single

from swarmlearn.sysid import ARX
from swarmlearn.sysid.data.reading import read_first
from swarmlearn.sysid.estimation.initial_model import fit_initial_model
from swarmlearn.sysid.estimation.least_squares import LaggedGram
from swarmlearn.sysid.estimation.order_space import OrderSpace
from swarmlearn.sysid.estimation.structure_search import EquationProblem
from swarmlearn.sysid.model.structure import Structure

SPACE = OrderSpace(Structure.given(0, 0, 0, 2, 2), Structure.given(5, 5, 12, 2, 2))


@pytest.mark.parametrize(
    ("kind", "seed", "limit"),
    [
        pytest.param("rounded", 2, 0.1, id="noise is measured where the output moved"),
        pytest.param("spiky", 1, 0.03, id="outliers are repaired in rounds"),
        pytest.param("spiky", 0, 0.0045, id="the initial model leaves out the outliers' rows"),
        pytest.param("single", 19, 0.1, id="the initial model starts from second order"),
        pytest.param("spiky", 9, 0.02, id="past errors are extra regressors"),
        pytest.param("slow", 13, 0.16, id="candidates are also fitted without them"),
        pytest.param("coupled", 2, 0.01, id="the penalty is twice the BIC's"),
        pytest.param("short", 9, 0.06, id="the one-step error counts in the search"),
        pytest.param("coupled", 27, 0.047, id="a hill climb finishes the search"),
        pytest.param("rounded", 7, 0.15, id="drift is measured by a stable model"),
        pytest.param("single", 23, 0.02, id="the one-step error counts in refinement"),
    ],
)
def test_a_plant_that_needs_a_heuristic(kind, seed, limit):
    assert new_input_error(*random_record(kind, seed)) < limit


def test_errors_that_are_small_beside_the_range_are_not_outliers():
    u, y = single([0, 1], [1, -0.5], sensor_noise=1e-4)
    y[[100, 200]] += np.ptp(y) * np.array([0.01, 0.1])
    assert ARX(random_state=0).fit(u, y).outliers_.tolist() == [[200, 0]]


def test_outliers_in_every_row_leave_rows_to_fit():
    u = levels(300, 1, hold=1)
    y = np.tile(lfilter([0, 1], [1, -0.5], u, axis=0), 12)
    y[np.arange(300), np.arange(300) % 12] += 30 * (-1) ** (np.arange(300) // 12)
    plant = ARX(np.eye(12), 1, 1, random_state=0).fit(u, y)
    assert_allclose(plant.static_gains_, 2, rtol=0.05)


def test_the_response_to_an_innovation_outlier_is_subtracted_for_free_runs():
    u, y = single([0, 1], [1, -0.9], sensor_noise=1e-3)
    disturbed = y + lfilter([1], [1, -0.9], 10.0 * (np.arange(len(y)) == 200))
    record = read_first(u, disturbed)[2].record
    space = OrderSpace(*[Structure.given(1, 1, 1, 1, 1)] * 2)
    repair = fit_initial_model(record, space, repairs=True).repair(record)
    assert_allclose(repair.without_additive.y[0], disturbed)
    assert_allclose(repair.without_outliers.y[0], y, atol=0.5)  # A twentieth of the disturbance.


def test_a_long_record_is_searched_where_its_input_moves():
    u = np.r_[np.zeros(9000), levels(600, 1)[:, 0]]
    y = lfilter([0] * 6 + [1], [1, -0.5], u) + np.random.default_rng(0).normal(0, 0.1, len(u))
    assert ARX(random_state=0).fit(u, y).delays_.tolist() == [[6]]


@pytest.mark.parametrize(
    "step",
    [
        pytest.param([0, 0, -1, 0, 1, 0], id="the first lag goes and the last stays"),
        pytest.param([1, 1, 1, 1, 0, 0], id="every order grows"),
        pytest.param([-1, 1, -1, -1, 0, 0], id="another output stands in for an order"),
        pytest.param([0, 0, 0, 0, 2, 0], id="a double step"),
        pytest.param([0, 0, -3, 0, 0, 0], id="an input is dropped"),
    ],
)
def test_a_hill_climb_can_move_several_orders_at_once(step):
    point = np.array([2, 2, 3, 2, 6, 6])
    assert (point + step).tolist() in SPACE.neighbors(0, point).tolist()


def test_a_delay_counts_as_half_a_coefficient():
    points = np.array([[1, 0, 2, 0, 5, 5], [1, 0, 1, 1, 5, 5]])
    assert SPACE.n_parameters(points).tolist() == [3.5, 4]


def first_equation(start):
    """Pose the search for the reference plant's first equation, from a poor one."""
    record = read_first(*reference())[2].record
    gram = LaggedGram.of(record, SPACE.candidate_lags, record.samples(SPACE.largest.max_lag))
    plant = gram.equations(SPACE.split(np.array([[0, 0, 1, 0, 0, 0], [1, 1, 1, 1, 10, 8]])))
    return EquationProblem(record, np.zeros(2), gram, SPACE, 0, np.array(start), plant)


def test_a_delay_pays_for_leaving_the_one_step_estimate():
    truth = np.array([[1, 1, 1, 1, 10, 8]])
    kept, changed = (first_equation([1, 1, 1, 1, 10, d]).criterion(truth)[0] for d in (8, 7))
    assert changed - kept == pytest.approx(np.log(600 - 16))


def test_the_best_equation_is_kept_for_the_search_of_the_next():
    problem = first_equation([1, 1, 1, 1, 10, 8])
    problem.criterion(np.array([[1, 1, 1, 1, 10, 8], [1, 1, 1, 1, 3, 3]]))
    assert problem.plant.weights[0, 2, 10] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(("pole", "is_steady_state"), [(0.99, True), (1 - 1e-9, False)])
def test_the_operating_point_of_an_integrator_stays_near_the_record(pole, is_steady_state):
    u = 1 + 0.3 * np.random.default_rng(0).normal(size=30)
    y = lfilter([0, 1], [1, -pole], u)
    plant = ARX(1, 1, 1, refine=False, repair_outliers=False, random_state=0).fit(u, y)
    expected = u.mean() / (1 - pole) if is_steady_state else y.mean()
    assert plant.y_offset_ == pytest.approx(expected, rel=1e-3)
