"""Confidence bands, the Bode plot, and time axes."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from swarmlearn import plot
from swarmlearn.sysid import ARX

U = pd.DataFrame(
    np.random.default_rng(0).normal(size=(400, 2)),
    pd.date_range("2026-01-01", periods=400, freq="min", tz="Europe/Paris"),
    ["$valve$", "idle"],
)
Y = lfilter([0, 0, 1], [1, -0.8], U["$valve$"]) + np.random.default_rng(1).normal(0, 0.5, 400)


@pytest.fixture(scope="module")
def plant():
    yield ARX(random_state=0).fit(U, Y)
    plt.close("all")


def extent(ax):
    return np.quantile(ax.collections[0].get_paths()[0].vertices[:, 1], [0, 1])


def test_a_step_response_lies_in_its_band(plant):
    ends = plant.step_response().interval[:, 0, 0]
    assert_allclose(extent(plot.step_responses(plant)[0, 0]), [ends.min(), ends.max()])


def test_a_bode_plot_shows_the_models_own_numbers(plant):
    result, axes = plant.frequency_response(), plot.bode(plant)
    assert_array_equal(axes[0, 0].lines[0].get_ydata(), result.magnitude[:, 0, 0])
    assert_array_equal(axes[1, 0].lines[0].get_ydata(), result.phase[:, 0, 0])
    assert extent(axes[0, 0])[1] == pytest.approx(result.magnitude_interval.max())
    assert axes[0, 0].get_title() == r"From \$valve\$"
    assert axes[0, 1].texts[0].get_text() == "No effect"


def test_a_simulation_is_drawn_against_the_logs_own_times(plant):
    (ax,) = plot.simulation(plant, U, Y)
    assert ax.lines[0].get_xdata()[-1] == U.index[-1]


def test_a_model_without_intervals_is_drawn_without_bands():
    streamed = ARX(1, 1, 2).partial_fit(U, Y)
    for axes in plot.step_responses(streamed), plot.bode(streamed):
        axes[0, 0].figure.canvas.draw()
        assert not axes[0, 0].collections[0].get_paths()
