import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import rosen
from scipy.signal import lfilter
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from swarmlearn import PSOMLPClassifier, PSOVSLAdalineRegressor, compare, minimize, plot
from swarmlearn.core import Optimizer
from swarmlearn.optimizers import VSL
from swarmlearn.sysid import ARX

X, y = load_iris(return_X_y=True)
ODD = r"_cost in $ of \frac{ $"


@pytest.fixture(autouse=True)
def _drawn_and_closed():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()  # Text that was taken for mathematics fails here.
    plt.close("all")


@pytest.fixture(scope="module")
def identified():
    rng = np.random.default_rng(0)
    u = pd.DataFrame(rng.normal(size=(400, 2)), columns=[ODD, "valve"])
    level = lfilter([0, 0, 1], [1, -0.8], u[ODD]) + lfilter([0, -0.5], [1, -0.8], u["valve"])
    y = pd.DataFrame({"$level$": level + rng.normal(0, 0.05, 400)})
    return ARX(1, 1, [2, 1]).fit(u, y), u, y


def labels(ax):
    return [text.get_text().replace(r"\$", "$") for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(("by", "curve"), [("evaluation", "eval_curve"), ("time", "time_curve")])
def test_loss_curves_of_estimators_pipelines_and_searches(by, curve):
    network = PSOMLPClassifier(5, random_state=0).fit(X, y)
    result = minimize(rosen, [(-2, 2)] * 2, max_iter=9, random_state=0)
    _, given = plt.subplots()
    ax = plot.loss_curves({ODD: network, "piped": make_pipeline(network), 3: result}, by, given)
    assert ax is given
    assert labels(ax) == [ODD, "piped", "3"]
    assert list(ax.lines[1].get_xdata()) == getattr(network.state_, curve)
    assert list(ax.lines[2].get_ydata()) == list(result.loss_curve)
    assert labels(plot.loss_curves(network)) == ["CooperativePSO"]
    assert len(plot.loss_curves(result).lines) == 1


def test_losses_below_zero_are_not_lost_on_a_log_scale():
    result = minimize(lambda x: x[0] ** 2 - 5, [(-2, 2)], max_iter=9, random_state=0)
    assert plot.loss_curves([result, result]).get_yscale() == "linear"


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(NotFittedError):
        plot.loss_curves(PSOMLPClassifier())


def test_diversity_falls_as_a_swarm_gathers():
    network, search = plot.Diversity(), plot.Diversity()
    model = PSOMLPClassifier(3, optimizer="pso", callback=network, random_state=0)
    model.set_params(optimizer__inertia=0.4).fit(X, y)
    minimize(rosen, [(-2, 2)] * 2, optimizer="pso", max_iter=200, callback=search, random_state=0)
    for line in plot.diversity([network, search]).lines:
        assert line.get_ydata()[-1] < 0.3 * line.get_ydata()[0]
    with pytest.raises(ValueError, match="optimizer='pso'"):
        PSOMLPClassifier(3, callback=plot.Diversity()).fit(X, y)


def test_the_animation_has_a_frame_for_each_iteration(tmp_path):
    from PIL import Image

    _, ax = plt.subplots(figsize=(2, 2))
    animation = plot.animate_swarm(
        lambda x: rosen(x) if x[0] > -1 else np.nan, [(-2, 2)] * 2, ax, max_iter=3, random_state=0
    )
    animation.save(tmp_path / "swarm.gif", writer="pillow")
    with Image.open(tmp_path / "swarm.gif") as image:
        assert image.n_frames == 3
    assert len(ax.lines[0].get_xdata()) == 40


def test_the_sliding_path_shows_a_binding_limit():
    optimizer = VSL(mode="online", max_norm=0.3, keep_trajectory=True)
    regressor = PSOVSLAdalineRegressor(optimizer=optimizer, initializer="zeros", max_iter=1).fit(
        X[:, :3], X[:, 3]
    )
    ax = plot.sliding_path(regressor)
    assert np.array_equal(ax.lines[0].get_xdata(), regressor.trajectory_.norm[:, 0])
    assert labels(ax) == ["Error surface", "Norm surface"]


def test_plant_plots_show_the_models_own_numbers(identified):
    plant, u, y = identified
    (ax,) = plot.simulation(plant, u, y)
    assert np.array_equal(ax.lines[1].get_ydata(), plant.compare(u, y).simulated[:, 0])
    steps = plot.step_responses(plant, 60)
    np.testing.assert_allclose(
        [ax.lines[1].get_ydata()[-1] for ax in steps[0]], [5, -2.5], rtol=0.05
    )
    bars = plot.residual_tests(plant, u, y, 10)[0, 2].containers[0]
    np.testing.assert_allclose(
        bars.datavalues, plant.residual_tests(u, y, 10).cross_correlation[:, 0, 1]
    )
    with pytest.raises(ValueError, match="needs 1 × 2 axes"):
        plot.step_responses(plant, axes=plt.subplots()[1])


def test_convergence_shows_each_median_in_its_band():
    problems = {ODD: (rosen, [(-2, 2)] * 2), "below zero": (lambda x: x[0] - 5, [(0, 1)])}
    result = compare({ODD: "pso", "de": "de"}, problems, max_evals=200, n_runs=5, random_state=0)
    first, second = plot.convergence(result)
    assert labels(first) == [ODD, "de"]
    assert (first.get_yscale(), second.get_yscale()) == ("log", "linear")
    assert [line.get_xydata()[-1].tolist() for line in first.lines] == [
        [200, median] for median in result.medians[0]
    ]
    band = first.collections[1].get_paths()[0].vertices
    assert set(np.sort(result.values[0, 1])[[1, 3]]) <= set(band[band[:, 0] == 200, 1])
    _, given = plt.subplots()
    assert plot.convergence(result, "below zero", given).tolist() == [given]
    with pytest.raises(ValueError, match="Did you mean 'below zero'"):
        plot.convergence(result, "below")


def test_diversity_reads_a_plugins_memory_or_says_what_it_needs():
    class Cloud(Optimizer):
        def ask(self, state):
            state.memory = {"points": state.best_x + np.eye(len(state.best_x))[0] * [[-2], [2]]}
            return state.memory["points"]

    model = PSOMLPClassifier(2, alpha=1, optimizer=Cloud(), max_evals=7)
    spread = plot.Diversity(lambda memory: memory["points"])
    model.set_params(callback=spread).fit(X, y)
    assert spread.curve == pytest.approx([2, 2, 2])
    with pytest.raises(ValueError, match=r"Diversity\(lambda memory"):
        model.set_params(callback=plot.Diversity()).fit(X, y)
    with pytest.raises(ValueError, match="named space"):
        minimize(lambda x: x["a"], {"a": range(999)}, callback=plot.Diversity(), max_iter=1)
