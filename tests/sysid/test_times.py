"""Logs with times: their order, alignment, gaps and spacing, and the index of the results."""

from datetime import timedelta
from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sysid.plants import levels

from swarmlearn.sysid import ARX, make_lags

N = 600
U = levels(N, 1)[:, 0]
Y = lfilter([0, 0, 0, 2], [1, -0.8], U + np.random.default_rng(1).normal(0, 0.02, N))
TIMES = pd.date_range("2026-10-24 20:00", periods=N, freq="min")
LOG = pd.DataFrame({"valve": U, "level": Y}, TIMES)
IN_BERLIN = LOG.tz_localize("UTC").tz_convert("Europe/Berlin")  # Summer time ends within it.


def fit(log, y=None, **options):
    u = log[[name for name in log.columns if name != "level"]]
    return ARX(random_state=0, **options).fit(u, log[["level"]] if y is None else y)


def jittered(size):
    return TIMES + pd.to_timedelta(np.random.default_rng(0).uniform(-size, size, N), "s")


def from_csv(log, **options):
    return pd.read_csv(StringIO(log.rename_axis("when").to_csv()), **options)


def assert_is_the_plant(plant, tolerance):
    assert plant.delays_.tolist() == [[3]]
    assert plant.static_gains_.item() == pytest.approx(10, rel=tolerance)
    assert plant.sample_time_ == pytest.approx(60, rel=1e-3)


@pytest.fixture(scope="module")
def plant():
    return fit(LOG)


SAME = {
    "newest first": LOG[::-1],
    "shuffled": LOG.sample(frac=1, random_state=0),
    "repeated rows": LOG.iloc[np.sort(np.r_[:N, :N:9])],
    "overlapping files": pd.concat([LOG[:400], LOG[300:]]),
    "files in the wrong order": pd.concat([LOG[300:], LOG[:300]]),
    "time zone": IN_BERLIN,
    "durations": LOG.set_axis(TIMES - TIMES[0]),
    "periods": LOG.to_period(),
    "seconds": LOG.set_axis(60.0 * np.arange(N) + 1.7e9),
    "named integers": LOG.set_axis(pd.Index(60 * np.arange(N), name="Time (s)")),
    "jitter": LOG.set_axis(jittered(12)),
    "a column": LOG.reset_index()[::-1],
    "a column of numbers": LOG.reset_index(drop=True).assign(time=60 * np.arange(N)),
    "text": from_csv(LOG[::-1]),
    "text with two offsets": from_csv(IN_BERLIN, index_col=0),
    "polars": pl.DataFrame({"when": TIMES.to_numpy(), "valve": U, "level": Y}).reverse(),
    "an empty row": pd.concat([LOG, pd.DataFrame(np.nan, [pd.NaT], LOG.columns)]),
}


@pytest.mark.parametrize("form", SAME)
def test_any_form_of_a_log_gives_the_same_model(form, plant):
    other = fit(SAME[form])
    assert_allclose(other.coef_, plant.coef_, rtol=1e-6)
    assert other.sample_time_ == pytest.approx(60, rel=1e-3)
    assert other.input_names_ == ["valve"]


@pytest.mark.parametrize(
    "log",
    [
        pytest.param(LOG.drop(TIMES[200:290]), id="a long gap"),
        pytest.param(LOG.sample(frac=0.93, random_state=0), id="scattered rows are lost"),
        pytest.param(LOG.assign(level=LOG.level.sample(frac=0.8, random_state=0)), id="NaN in y"),
        pytest.param(LOG.assign(valve=LOG.valve.drop(TIMES[98:130])), id="NaN in u"),
        pytest.param(IN_BERLIN.tz_localize(None), id="the clock is put back"),
        pytest.param(LOG.rename({TIMES[77]: pd.Timestamp(0)}), id="a stamp from 1970"),
        pytest.param(pd.concat([LOG[:300], LOG[330:].set_axis(TIMES[:270])]), id="two runs"),
    ],
)
def test_gaps_and_restarts_are_bridged_or_cut(log):
    assert_is_the_plant(fit(log), 0.02)


def test_dropped_rows_are_gaps_without_times_too():
    log = LOG.reset_index(drop=True).drop(np.r_[100:107, 303:350])
    assert fit(log).terms_["level"] == pytest.approx({"level(k-1)": 0.8, "valve(k-3)": 2}, rel=0.01)
    assert isinstance(fit(log).predict(log[["valve"]]), np.ndarray)


@pytest.mark.parametrize(
    "u",
    [
        pytest.param(LOG[["valve"]][7:], id="it starts later"),
        pytest.param(LOG[["valve"]][::5], id="only its changes are logged"),
        pytest.param(LOG[["valve"]].resample("20s").ffill(), id="it is logged faster"),
        pytest.param(LOG[["valve"]].shift(freq="4s"), id="its clock is a little late"),
        pytest.param(IN_BERLIN[["valve"]], id="it is in another time zone"),
    ],
)
def test_the_inputs_are_aligned_with_the_outputs(u):
    y = LOG[["level"]][:-3].tz_localize("UTC" if u.index.tz else None)
    assert_is_the_plant(fit(u, y), 0.01)


def test_uneven_times_are_resampled():
    rng = np.random.default_rng(0)
    rows = np.cumsum(rng.integers(5, 30, 700))
    u = np.repeat(levels(700, 1, hold=12)[:, 0], np.diff(rows, prepend=0))
    y = lfilter([0, 1 - np.exp(-1 / 150)], [1, -np.exp(-1 / 150)], u)
    rows = np.r_[0, rows[:-1]]
    log = pd.DataFrame({"valve": u[rows], "level": y[rows]}, pd.to_timedelta(rows, "s"))
    process = fit(log).process_model()
    assert_allclose([process.gain.item(), process.time_constant.item()], [1, 150], rtol=0.04)


@pytest.mark.parametrize(
    "step", [timedelta(minutes=5), pd.Timedelta("5min"), np.timedelta64(5, "m")]
)
def test_a_duration_as_the_sample_time_resamples(step):
    coarse = fit(LOG, sample_time=step)
    assert coarse.to_scipy().dt == 300
    assert coarse.static_gains_.item() == pytest.approx(10, rel=0.02)
    assert ARX(1, 1, 3, sample_time=step).fit(U, Y).sample_time_ == 300


def test_a_number_as_the_sample_time_sets_the_unit(plant):
    in_minutes = fit(LOG, sample_time=1)
    assert_array_equal(in_minutes.coef_, plant.coef_)
    assert in_minutes.process_model().dead_time == pytest.approx(2, abs=0.05)


def test_results_carry_the_index(plant):
    log = IN_BERLIN[::-1]
    u, y = log[["valve"]], log[["level"]]
    for run, plain in [
        (plant.predict(u), plant.predict(U)),
        (plant.forecast(u, y, 3), plant.forecast(U, Y, 3)),
        (plant.simulate(u[:100], u[100:], y[100:]), plant.simulate(U[500:], U[:500], Y[:500])),
    ]:
        assert run.index.equals(log.index[: len(run)])
        assert list(run.columns) == ["level"]
        assert_allclose(run[::-1], plain)
    assert plant.compare(u, y).time.equals(IN_BERLIN.index[3:])
    assert ARX(1, 1, 3).fit(LOG.valve, LOG.level).predict(LOG.valve).name == "level"


def test_a_later_log_is_resampled_at_the_models_rate(plant):
    fine = LOG[["valve"]].resample("30s").ffill()
    assert_allclose(plant.predict(fine)[::2], plant.predict(U), atol=1e-9)


def test_outliers_are_listed_by_the_users_rows():
    log = LOG[::-1].copy()
    log.iloc[100, 1] = 500
    assert fit(log).outliers_.tolist() == [[100, 0]]


def test_lags_do_not_cross_a_gap():
    log = LOG.drop(TIMES[200:290])
    assert len(make_lags(log.valve, log.level, 1, 1, 3).X) == len(log) - 2 * 3


def test_a_stream_finds_its_gaps_and_its_repeats():
    def streamed(*pieces):
        model = fit(LOG[:300])
        for rows, is_new in pieces:
            model.partial_fit(rows[["valve"]], rows[["level"]], new_experiment=is_new)
        return model.coef_

    plain = LOG.reset_index(drop=True)
    expected = streamed((plain[300:400], False), (plain[450:], True))
    assert_array_equal(streamed((LOG[290:400], False), (LOG[450:], False)), expected)


def test_a_stream_of_single_rows_finds_its_sample_time():
    model = ARX(1, 1, 3)
    for row in range(40):
        model.partial_fit(LOG.valve[row : row + 1], LOG.level[row : row + 1])
    assert model.sample_time_ == 60
    assert_array_equal(model.coef_, ARX(1, 1, 3).partial_fit(U[:40], Y[:40]).coef_)


@pytest.mark.parametrize(
    ("u", "y", "message"),
    [
        (TIMES.to_series(), Y, "u holds only times"),
        (pl.Series(TIMES.to_numpy()), Y, "u holds only times"),
        (LOG.valve[:200], LOG.level[300:], "no times in common"),
        (IN_BERLIN.valve, LOG.level, "times of u have a time zone"),
        (LOG.valve, IN_BERLIN.level.rename(str), "times of y have a time zone"),
        (LOG.valve, Y[1:], "differ in length"),
        (LOG.valve.set_axis(TIMES.floor("5min")), Y, "times are too coarse"),
        (
            LOG.valve.set_axis(TIMES.strftime("%d/%m/%Y %H:%M")),
            Y,
            "'24/10/2026 20:00' is not in ISO",
        ),
        (LOG.assign(level="1,5"), Y, "Column 'level' of u must hold numbers"),
        (LOG.valve.set_axis([np.zeros(N), TIMES]), Y, "several levels"),
        (LOG.valve, LOG.level * np.nan, "has no value"),
    ],
)
def test_a_log_that_cannot_be_read_names_the_cause(u, y, message):
    with pytest.raises(ValueError, match=message):
        ARX().fit(u, y)


@pytest.mark.parametrize("names", [["t"], ["t", "p"]])
def test_a_temperature_called_t_is_no_time(names):
    step = np.repeat([0.0, 1.0], [5, 80])
    y = pd.DataFrame({"t": lfilter([0, 0.1], [1, -0.9], step), "p": np.roll(step, 1) * step})
    plant = ARX(random_state=0).fit(step, y[names])
    assert plant.output_names_ == names
    assert_allclose(plant.static_gains_, 1, rtol=1e-3)


def test_a_pipeline_scores_under_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), ARX(1, 1, 3)).fit(U[:, None], Y)
        assert pipeline.score(U[:, None], Y) > 0.99
