"""Containers, bad records and bad parameters."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.base import clone
from sysid.plants import reference, single

from swarmlearn.sysid import ARX, IdentificationWarning, make_lags, split_at_gaps

U, Y = (np.round(100 * each) for each in reference(300))


def model():
    return ARX(1, 1, [10, 8], random_state=0)


def read_only(table):
    table = table.copy()
    table.flags.writeable = False
    return table


@pytest.mark.parametrize(
    "container",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        pd.DataFrame,
        pl.DataFrame,
        lambda table: pd.DataFrame(table).astype("Int64"),
        lambda table: table.astype(np.float32),
        lambda table: table.astype(int),
        lambda table: table.astype(object),
        lambda table: np.repeat(table, 2, axis=0)[::2],
        lambda table: [table],
    ],
)
def test_containers_give_the_same_model(container):
    assert_array_equal(model().fit(container(U), container(Y)).coef_, model().fit(U, Y).coef_)


def test_the_record_is_left_unchanged():
    u, y = U.copy(), Y.copy()
    y[100] = 1e5
    plant = ARX(random_state=0).fit(u, y)
    plant.compare(u, y), plant.forecast(u, y, 3), plant.partial_fit(u, y)
    assert_array_equal(u, U)
    assert_array_equal(np.delete(y - Y, 100, axis=0), 0)
    assert (y[100] == 1e5).all()


def test_names_are_kept_and_checked():
    u = pd.DataFrame(U, columns=["fuel", "air"])
    plant = model().fit(u, pd.Series(Y[:, 0], name="heat"))
    assert list(plant.terms_["heat"]) == ["heat(k-1)", "fuel(k-10)", "air(k-8)"]
    assert plant.feature_names_in_.tolist() == plant.input_names_ == ["fuel", "air"]
    assert plant.predict(u).shape == (300,)
    with pytest.raises(ValueError, match="has the columns"):
        plant.predict(u[["air", "fuel"]])
    with pytest.raises(ValueError, match=r"1 column\(s\), but 2"):
        plant.predict(U[:, 0])
    assert not hasattr(plant.fit(U, Y), "feature_names_in_")


@pytest.mark.parametrize(
    ("u", "y", "message"),
    [
        (U, Y[:-1], "differ in length: 300 and 299"),
        ([U, U], [Y, Y[1:]], "differ in length in experiment 1"),
        ([U, U], Y, r"2 experiment\(s\), but y holds 1"),
        (U[:12], Y[:12], "too short for the orders"),
        ([U[:9]] * 30, [Y[:9]] * 30, "too short for the orders"),
        (np.where(U > 250, np.inf, U), Y, "u has a gap"),
        (U, np.ma.masked_greater(Y, 250), "y has a gap"),
        (U * [1, 0], Y, "u2 never moves"),
        (U, None, "y needs a row for each sample"),
    ],
)
def test_a_bad_record_is_named_and_loses_nothing(u, y, message):
    plant = model().fit(U, Y)
    before = plant.predict(U)
    with pytest.raises(ValueError, match=message):
        plant.fit(u, y)
    assert_array_equal(plant.predict(U), before)


@pytest.mark.parametrize("n", [1, 2, 5, 10])
def test_a_record_too_short_to_search(n):
    with pytest.raises(ValueError, match="too short"):
        ARX().fit(*single([0, 2], [1, -0.5], n))


@pytest.mark.parametrize("n", [20, 30, 60])
def test_a_short_record_narrows_the_search(n):
    plant = ARX(random_state=0).fit(*single([0, 2], [1, -0.5], n))
    assert plant.terms_["y"] == pytest.approx({"y(k-1)": 0.5, "u(k-1)": 2})


def test_a_search_leaves_out_an_input_that_never_moves():
    u = np.column_stack([U, np.full(300, 0.1)])
    with pytest.warns(IdentificationWarning, match="u3 never moves"):
        plant = ARX(random_state=0).fit(u, Y)
    assert plant.delays_.tolist() == [[10, 8, -1]] * 2
    with pytest.raises(ValueError, match="never moves"):
        ARX().fit(u[:, 2], Y)


@pytest.mark.parametrize("noise", [0, 1])
def test_an_output_that_nothing_drives(noise):
    y = 7 + noise * np.random.default_rng(0).normal(size=300)
    plant = ARX(random_state=0).fit(U, y)
    assert plant.terms_ == {"y": {}}
    assert_allclose(plant.predict(U), y.mean())
    assert "no effect" in plant.partial_fit(U, y).summary(U, y)


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, pl.DataFrame])
def test_gaps_become_joins(container):
    u, y = single([0, 0, 2], [1, -0.5])
    u[[0, 100]], y[[101, 250, 252]] = np.nan, np.nan
    us, ys = split_at_gaps(container(u), container(y))
    assert [len(each) for each in us] == [99, 148, 1, 147]
    assert_allclose(ARX(random_state=0).fit(us, ys).coef_[0], [[0, 0.5, 0], [0, 0, 2]], atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"na": -1},
        {"na": 1.5},
        {"na": [1, 1]},
        {"nb": "many"},
        {"delay": np.inf},
        {"delay": [1, 2, 3]},
        {"delay": [[1], [2, 3]]},
        {"refine": "yes"},
        {"max_delay": -1},
        {"sample_time": 0},
        {"optimizer": "swarm"},
        {"initializer": "nothing"},
        {"regressor": "ridge"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        clone(ARX(**options)).fit(U, Y)


def test_lags_by_hand():
    X, y, names = make_lags([1, 2, 3, 4, 5], [10, 20, 30, 40, 50], na=2, nb=2, delay=2)
    assert names == ["y(k-1)", "y(k-2)", "u(k-2)", "u(k-3)"]
    assert X.tolist() == [[30, 20, 2, 1], [40, 30, 3, 2]]
    assert y.tolist() == [40, 50]
    with pytest.raises(ValueError, match="too short"):
        make_lags([1, 2], [1, 2], delay=2)


def test_a_glitch_in_an_input_is_named_unless_the_plant_felt_it():
    u, y = single([0, 1], [1, -0.8], sensor_noise=0.05)
    glitch = 9999.0 * (np.arange(len(u)) == 200)
    with pytest.warns(IdentificationWarning, match="u is far outside .* sample 200"):
        ARX(random_state=0).fit(u + glitch, y)
    ARX(random_state=0).fit(u + glitch, y + lfilter([0, 1], [1, -0.8], glitch))


def test_signals_with_one_name_keep_their_own_terms():
    u, y = (pd.Series(each, name="value") for each in single([0, 2], [1, -0.5]))
    plant = ARX(1, 1, 1, random_state=0).fit(u, y)
    assert plant.terms_ == {"y": pytest.approx({"y(k-1)": 0.5, "u(k-1)": 2})}
    assert plant.score(u, y) == pytest.approx(1)


@pytest.mark.parametrize("option", [{"n_samples": 0}, {"size": [1, 2, 3]}, {"size": np.eye(2)}])
def test_a_bad_step_is_refused(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        model().fit(U, Y).step_response(**option)
