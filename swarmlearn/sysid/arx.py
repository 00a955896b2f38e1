"""The estimator. It validates its parameters, calls `identify`, and publishes the result."""

from __future__ import annotations  # Or help(ARX) spells out ArrayLike for each order.

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from swarmlearn.core import Component, Initializer, Optimizer
from swarmlearn.core.state import Seed
from swarmlearn.estimators import PSOVSLAdalineRegressor
from swarmlearn.estimators.parameters import ComponentEstimator
from swarmlearn.optimizers import PSO
from swarmlearn.sysid.estimation.pipeline import identify
from swarmlearn.sysid.estimation.settings import Settings
from swarmlearn.sysid.estimation.tracking import Identification, start_stream, track
from swarmlearn.sysid.model import responses, runs
from swarmlearn.sysid.model.plant import PlantModel
from swarmlearn.sysid.model.process import ProcessModel, process_model
from swarmlearn.sysid.model.responses import FrequencyResponse, StepResponse
from swarmlearn.sysid.reports import diagnostics
from swarmlearn.sysid.reports.cautions import IdentificationWarning, all_cautions
from swarmlearn.sysid.reports.diagnostics import Comparison, FitReport, ResidualTests
from swarmlearn.sysid.reports.summary import summary
from swarmlearn.utils.blas import one_blas_thread
from swarmlearn.utils.validation import Auto, is_auto

_DIVERGED = 1e100  # A free run beyond this has diverged, and its squares could overflow.


def _from_model(read: Callable[[PlantModel], Any]) -> Any:
    return property(lambda plant: read(plant._fitted().model))


def _from_report(read: Callable[[FitReport], Any]) -> Any:
    return property(lambda plant: read(plant._fitted().report))


@dataclass(eq=False, repr=False)
class ARX(RegressorMixin, ComponentEstimator):  # type: ignore[misc]
    """A plant's difference equations, identified from logged inputs and outputs.

    This is an autoregressive model with exogenous inputs. For each output i, with j over the
    outputs and m over the inputs::

        yᵢ(k) = cᵢ + Σⱼ Σ aᵢⱼₗ·yⱼ(k − l) + Σₘ Σ bᵢₘₗ·uₘ(k − l)
                   l = 1 … naᵢⱼ            l = delayᵢₘ … delayᵢₘ + nbᵢₘ − 1

    Parameters
    ----------
    na : int, array-like of shape (n_outputs, n_outputs) or "auto", default="auto"
        How many lags of each output each equation reads. "auto" searches for them.
    nb, delay : int, array-like of shape ([n_outputs,] n_inputs) or "auto", default="auto"
        How many lags of each input it reads, and the first of them. A delay of 0 is feedthrough.
        These are MATLAB's ``nb`` and ``nk``.
    regressor : estimator or None, default=None
        Any scikit-learn regressor or pipeline. It is cloned for each output, and fitted to
        standardised lags. None is `~swarmlearn.PSOVSLAdalineRegressor`. A nonlinear one learns
        what least squares leaves, and gives a nonlinear model.
    refine : bool or "auto", default="auto"
        Whether to fit the plant again with a model of its noise and its initial state, by the
        prediction-error method. "auto" keeps the regressor's fit unless that is better.
    repair_outliers : bool, default=True
        Whether the fit finds outliers and frozen readings in y, and sets them aside. For a
        nonlinear model, only outliers larger than the output's usual range count.
    max_order : int or "auto", default="auto"
        The highest na and nb searched. "auto" is 10, or less for a short record.
    max_delay : int or "auto", default="auto"
        The longest delay searched. "auto" is 24 to 40 as the record grows, and at most a third of
        the record.
    optimizer : str or Optimizer, default="auto"
        What searches the orders and delays: a registered name, or an instance of any optimizer
        that needs only losses. "auto" is `~swarmlearn.optimizers.PSO` with 20 particles.
    initializer : str or Initializer, default="auto"
        What proposes the search's starting points, after the two that one-step fits supply. "auto"
        is the optimizer's choice.
    max_iter : int, default=25
        The most iterations of the optimizer, in the search for one equation.
    sample_time : float, timedelta or "auto", default="auto"
        The time between samples. "auto" takes it from the log's times, in seconds if they are
        dates, and is 1 without any. A timedelta also resamples such a log. A number only sets the
        unit of the results. Delays are always in samples.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the search, and a regressor that has no seed of its own.

    Attributes
    ----------
    na_, nb_, delays_ : ndarray of int
        The structure, with a row for each output. The delay is −1 where an equation does not read
        that input.
    has_effect_ : ndarray of bool, of shape (n_outputs, n_inputs)
        Whether an input reaches an output, directly or through other outputs.
    coef_, standard_errors_ : ndarray of shape (n_outputs, n_outputs + n_inputs, longest lag + 1)
        ``coef_[i, j, lag]`` multiplies signal j, outputs first, in the equation of output i.
    intercept_ : ndarray of shape (n_outputs,)
        The constant of each equation.
    terms_ : dict
        The coefficients by name, as in ``terms_["level"]["flow(k-2)"]``.
    static_gains_ : ndarray of shape (n_outputs, n_inputs)
        How far each output settles from a unit step of each input. For a nonlinear model, they are
        those of a small step from the operating point.
    poles_ : ndarray of complex
        Largest first, without those at zero. Only a linear model has them.
    static_gain_intervals_, pole_intervals_ : ndarray
        The ends of their 95% confidence intervals, along a last axis. A pole's are two corners in
        the complex plane. They are NaN for a nonlinear model, and after `partial_fit`.
    sample_time_ : float
        The time between samples.
    has_feedback_ : ndarray of bool, of shape (n_inputs,)
        Whether a controller set that input from the outputs. It is None without a `fit`.
    is_linear_, is_stable_ : bool
        Only a linear model has the second.
    u_offset_, y_offset_ : ndarray
        The operating point: the mean inputs, and the outputs that they lead to.
    free_run_fit_, one_step_fit_, held_out_fit_ : ndarray of shape (n_outputs,)
        In percent, on the training record without its sensors' outliers. The last is of free runs
        on thirds of it that the coefficients had not seen.
    residual_tests_ : ResidualTests or None
        On the training record. After `partial_fit` it is None, and fits and errors are NaN.
    refinement_ : float
        0 if the coefficients are the regressor's, and 1 if they were refined.
    outliers_ : ndarray of shape (n_outliers, 2)
        The row and the output of each outlier and each frozen reading.
    cautions_ : list of str
        Every reason to doubt the model, as `summary` lists them.
    regressors_ : list of estimators
        The fitted regressor of each output.
    input_names_, output_names_ : list of str
        The names of a DataFrame's columns, or else "u1", "u2" and so on.
    n_samples_seen_ : int
        The samples given to `fit`, and to `partial_fit` since.
    n_features_in_ : int
        The number of inputs.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the inputs, if u had any.

    See Also
    --------
    make_lags : The regression table of an ARX model, on its own.
    split_at_gaps : Cut a record into experiments at its missing values.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> u = np.random.default_rng(0).normal(size=300)
    >>> y = lfilter([0, 0, 0, 2], [1, -0.5], u)
    >>> plant = ARX(random_state=0).fit(u, y)
    >>> {term: round(value, 3) for term, value in plant.terms_["y"].items()}
    {'y(k-1)': 0.5, 'u(k-3)': 2.0}
    """

    na: ArrayLike | Auto = "auto"
    nb: ArrayLike | Auto = "auto"
    delay: ArrayLike | Auto = "auto"
    _: KW_ONLY
    regressor: Any = None
    refine: bool | Auto = "auto"
    repair_outliers: bool = True
    max_order: int | Auto = "auto"
    max_delay: int | Auto = "auto"
    optimizer: str | Optimizer = "auto"
    initializer: str | Initializer = "auto"
    max_iter: int = 25
    sample_time: float | timedelta | Auto = "auto"
    random_state: Seed = None

    # scikit-learn would take the inputs, which it knows as X, for metadata to route.
    __metadata_request__fit: ClassVar = {"u": UNUSED}
    __metadata_request__partial_fit: ClassVar = {"u": UNUSED}
    __metadata_request__predict: ClassVar = {"u": UNUSED}
    __metadata_request__score: ClassVar = {"u": UNUSED}

    na_ = _from_model(lambda model: model.narx.structure.na.copy())
    nb_ = _from_model(lambda model: model.narx.structure.nb.copy())
    delays_ = _from_model(lambda m: np.where(m.narx.structure.nb, m.narx.structure.delay, -1))
    has_effect_ = _from_model(lambda model: model.narx.structure.has_effect)
    coef_ = _from_model(lambda model: model.coef)
    intercept_ = _from_model(lambda model: model.intercept)
    terms_ = _from_model(lambda model: model.terms)
    static_gains_ = _from_model(responses.static_gains)
    static_gain_intervals_ = _from_model(responses.static_gain_intervals)
    pole_intervals_ = _from_model(responses.pole_intervals)
    sample_time_ = _from_model(lambda model: model.sample_time)
    poles_ = _from_model(lambda model: model.poles)
    is_linear_ = _from_model(lambda model: not model.narx.correction)
    is_stable_ = _from_model(lambda model: bool((abs(model.poles) < 1).all()))
    u_offset_ = _from_model(lambda model: model.inputs.scaling.center.copy())
    y_offset_ = _from_model(lambda m: m.outputs.scaling.inverse_transform(m.operating_point))
    regressors_ = _from_model(lambda model: list(model.narx.regressors))
    input_names_ = _from_model(lambda model: list(model.inputs.names))
    output_names_ = _from_model(lambda model: list(model.outputs.names))
    n_features_in_ = _from_model(lambda model: len(model.inputs.names))
    standard_errors_ = _from_report(lambda report: report.standard_errors)
    free_run_fit_ = _from_report(lambda report: report.free_run_fit)
    one_step_fit_ = _from_report(lambda report: report.one_step_fit)
    held_out_fit_ = _from_report(lambda report: report.held_out_fit)
    residual_tests_ = _from_report(lambda report: report.residual_tests)
    refinement_ = _from_report(lambda report: report.refinement)
    has_feedback_ = _from_report(lambda report: report.has_feedback)
    outliers_ = _from_report(lambda report: report.outliers)
    cautions_ = property(lambda plant: all_cautions(*plant._fitted()[:2]))
    n_samples_seen_ = _from_report(lambda report: report.n_samples)

    @property
    def feature_names_in_(self) -> Any:
        """The names of the inputs, if u had any."""
        if not self._fitted().model.inputs.is_named:
            raise AttributeError("The inputs had no names.")
        return np.array(self.input_names_, object)

    def fit(self, u: Any, y: Any) -> Self:
        """Identify the plant. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        u : array-like or DataFrame of shape (n_samples, n_inputs) or (n_samples,)
            The inputs. Times in the index or in a column put them in order, align them with y and
            mark the gaps. Without times, the rows must be evenly spaced and in order. A list of
            arrays or DataFrames is several experiments.
        y : array-like or DataFrame of shape (n_samples, n_outputs) or (n_samples,)
            The outputs, or a list of them.

        Returns
        -------
        self
            The fitted estimator.

        Warns
        -----
        IdentificationWarning
            If an input never moves or has an outlier, if it only follows a controller, or if a
            delay is at the edge of the search.
        """
        result, to_warn = one_blas_thread(identify)(u, y, self._settings())
        for message in to_warn:
            warnings.warn(message, IdentificationWarning, stacklevel=2)
        self._identification = result
        return self

    @available_if(lambda self: self.regressor is None or hasattr(self.regressor, "partial_fit"))  # type: ignore[untyped-decorator]
    def partial_fit(self, u: Any, y: Any, new_experiment: bool = False) -> Self:
        """Learn from the samples that follow those seen last, and keep the structure.

        With na, nb and delay given, a stream can start from a single row. Otherwise a first call
        is a `fit`.

        Parameters
        ----------
        u, y : array-like or DataFrame, or lists of them
            The inputs and the outputs, as for `fit`.
        new_experiment : bool, default=False
            True if these samples do not follow the last ones, as after a gap. A log with times
            shows that by itself.

        Returns
        -------
        self
            The estimator. A refused call leaves it as it was.
        """
        state = vars(self).get("_identification")
        if not state and any(map(is_auto, (self.na, self.nb, self.delay))):
            return self.fit(u, y)
        state = state or start_stream(u, y, self._settings())
        self._identification = track(state, u, y, new_experiment, is_auto(self.sample_time))
        return self

    def simulate(self, u: Any, u_past: Any = None, y_past: Any = None) -> Any:
        """Run the model free: it reads its own earlier outputs, never measured ones.

        Parameters
        ----------
        u : array-like or DataFrame of shape (n_samples, n_inputs), or a list of them
            The inputs.
        u_past, y_past : array-like or DataFrame, default=None
            The samples just before ``u``, or a list with those of each experiment. The initial
            state is estimated from the last few hundred. Without them the plant starts at its
            operating point, ``u_offset_`` and ``y_offset_``. With ``u_past`` alone it is simulated
            through that first.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs), or a list of them
            The outputs, one-dimensional if y was. If ``u`` has a time index, they are a DataFrame
            or a Series with that index.
        """
        return runs.simulate(self._fitted().model, u, u_past, y_past)

    def predict(self, u: Any) -> Any:
        """Run the model free from its operating point, as `simulate` does.

        Parameters
        ----------
        u : array-like or DataFrame of shape (n_samples, n_inputs), or a list of them
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_outputs), or a list of them
            The outputs, one-dimensional if y was. If ``u`` has a time index, they are a DataFrame
            or a Series with that index.
        """
        return self.simulate(u)

    def forecast(
        self, u: Any, y: Any, horizon: int = 1, u_past: Any = None, y_past: Any = None
    ) -> Any:
        """Predict each sample from the outputs up to ``horizon`` before it, and all the inputs.

        To look past the end of a record, `simulate` the planned inputs with the record as the past.

        Parameters
        ----------
        u, y : array-like or DataFrame, or lists of them
            The inputs and the measured outputs, as for `fit`.
        horizon : int, default=1
            How many samples ahead each prediction is.
        u_past, y_past : array-like or DataFrame, default=None
            As for `simulate`. Without ``y_past``, the first rows, which lack a measured history,
            are those of the free run.

        Returns
        -------
        ndarray of y's shape, or a list of them
            Each row is the prediction of that row of y. It has y's time index, if there is one.
        """
        return runs.forecast(self._fitted().model, u, y, horizon, u_past, y_past)

    def step_response(self, n_samples: int | None = None, size: Any = 1.0) -> StepResponse:
        """Step each input in turn from the operating point.

        Parameters
        ----------
        n_samples : int or None, default=None
            The length of the response. None runs until the outputs settle, up to 2,000 samples.
        size : float or array-like of shape (n_inputs,), default=1.0
            The size of the steps, in the inputs' units.

        Returns
        -------
        StepResponse
            The times, and each output's change for each input, with its confidence interval.
        """
        return responses.step_response(self._fitted().model, n_samples, size)

    def frequency_response(self, frequencies: Any = None) -> FrequencyResponse:
        """Evaluate a linear model's transfer function.

        Parameters
        ----------
        frequencies : array-like of shape (n_frequencies,) or None, default=None
            In radians for each unit of time, up to the Nyquist frequency, π / ``sample_time_``.
            None spreads 400 from well below the slowest pole up to that.

        Returns
        -------
        FrequencyResponse
            The magnitudes and phases, with their confidence intervals.

        Raises
        ------
        ValueError
            If the model is nonlinear.
        """
        return responses.frequency_response(self._fitted().model, frequencies)

    def process_model(self) -> ProcessModel:
        """Reduce each response to a gain, a time constant and a dead time, to tune a PID from.

        The gain is the static gain, and the times are fitted to the step response by least
        squares. The input is taken to be held between samples, so a first-order plant with a
        delay of d samples has a dead time of d − 1.

        Returns
        -------
        ProcessModel
            Each of the three for every output and input, with confidence intervals.

        Raises
        ------
        ValueError
            If the model is unstable.

        Examples
        --------
        >>> import numpy as np
        >>> from scipy.signal import lfilter
        >>> u = np.repeat([0.0, 1.0], [10, 200])
        >>> y = lfilter([0, 0, 0, 0.2], [1, -0.9], u)
        >>> process = ARX(sample_time=2, random_state=0).fit(u, y).process_model()
        >>> np.round([process.gain, process.time_constant, process.dead_time], 1).ravel().tolist()
        [2.0, 19.0, 4.0]
        """
        return process_model(self._fitted().model)

    def compare(self, u: Any, y: Any) -> Comparison:
        """Run the model free, and one step ahead, from an estimate of each initial state.

        Parameters
        ----------
        u, y : array-like or DataFrame, or lists of them
            The inputs and the measured outputs, as for `fit`.

        Returns
        -------
        swarmlearn.sysid.Comparison
            The measured outputs, both predictions, and their fits.
        """
        model = self._fitted().model
        return diagnostics.compare(model, model.read(u, y))

    def score(self, u: Any, y: Any, sample_weight: None = None) -> float:
        """Return the R² of the free run in `compare`.

        Parameters
        ----------
        u, y : array-like or DataFrame, or lists of them
            The inputs and the measured outputs, as for `fit`.
        sample_weight : None, default=None
            It must be None. scikit-learn's pipelines pass it under metadata routing.

        Returns
        -------
        float
            The mean over the outputs, or −inf if the run diverges.
        """
        if sample_weight is not None:
            raise ValueError("ARX.score takes no sample weights.")
        comparison = self.compare(u, y)
        if not (abs(comparison.simulated) < _DIVERGED).all():
            return -np.inf
        return float(r2_score(comparison.measured, comparison.simulated))

    def residual_tests(self, u: Any, y: Any, max_lag: int | None = None) -> ResidualTests:
        """Correlate the one-step errors with themselves and with the inputs.

        Parameters
        ----------
        u, y : array-like or DataFrame, or lists of them
            The inputs and the measured outputs, as for `fit`.
        max_lag : int or None, default=None
            The longest lag tested. None is 25, or 5 past the model's longest lag if that is more,
            and at most a quarter of the record.

        Returns
        -------
        ResidualTests
            The correlations by lag, their 99% bounds, and p-values.
        """
        model = self._fitted().model
        has_feedback = self._fitted().report.has_feedback
        return diagnostics.residual_tests(model, model.read(u, y).record, max_lag, has_feedback)

    def summary(self, u: Any = None, y: Any = None) -> str:
        """Describe the model, and judge it on a record.

        Parameters
        ----------
        u, y : array-like or DataFrame, or lists of them, default=None
            The record to judge by. Without one, the training record's results are shown.

        Returns
        -------
        str
            The equations, delays, gains, poles, fits, residual tests and cautions.
        """
        model = self._fitted().model
        record = None if u is None and y is None else model.read(u, y).record
        return summary(model, self._fitted().report, record)

    def to_scipy(self) -> Any:
        """Export a linear model to SciPy.

        Returns
        -------
        scipy.signal.StateSpace
            A discrete system from ``u − u_offset_`` to ``y − y_offset_``.

        Raises
        ------
        ValueError
            If the model is nonlinear.
        """
        from scipy.signal import StateSpace  # Slow to import.

        model = self._fitted().model
        return StateSpace(*model.to_state_space(), dt=model.sample_time)

    def to_control(self) -> Any:
        """Export a linear model to python-control, which must be installed.

        Returns
        -------
        control.StateSpace
            The system of `to_scipy`, with the signals' names. A dot in one becomes an underscore.

        Raises
        ------
        ValueError
            If the model is nonlinear.
        """
        import control

        model = self._fitted().model
        # python-control keeps the dot for subsystems.
        u = [name.replace(".", "_") for name in model.inputs.names]
        y = [name.replace(".", "_") for name in model.outputs.names]
        return control.ss(*model.to_state_space(), model.sample_time, inputs=u, outputs=y)

    def __sklearn_is_fitted__(self) -> bool:
        return "_identification" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.input_tags.one_d_array = True
        return tags

    def _fitted(self) -> Identification:
        if "_identification" not in vars(self):
            check_is_fitted(self)
        return self._identification

    def _auto(self, kind: str) -> str | Component:
        return PSO(n_particles=20) if kind == "optimizer" else super()._auto(kind)

    def _settings(self) -> Settings:
        regressor = PSOVSLAdalineRegressor() if self.regressor is None else self.regressor
        if isinstance(regressor, type) or not hasattr(regressor, "predict"):
            raise TypeError(f"regressor must be an estimator, not {regressor!r}.")
        params = {name: getattr(self, name) for name in Settings.model_fields}
        plugins = {kind: self._component(kind) for kind in ("optimizer", "initializer")}
        if isinstance(self.sample_time, np.timedelta64):
            params["sample_time"] = timedelta(seconds=self.sample_time / np.timedelta64(1, "s"))
        return Settings(**params | plugins | {"regressor": regressor})
