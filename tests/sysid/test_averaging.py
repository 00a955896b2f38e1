"""The average of several fits, for plants outside the model set, and its regularised member."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sysid.plants import lagged, switches

from swarmlearn.sysid import ARX
from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.estimation import regularization
from swarmlearn.sysid.estimation.least_squares import least_squares
from swarmlearn.sysid.model.structure import Structure

rng = np.random.default_rng


def test_the_prior_is_the_tuned_correlated_kernel():
    root = regularization._prior_root(np.array([4, 0, 3]), 2, 0.7, 0.5)
    kernel = 0.7 ** np.maximum.outer(np.arange(4), np.arange(4))
    expected = np.zeros((7, 7))
    expected[:4, :4] = kernel
    expected[4:, 4:] = 0.25 * kernel[:3, :3]
    assert_allclose(root @ root.T, expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_a_prior_finds_the_response_that_a_smooth_input_hides(seed):
    u = 3 + lfilter([0.2], np.poly([0.8, 0.8]), rng(seed).normal(size=400))
    truth = 0.3 * 0.7 ** np.arange(30)
    y = 5 + lfilter(truth, 1, u) + rng(seed + 10).normal(0, 0.2, 400)
    record, structure = Record.joined([np.array([y, u])], 1), Structure.given(0, 30, 0, 1, 1)
    fit = regularization.regularized_least_squares(record, structure)
    plain = least_squares(record, structure)
    errors = [np.linalg.norm(each.weights[0, 1] - truth) for each in (fit, plain)]
    assert errors[0] < errors[1] / 3
    assert_allclose(fit.intercept, 5, atol=0.2)


def test_an_average_keeps_to_the_orders_and_delay_that_are_allowed():
    u = lfilter([0.3], [1, -0.7], rng(0).normal(size=1200))
    y = lfilter(*lagged([12, 3], 4), u + 0.5 * u**2) + rng(1).normal(0, 1e-3, 1200)
    plant = ARX(max_order=3, delay=4, random_state=0).fit(u, y)
    assert "averaging" in plant.summary()
    assert max(plant.na_.max(), plant.nb_.max()) <= 3
    assert plant.delays_.item() == 4


def test_an_integrator_with_a_nonlinear_valve_stays_one():
    for seed in range(4):
        u = switches(rng(seed), 500, 10) * rng(seed).uniform(0.5, 1, 500)
        u -= u.mean()
        valve = u + 0.2 * (u**2 - u.var())
        y = lfilter([0, 0.1], [1, -1], valve) + rng(seed + 10).normal(0, 0.01, 500)
        assert "averaging" not in ARX(random_state=0).fit(u, y).summary()
