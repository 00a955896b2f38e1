"""The optimizer and the initializer of the structure search, and ARX's parameters."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sysid.plants import new_input_error, random_record, reference, single

from swarmlearn.core import Initializer, Optimizer
from swarmlearn.initializers import RandomRange
from swarmlearn.optimizers import PSO
from swarmlearn.sysid import ARX

# The hill climbs alone end at a poor structure of this plant.
HARD = random_record("slow", 5)


def searched_error(**options):
    """Give the error without refinement, which would search again on its own."""
    return new_input_error(*HARD, refine=False, **options)


class RandomSearch(Optimizer):
    n_points: int = 400

    def ask(self, state):
        return state.rng.uniform(-1, 1, (self.n_points, len(state.x)))


class Idle(Optimizer):
    """Only scores its starting points."""

    n_points: int = 2

    @property
    def n_starts(self):
        return self.n_points

    def ask(self, state):
        return state.x[None]


class Uniform(Initializer):
    def propose(self, run, n_points):
        return run.state.rng.uniform(-1, 1, (n_points, run.problem.n_dims))


def watched(**class_options):
    """Make an optimizer that keeps the starting points of each of its searches."""
    starts = []
    members = {"begin": lambda self, run, points, losses: starts.append(points.copy())}
    namespace = {"__module__": __name__, **members, **class_options}
    return type("Watched", (Idle,), namespace)(n_points=6), starts


@pytest.mark.parametrize("optimizer", ["auto", "de", RandomSearch()], ids=str)
def test_the_optimizer_is_what_finds_the_structure(optimizer):
    if optimizer == "de":
        pytest.importorskip("swarmlearn_de")
    assert searched_error(optimizer=optimizer) < 0.95 * searched_error(optimizer=Idle())


def test_the_initializer_is_what_proposes_the_starts():
    optimizer = Idle(n_points=4000)
    idle = searched_error(optimizer=optimizer, initializer="zeros")
    assert searched_error(optimizer=optimizer, initializer=Uniform()) < 0.95 * idle


def test_auto_is_the_optimizers_initializer_after_two_one_step_fits():
    optimizer, starts = watched(default_initializer="zeros")
    ARX(optimizer=optimizer).fit(*single([0, 0, 1], [1, -0.5]))
    # na = 1, nb = 1 and delay = 2, each in the middle of its share of the interval.
    np.testing.assert_allclose(starts[0][:2], [[3 / 11 - 1, 3 / 11 - 1, 5 / 25 - 1]] * 2)
    assert_array_equal(starts[0][2:], 0)


def test_nested_options_reach_the_plugins():
    optimizer, starts = watched()
    plant = ARX(optimizer=optimizer)
    plant.set_params(optimizer__n_points=9, initializer__interval=(0.5, 0.6))
    clone(plant).fit(*single([0, 1], [1, -0.5]))
    assert starts[0].shape == (9, 3)
    assert (abs(starts[0][2:] - 0.55) <= 0.05).all()


def test_nested_options_work_on_the_defaults_and_on_the_regressor():
    plant = ARX(regressor=Ridge())
    plant.set_params(optimizer__c1=1.0, initializer__interval=(-1, 0), regressor__alpha=2)
    assert plant.optimizer == PSO(n_particles=20, c1=1.0)
    assert plant.initializer == RandomRange(interval=(-1, 0))
    assert plant.get_params()["regressor__alpha"] == 2
    with pytest.raises(ValueError, match="Did you mean 'n_particles'"):
        plant.set_params(optimizer__n_particle=5)


def test_a_grid_search_over_the_swarm():
    grid = {"optimizer__n_particles": [5, 10]}
    search = GridSearchCV(ARX(random_state=0), grid, cv=TimeSeriesSplit(2), error_score="raise")
    best = search.fit(*reference()).best_estimator_
    assert best.optimizer.n_particles == search.best_params_["optimizer__n_particles"]
    assert best.delays_.tolist() == [[10, 8], [10, 8]]


def test_an_optimizer_that_needs_a_gradient_is_refused():
    with pytest.raises(ValueError, match="needs only losses"):
        ARX(optimizer="lbfgs").fit(*reference())


def test_equations_are_searched_again_only_after_a_change():
    optimizer, starts = watched()
    ARX(optimizer=optimizer, random_state=0).fit(*reference())
    assert len(starts) == 2
    ARX(optimizer=optimizer, random_state=0).fit(*random_record("coupled", 27)[:2])
    assert len(starts) == 2 + 4


def test_the_signature_is_readable():
    assert "numpy._typing" not in str(inspect.signature(ARX))


def test_every_fitted_attribute_is_documented():
    names = [name for name in dir(ARX(1, 1, 1).fit(*reference())) if name.endswith("_")]
    public = [name for name in names if not name.startswith("_")]
    assert "coef_" in public
    assert [name for name in public if f" {name}" not in ARX.__doc__] == []
