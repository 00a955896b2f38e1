import inspect
import pickle

import numpy as np
import pytest
import skops.io
from scipy.optimize import LinearConstraint, NonlinearConstraint, rosen
from search.functions import BOX, SWARMS, outcome, rastrigin

from swarmlearn import Search, minimize
from swarmlearn.core import Optimizer


def repickled(search):
    return pickle.loads(pickle.dumps(search))


@pytest.mark.parametrize("optimizer", SWARMS)
@pytest.mark.parametrize(
    "options",
    [
        {"max_iter": 25, "x0": [0.1, 0.2, 0.3]},
        {"max_evals": 7},
        {"max_evals": 555, "constraints": LinearConstraint([1, 1, 1], 1, 1)},
        {"max_iter": 25, "constraints": LinearConstraint([1, 1, 1], 14), "integrality": True},
    ],
)
def test_a_search_pickled_at_every_turn_matches_minimize(optimizer, options):
    options = options | {"optimizer": optimizer, "random_state": 0}
    search = Search(BOX, **options)
    while search.active:
        values = rastrigin(search.ask())
        search = repickled(search)
        search.tell(values.tolist())
        search = repickled(search)
    assert outcome(search.result) == outcome(minimize(rastrigin, BOX, **options))


def test_a_search_and_minimize_resume_each_other():
    search = Search(BOX, max_iter=5, resume=minimize(rastrigin, BOX, max_iter=10, random_state=0))
    while search.active:
        search.tell(rastrigin(search.ask()))
    resumed = minimize(rastrigin, BOX, max_iter=10, resume=search.result)
    assert outcome(resumed) == outcome(minimize(rastrigin, BOX, max_iter=25, random_state=0))


def test_misuse_is_explained_and_loses_nothing():
    search = Search(BOX, optimizer="pso", max_evals=40)
    with pytest.raises(RuntimeError, match="Call ask"):
        search.tell(np.zeros(40))
    points = search.ask()
    with pytest.raises(ValueError, match=r"shape \(40,\), not \(39,\)"):
        search.tell(np.zeros(39))
    np.testing.assert_array_equal(search.ask(), points)
    search.tell([np.nan] * 39 + [2])
    assert (search.result.x.tolist(), search.result.fun) == (points[-1].tolist(), 2)
    with pytest.raises(RuntimeError, match="has ended"):
        search.ask()


def test_time_as_a_pickle_does_not_count(monkeypatch):
    now = 0
    monkeypatch.setattr("swarmlearn.core.run.perf_counter", lambda: now)
    search = Search(BOX, max_time=10)
    now, stored = 1e6, pickle.dumps(search)
    search = pickle.loads(stored)
    while search.active:
        now += 1
        search.tell(rastrigin(search.ask()))
    assert search.result.time_curve[-1] == 10


def test_an_optimizer_without_ask_is_sent_to_minimize():
    class Stepper(Optimizer):
        def step(self, run):
            run.evaluate(run.state.rng.uniform(-1, 1, (2, 3)))

    with pytest.raises(ValueError, match="Use minimize"):
        Search(BOX, optimizer=Stepper())
    assert minimize(rastrigin, BOX, optimizer=Stepper(), max_iter=4).nfev == 9


def test_an_optimizer_that_scores_points_as_it_begins_is_sent_to_minimize():
    class Prober(Optimizer):
        def begin(self, run, points, losses):
            run.evaluate(-points)

        def ask(self, state):
            return state.best_x[None]

    search = Search(BOX, optimizer=Prober())
    with pytest.raises(ValueError, match="scores points itself"):
        search.tell(rastrigin(search.ask()))


def test_the_options_are_those_of_minimize_and_a_typo_is_named():
    parameters = inspect.signature(Search).parameters
    assert len(parameters) == 16
    assert parameters.items() <= inspect.signature(minimize).parameters.items()
    with pytest.raises(TypeError, match=r"Search has no option 'maxiter'. Did you mean 'max_iter'"):
        Search(BOX, maxiter=3)
    with pytest.raises(TypeError, match="Search has no option 'workers'"):
        Search(BOX, workers=2)


def test_a_file_keeps_an_exact_start_and_no_more_of_a_constraint_than_its_function():
    x0, limit = [0.1, 1 / 3, 0.7], NonlinearConstraint(rosen, 0, 1e9, jac=lambda x: x)
    data = skops.io.dumps(repickled(Search([(-4.9, 7.3)] * 3, x0=x0, constraints=limit)))
    search = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    assert search.ask()[0].tolist() == x0


@pytest.mark.parametrize("optimizer", SWARMS)
@pytest.mark.parametrize("n_tells", [0, 3])
def test_a_search_goes_on_from_read_only_buffers(optimizer, n_tells):
    search, buffers = Search(BOX, optimizer=optimizer, max_iter=9, random_state=0), []
    for _ in range(n_tells):
        search.tell(rastrigin(search.ask()))
    stream = pickle.dumps(search, 5, buffer_callback=buffers.append)
    loaded = pickle.loads(stream, buffers=[bytes(each.raw()) for each in buffers])
    for each in search, loaded:
        while each.active:
            each.tell(rastrigin(each.ask()))
    assert outcome(loaded.result) == outcome(search.result)
