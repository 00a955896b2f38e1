"""The parts of the online kernel: whitening, the experts, the change detector and the bank."""

import numpy as np
import pytest
from numba import njit
from scipy.stats import t as student

from swarmlearn.core import Scaling
from swarmlearn.kernels.online import change_detector, experts, rls, whitening
from swarmlearn.kernels.online.state import DETECTOR_EXPERT, RLS_EXPERT, OutputState, StreamState
from swarmlearn.kernels.runtime.simd import load
from swarmlearn.optimizers.vsl.online import learn_rows
from swarmlearn.optimizers.vsl.state import BatchState, Settings

TRUTH, NOISE = np.array([1.0, -2.0, 3.0]), 0.1  # The last weight is the intercept.


@njit
def whiten_rows(state, Z, direction):
    for row in range(len(Z)):
        state.counts[0].n_rows += 1
        found = whitening.whiten(state, Z[row], 1.0, direction, False)
    return found


@njit
def mix(output, errors, error):
    experts.update_mixture(output, load(errors, 0), error)


@njit
def run_rls(output, Z, y, buffer):
    for row in range(len(Z)):
        error = y[row] - (Z[row, :3] * output.weights[:, DETECTOR_EXPERT]).sum()
        change_detector.rls_update(output, Z[row], buffer, error)


@njit
def run_filters(state, Z, y, buffer):
    rls.start(state, False)
    for row in range(len(Z)):
        state.bank_errors[0] = y[row] - Z[row] @ state.bank_weights[0]
        rls.update(state, Z[row], 1.0, buffer)


def padded(Z):
    return np.pad(Z, [(0, 0), (0, -Z.shape[1] % 8)])


def first_output(state):
    return OutputState(state.status, *(getattr(state, name)[0] for name in OutputState._fields[1:]))


@pytest.mark.parametrize("n_terms", [1, 3, 8, 11])
def test_a_novel_row_is_whitened_by_the_inverse_gram_matrix(n_terms):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(60, n_terms)) + rng.normal(size=(60, 1))
    Z[-1] = 5 + np.arange(n_terms) % 2
    state, direction = StreamState.blank(np.zeros((1, n_terms))), padded(Z)[0]
    before, after, novelty = whiten_rows(state, padded(Z), direction)
    expected = np.linalg.solve(Z.T @ Z / 60, Z[-1])
    np.testing.assert_allclose(state.gram[:, :n_terms], Z.T @ Z)
    np.testing.assert_allclose(direction[:n_terms], expected, rtol=1e-6)
    assert before > after == pytest.approx(Z[-1] @ expected)
    assert novelty == pytest.approx(1 / 60)


def test_one_spike_is_clipped_and_a_second_is_believed():
    state, direction = StreamState.blank(np.zeros((1, 1))), np.zeros(8)
    whiten_rows(state, padded(np.r_[np.ones(100), 1e6][:, None]), direction)
    assert state.gram[0, 0] < 101 * 100
    whiten_rows(state, padded(np.array([[1e6]])), direction)
    assert state.gram[0, 0] == pytest.approx(1e12)


def test_the_mixture_follows_bayes_rule_with_a_fixed_share():
    rng = np.random.default_rng(0)
    output = first_output(StreamState.blank(np.zeros((1, 3))))
    prior, errors = rng.dirichlet(np.ones(8)), rng.normal(size=8)
    output.mixture[:], output.status["variance"] = prior, 0.5
    mix(output, errors, 0.3)
    posterior = (prior + 2e-4 * (np.arange(8) < 7)) * student.pdf(errors, 3, scale=0.5**0.5)
    expected = posterior / posterior.sum()
    np.testing.assert_allclose(output.mixture, expected)


def test_the_detectors_rls_is_ridge_regression():
    rng = np.random.default_rng(0)
    Z, y = rng.normal(size=(20, 3)), rng.normal(size=20)
    output = first_output(StreamState.blank(np.zeros((1, 3))))
    output.rls_covariance[:], output.status["rls_noise"] = np.eye(3, 8), 0.7
    run_rls(output, padded(Z), y, np.zeros(8))
    expected = np.linalg.solve(Z.T @ Z + 0.7 * np.eye(3), Z.T @ y)
    np.testing.assert_allclose(output.weights[:, DETECTOR_EXPERT], expected)


@pytest.mark.parametrize("n_terms", [1, 4, 11])
def test_the_banks_filters_are_least_squares_with_their_memories(n_terms):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(50, n_terms)) + rng.normal(size=(50, 1))
    y = rng.normal(size=50)
    state = StreamState.blank(np.zeros((1, n_terms)))
    state.gram[:, :n_terms], state.counts["gram_weight"] = Z[:30].T @ Z[:30], 30
    state.bank_weights[0] = np.linalg.lstsq(Z[:30], y[:30])[0][:, None]
    run_filters(state, Z[30:], y[30:], np.zeros((n_terms, 8)))
    for lane in np.flatnonzero(rls.WALK == 0):
        weights = rls.FORGETTING[lane] ** np.minimum(np.arange(50)[::-1], 20)
        weights[:30] /= max(30 * (1 - rls.FORGETTING[lane]), 1)  # The first rows fill its memory.
        roots = np.sqrt(weights)
        expected = np.linalg.lstsq(Z * roots[:, None], y * roots)[0]
        np.testing.assert_allclose(state.bank_weights[0, :, lane], expected, atol=1e-6)


class Stream:
    """The whole kernel, after a fit to 1,000 rows of a plant with white inputs."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        fit = BatchState(*np.array([[NOISE], [np.inf], [np.inf]]), 1000, 1000, np.eye(3))
        self.state = fit.to_stream(TRUTH[None])
        self.status, self.mixture = self.state.status[0], self.state.mixture[0]
        self.feed(50)

    def feed(self, n_rows, change=0.0, outliers=0.0, X=None, noise=NOISE):
        """Learn rows of the plant whose weights are off by ``change``, and give the errors."""
        X = self.rng.normal(size=(n_rows, 2)) if X is None else np.array(X, float)
        y = (np.c_[X, np.ones(n_rows)] * (TRUTH + change)).sum(axis=1)
        rows = X, (y + outliers + self.rng.normal(0, noise, n_rows))[:, None], np.ones(n_rows)
        settings = Settings("auto", "auto", 0.05, None, 0.5, False)
        scalings = Scaling.identity(2), Scaling.identity(1)
        self.coef, predictions, _ = learn_rows(self.state, settings, scalings, rows)
        return predictions[:, 0] - y


def drift(n_rows):
    return np.outer(np.arange(n_rows), [0.005, 0, 0])


def test_a_steady_stream_relies_on_the_rls_expert():
    stream = Stream()
    stream.feed(1000)
    assert stream.mixture.argmax() == RLS_EXPERT
    assert stream.mixture.sum() == pytest.approx(1)


def test_a_drifting_stream_learns_the_trend():
    stream = Stream()
    errors = stream.feed(1500, drift(1500))
    assert stream.state.trends[0, 0] @ stream.mixture == pytest.approx(0.005, rel=0.2)
    assert errors[500:].std() < NOISE / 2


def test_a_trend_fades_while_a_stream_has_no_input():
    stream = Stream()
    stream.feed(1000, drift(1000))
    stream.feed(3000, X=np.zeros((3000, 2)))
    assert abs(stream.state.trends[0, 0] @ stream.mixture) < 1e-4


def test_weak_experts_keep_up_with_a_stream():
    stream = Stream()
    stream.feed(1000, drift(1000))
    assert stream.state.weights[0, 0, RLS_EXPERT] == pytest.approx(stream.coef[0], abs=0.5)


def test_an_outlier_in_a_stream_is_a_false_alarm():
    stream = Stream()
    stream.feed(1, outliers=10)
    assert stream.status["odds"] == 1
    assert np.abs(stream.feed(5)).max() < NOISE / 2
    assert stream.mixture[DETECTOR_EXPERT] == 0
    assert stream.status["false_alarms"] == pytest.approx(1, abs=0.02)


def test_an_ordinary_error_in_a_stream_is_no_false_alarm():
    stream = Stream()
    stream.feed(2000)
    assert stream.status["false_alarms"] < 0.01


def test_a_switch_in_a_stream_is_accepted_and_handed_over():
    stream = Stream()
    stream.feed(8, change=2)
    assert stream.mixture[DETECTOR_EXPERT] > 0.9
    stream.feed(40, change=2)
    assert stream.mixture[DETECTOR_EXPERT] == 0
    np.testing.assert_allclose(stream.coef, TRUTH + 2, atol=NOISE)


@pytest.mark.parametrize(("false_alarms", "accepted"), [(0, True), (100, False)])
def test_false_alarms_make_a_stream_ask_for_more_evidence(false_alarms, accepted):
    stream = Stream()
    stream.status["false_alarms"] = false_alarms
    stream.feed(2, change=1, X=np.ones((2, 2)))
    assert (stream.status["hold_rows"] > 0) == accepted


def test_the_other_experts_keep_a_share_when_a_stream_accepts_a_change():
    stream = Stream()
    stream.feed(2, change=1, X=np.ones((2, 2)))
    assert stream.mixture[:DETECTOR_EXPERT].sum() == pytest.approx(0.01)


def test_an_alarm_in_a_stream_lasts_while_the_errors_are_large():
    stream = Stream()
    stream.feed(2, outliers=np.array([2, -2]), X=np.zeros((2, 2)))
    assert 0 < stream.status["odds"] < 0.8


def test_a_far_larger_error_in_a_stream_is_a_new_alarm():
    stream = Stream()
    stream.feed(2, outliers=np.array([0.5, 50]), X=np.zeros((2, 2)))
    assert stream.status["rls_unit"] > 1000


def test_an_outlier_just_after_a_switch_in_a_stream_is_ignored():
    stream = Stream()
    stream.feed(15, change=2)
    stream.feed(1, change=2, outliers=100)
    np.testing.assert_allclose(stream.coef, TRUTH + 2, atol=NOISE)


def test_a_stream_may_blame_the_offset_for_an_error_on_an_unusual_row():
    stream = Stream()
    stream.feed(1, change=[0, 0, 5], X=[[12, 0]])
    assert stream.state.weights[0, 2, DETECTOR_EXPERT] > TRUTH[2] + 2


def test_a_stream_expects_a_larger_error_on_an_unusual_row():
    stream = Stream()
    stream.feed(1, outliers=4 * NOISE, X=[[100, 0]], noise=0)
    assert stream.status["outlier_run"] == 0


def test_outliers_in_a_stream_hardly_raise_its_variance():
    stream = Stream()
    stream.feed(600, outliers=10 * (np.arange(600) % 5 == 0))
    assert stream.status["variance"] < 2 * NOISE**2


def test_a_stream_believes_a_long_run_of_large_errors():
    stream = Stream()
    stream.feed(50, noise=100 * NOISE)
    assert stream.status["variance"] > 1000 * NOISE**2


def test_a_stream_forgets_old_inputs_and_adds_few_of_the_new():
    stream = Stream()
    stream.feed(10_000, X=0.5 * stream.rng.normal(size=(10_000, 2)))
    np.testing.assert_allclose(stream.state.precision.diagonal(), [4, 4, 1], rtol=0.25)
    assert stream.state.counts["gram_weight"] < 2000
    sums = set()
    for _ in range(80):
        stream.feed(1, X=[[0.5, 0.5]])
        sums.add(stream.state.gram[0, 0])
    assert 3 < len(sums) < 20


def test_the_bank_sleeps_while_it_is_of_no_use_and_wakes_on_correlated_errors():
    stream = Stream()
    assert stream.state.counts["bank_rows"] > 0
    stream.feed(3000)
    assert stream.state.counts["bank_rows"] == 0
    stream.feed(100, outliers=0.1 * np.sin(np.arange(100) / 3), noise=0)
    assert stream.state.counts["bank_rows"] > 0
