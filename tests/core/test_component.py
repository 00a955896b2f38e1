import pickle
import subprocess
import sys

import numpy as np
import pytest
from helpers import Function, rastrigin
from sklearn.base import clone

from swarmlearn import registry
from swarmlearn.core import Differentiable, Floats, Optimizer
from swarmlearn.initializers import PSOInit, RandomRange
from swarmlearn.optimizers import BP, PSO


def test_an_unknown_option_gets_its_nearest_match():
    with pytest.raises(ValueError, match=r"no option 'n_particle'. Did you mean 'n_particles'"):
        PSO(n_particle=3)


def test_an_unknown_name_gets_its_nearest_match():
    with pytest.raises(ValueError, match=r"no optimizer 'adaptive-bp'. Did you mean 'adaptive_bp'"):
        registry.resolve("optimizer", "adaptive-bp")


@pytest.mark.parametrize(
    "options",
    [{"c1": np.nan}, {"inertia": np.inf}, {"n_particles": 0}, {"bounds": (1, -1)}, {"horizon": 5}],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        PSO().replace(**options)


def test_numpy_values_become_plain_ones():
    optimizer = PSO(n_particles=np.int64(5), inertia=np.array([0.9, 0.4]))
    assert type(optimizer.n_particles) is int
    assert optimizer.inertia == (0.9, 0.4)


def test_components_are_frozen_and_survive_cloning_and_pickling():
    initializer = RandomRange(interval=(-1, 2))
    with pytest.raises(ValueError, match="frozen"):
        initializer.interval = "auto"
    assert clone(initializer) == pickle.loads(pickle.dumps(initializer)) == initializer


def test_nested_options_can_be_read_and_replaced():
    changed = PSOInit().replace(swarm__c1=2.5)
    assert changed.get_params()["swarm__c1"] == 2.5
    assert changed.swarm.n_particles == PSOInit().swarm.n_particles


class Scaled(Optimizer):
    scales: Floats | None = None
    centre: float | np.ndarray = np.zeros(2)


def test_an_option_can_be_an_array():
    given = np.array([1.0, 2.0])
    optimizer = Scaled(scales=given)
    given[0] = 9
    assert optimizer.scales.tolist() == [1, 2]
    assert not optimizer.scales.flags.writeable
    assert repr(optimizer) == "Scaled(scales=array([1., 2.]))"
    assert len({optimizer, optimizer.replace(), pickle.loads(pickle.dumps(optimizer))}) == 1
    assert optimizer not in (Scaled(), Scaled(scales=given), optimizer.replace(centre=np.ones(2)))


class Sized(Optimizer):
    size: int


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PSO(n_particles=0), "Invalid n_particles=0 for PSO: it should be greater than 0."),
        (
            lambda: BP(learning_rate=-1),
            "Invalid learning_rate=-1 for BP: it should be greater than 0, or it should be 'auto'.",
        ),
        (
            lambda: PSO(horizon=5),
            "Invalid options for PSO: horizon has no effect unless inertia is (first, last).",
        ),
        (Sized, "Sized needs the option 'size'."),
    ],
)
def test_errors_are_in_our_words(make, message):
    with pytest.raises(ValueError, match=r"PSO|BP|Sized") as caught:
        make()
    assert str(caught.value) == message


def test_a_subclass_of_pso_has_its_needs_checked():
    class Guided(PSO):
        needs = frozenset({Differentiable})

    with pytest.raises(ValueError, match="Guided needs a gradient"):
        Guided().check(Function(rastrigin, 2))


def test_no_validator_is_left_for_threads_to_build():
    """With pydantic 2.11, threads that build one at the same time get the base class's."""
    code = """
from swarmlearn import registry
assert all(each.component.__pydantic_complete__ for each in registry.discovery.built_in())
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_printing_gives_the_name():
    assert [str(PSO()), f"{PSO(n_particles=3)}"] == ["PSO()", "PSO(n_particles=3)"]
