"""The local search over structures."""

import numpy as np
from sysid.plants import A, B, levels, run

from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.estimation.least_squares import least_squares
from swarmlearn.sysid.estimation.order_space import OrderSpace
from swarmlearn.sysid.estimation.selection import Selection
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.predictor import Predictor
from swarmlearn.sysid.model.structure import Structure


def test_lags_of_the_inputs_do_not_stand_in_for_a_coupled_output():
    u, delays = levels(600, hold=1), np.array([[12, 9], [3, 5]])
    record = Record.joined([np.vstack([run(A, B, delays, u).T, u.T])], 2)
    space = OrderSpace(Structure.given(0, 0, 0, 2, 2), Structure.given(6, 10, 15, 2, 2))
    noise = np.random.default_rng(1).normal(0, 0.05, record.y.shape)
    selection = Selection(Predictor(record.with_outputs(record.y + noise), 24), space)
    # This describes the plant exactly, with the second output eliminated from the first equation.
    uncoupled = Structure.given([[2, 0], [1, 1]], [[10, 5], [1, 1]], [[4, 6], [3, 5]], 2, 2)
    fit = uncoupled, least_squares(record, uncoupled)
    found = selection.recoupled(selection.best_start([fit], NoiseModel.white(2), False))
    assert found.candidate.structure.delay.tolist() == delays.tolist()
    assert (found.candidate.structure.counts == 1).all()
