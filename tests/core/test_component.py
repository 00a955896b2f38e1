import pickle

import numpy as np
import pytest
from sklearn.base import clone

from swarmlearn import registry
from swarmlearn.initializers import PSOInit, RandomRange
from swarmlearn.optimizers import PSO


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
