"""The logs that engineers have: loops, step tests, integrators, drift and faulty sensors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sysid.plants import lagged, loop, relative_error, response_error, single, switches

from swarmlearn.sysid import ARX, IdentificationWarning

rng = np.random.default_rng


def fit(u, y, *orders, **options):
    return ARX(*orders, random_state=0, **options).fit(u, y)


def test_a_loop_gives_the_plant_and_not_the_controller():
    plants = [fit(*loop(rng(seed), switches(rng(seed), 1500, 100))) for seed in range(7)]
    assert all(plant.has_feedback_.all() and plant.delays_.item() > 0 for plant in plants)
    assert np.median([response_error(p, [0, 0, 0, 0.1], [1, -0.9], 10) for p in plants]) < 0.1
    assert "closed loop" in plants[0].summary()


@pytest.mark.parametrize("pole", [0, 0.9])
def test_feedback_is_found_under_a_setpoint_that_always_moves(pole):
    setpoint = lfilter([0.1], [1, -pole], rng(1).normal(size=1500))
    assert fit(*loop(rng(0), setpoint)).has_feedback_.all()


def test_a_loop_without_excitation_is_named():
    with pytest.warns(IdentificationWarning, match="feedback with a fixed setpoint"):
        plant = fit(*loop(rng(0), np.zeros(1500)))
    assert plant.delays_.item() != 0


@pytest.mark.parametrize("noise", [0, 0.01, 0.1])
def test_feedthrough_is_not_taken_for_feedback(noise):
    u = lfilter([1], [1, -0.8], rng(0).normal(size=800))
    plant = fit(u, lfilter([2, 1], [1, -0.5], u) + noise * rng(1).normal(size=800))
    assert not plant.has_feedback_.any()
    assert plant.terms_["y"]["u(k)"] == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("sensor_noise", [0, 0.1])
def test_a_slightly_unstable_plant_stays_unstable(sensor_noise):
    setpoint, (pushes, noise) = switches(rng(0), 1500, 5), rng(1).normal(size=(2, 1500))
    u, x = np.zeros((2, 1500))
    for k in range(1, 1500):
        x[k] = 1.03 * x[k - 1] + 0.5 * u[k - 1] + 0.05 * pushes[k]
        u[k] = setpoint[k] - 0.8 * (x[k] + sensor_noise * noise[k])
    assert fit(u, x + sensor_noise * noise).poles_[0] == pytest.approx(1.03, abs=0.01)


@pytest.mark.parametrize("before", [2, 30])
def test_a_single_step(before):
    u = 1.0 * (np.arange(300) >= before)
    for seed in range(4):
        y = 20 + 2 * lfilter(*lagged([25, 6], 4), u) + rng(seed).normal(0, 0.04, 300)
        assert fit(u, y).static_gains_.item() == pytest.approx(2, rel=0.05)


def test_an_integrator_gets_its_pole_at_one():
    u = switches(rng(0), 1000, 10)
    plant = fit(u, lfilter([0, 0, 0, 0.1], [1, -1], u) + rng(1).normal(0, 0.2, 1000))
    assert response_error(plant, [0, 0, 0, 0.1], [1, -1], 10) < 0.005
    assert "integrates, by 0." in plant.summary()
    assert plant.process_model().slope.item() == pytest.approx(0.1, rel=0.01)


def test_so_does_an_integrator_of_its_own_noise():
    u = switches(rng(0), 1000, 10)
    plant = fit(u, lfilter([0, 0.1], [1, -1], u + rng(1).normal(0, 0.2, 1000)))
    assert plant.poles_[0] == pytest.approx(1, abs=1e-6)
    assert plant.refinement_ == 0


def test_an_oversampled_plant_and_its_runs_from_noisy_samples():
    u, (b, a) = np.repeat(np.resize([1.0, -1, -1], 20), 300), lagged([200, 60], 20)
    x = lfilter(b, a, u)
    y = x + rng(1).normal(0, 0.05 * x.std(), 6000)
    plant = fit(u[:4000], y[:4000])
    assert response_error(plant, b, a, 300) < 0.02
    assert plant.compare(u[4100:], y[4100:]).free_run_fit > 93
    assert relative_error(plant.simulate(u[4100:], u[:4100], y[:4100]), x[4100:]) < 0.02
    assert relative_error(plant.forecast(u[4100:], y[4100:], 20)[400:], x[4500:]) < 0.03


def test_a_forecast_follows_a_slow_disturbance_and_reads_nothing_later():
    u, y = single([0, 1], [1, -0.6], 1500, sensor_noise=0.1)
    y += lfilter([0.1], [1, -0.995], rng(1).normal(size=1500))
    plant = fit(u, y)
    ahead = plant.forecast(u, y, 4)
    assert np.std((ahead - y)[100:]) < 0.5 * np.std(plant.predict(u) - y)
    spoilt = plant.forecast(u, np.r_[y[:700], -y[700:]], 4)
    assert_allclose(spoilt[:704], ahead[:704], atol=1e-9)
    assert abs(spoilt[704] - ahead[704]) > 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_a_ramp_is_set_aside(seed):
    u = switches(rng(seed), 1000, 25)
    y = lfilter(*lagged([10], 2), u) + np.linspace(0, 4, 1000) + rng(9).normal(0, 0.05, 1000)
    assert fit(u, y).static_gains_.item() == pytest.approx(1, rel=0.03)


def test_a_frozen_sensor_is_set_aside():
    u = switches(rng(0), 1100, 20)
    y = lfilter(*lagged([10], 2), u) + rng(1).normal(0, 0.05, 1100)
    y[500:600] = y[499]
    plant = fit(u, y)
    assert_array_equal(plant.outliers_[:, 0], np.arange(500, 600))
    assert plant.static_gains_.item() == pytest.approx(1, rel=0.02)


def test_a_coarse_or_saturated_sensor_is_not_frozen():
    u = switches(rng(0), 1100, 60)
    y = lfilter(*lagged([10], 2), u)
    assert len(fit(u, np.round(5 * y)).outliers_) < 10
    assert len(fit(u, (y + rng(1).normal(0, 0.05, 1100)).clip(max=0.7)).outliers_) < 10


def test_two_light_modes_with_their_true_structure():
    a = np.poly([0.99 * np.exp(1j * angle) for angle in (0.3, -0.3, 0.45, -0.45)])
    u, y = single([0, 1, 0.5], a, 1500, sensor_noise=0.1)
    assert response_error(fit(u, y, 4, 2, 1), [0, 1, 0.5], a, 2) < 0.02


def test_a_slightly_nonlinear_plant_runs_free_well_whatever_the_seed():
    u = lfilter([0.3], [1, -0.7], rng(0).normal(size=2000))
    y = lfilter(*lagged([12, 3], 1), u + 0.5 * u**2) + rng(1).normal(0, 1e-3, 2000)
    plants = [ARX(random_state=seed).fit(u[:1200], y[:1200]) for seed in range(2)]
    assert_allclose(*(plant.predict(u) for plant in plants), atol=0.01)
    plain = fit(u[:1200], y[:1200], refine=False)
    assert plants[0].score(u[:1200], y[:1200]) > plain.score(u[:1200], y[:1200])
    assert "averaging" in plants[0].summary()


def test_each_experiment_starts_from_its_own_past():
    u, y = single([0, 1], [1, -0.95], 600, sensor_noise=0.003)
    plant = fit(u, y)
    runs = plant.simulate([u[100:150], u[400:450]], [u[:100], u[:400]], [y[:100], y[:400]])
    assert_allclose(runs, [y[100:150], y[400:450]], atol=0.1)
    with pytest.raises(ValueError, match="3 experiments, but u_past holds 2"):
        plant.simulate([u, u, u], [u, u], [y, y])


@pytest.mark.parametrize("dither", [0, 0.01])
def test_tracking_holds_still_while_the_input_rests(dither):
    u = np.r_[switches(rng(0), 2000, 20), 1 + dither * rng(2).normal(size=5000)]
    y = lfilter([0, 0, 0, 0.05], [1, -0.95], u) + rng(1).normal(0, 0.1, 7000)
    plant = fit(u[:2000], y[:2000]).partial_fit(u[2000:2200], y[2000:2200])
    before = plant.coef_
    assert_array_equal(plant.partial_fit(u[2200:], y[2200:]).coef_, before)
    assert response_error(plant, [0, 0, 0, 0.05], [1, -0.95], 20) < 0.05


@pytest.mark.parametrize("lags", [[20], [20, 6]])
def test_a_change_is_tracked_through_sensor_noise(lags):
    u, (b, a) = switches(rng(0), 6000, 20), lagged(lags, 2)
    y = lfilter(b, a, u * np.repeat([1, 1.6], [1500, 4500])) + rng(1).normal(0, 0.05, 6000)
    plant = fit(u[:1500], y[:1500])
    for start in range(1500, 6000, 500):
        plant.partial_fit(u[start : start + 500], y[start : start + 500])
    assert response_error(plant, 1.6 * b, a, 20) < 0.1


@pytest.mark.parametrize(
    ("plant", "noise_pole"), [(lagged([20, 6], 2), 0.95), (([0, 0.1], [1, -1]), 0)]
)
def test_a_steady_stream_keeps_a_slow_disturbance_out_and_an_integrator_in(plant, noise_pole):
    u = switches(rng(0), 6000, 20)
    y = lfilter(*plant, u) + lfilter([0.02], [1, -noise_pole], rng(1).normal(size=6000))
    model = fit(u[:3000], y[:3000]).partial_fit(u[3000:], y[3000:])
    assert response_error(model, *plant, 20) < 0.08


def test_a_filtered_stream_rides_out_a_burst_in_chunks_of_any_size():
    u, y = single([0, 0, 2], [1, -0.8], 1300, sensor_noise=0.03)
    y[1100:1103] = 1e12
    whole, parts = fit(u[:1000], y[:1000]).partial_fit(u[1000:], y[1000:]), fit(u[:1000], y[:1000])
    for start in range(1000, 1300, 3):
        parts.partial_fit(u[start : start + 3], y[start : start + 3])
    assert_allclose(parts.coef_, whole.coef_, rtol=1e-9)
    assert whole.static_gains_.item() == pytest.approx(10, rel=0.05)
