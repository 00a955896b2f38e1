"""Opens files of format 1. Nothing else in the package knows of that format.

Format 1 held private classes under their import paths. A *stand-in* takes the place of each, so
that pickle and skops can load it. When the public object that holds it is restored, `convert` turns
the stand-in into today's value.
"""

import sys
from collections import namedtuple
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from swarmlearn.core import FittedModel, OnlineLearner, Scaling, State
from swarmlearn.core.run import Run, Stopwatch
from swarmlearn.estimators.frames import Schema
from swarmlearn.estimators.training import Training
from swarmlearn.kernels.online.state import StreamState
from swarmlearn.kernels.swarm.state import PSOParams, Swarm
from swarmlearn.optimizers import Trajectory
from swarmlearn.optimizers.adaptive_bp import AdaptiveBPState
from swarmlearn.optimizers.bp import BPState
from swarmlearn.optimizers.comprehensive_pso import CLPSOState
from swarmlearn.optimizers.cooperative_pso import CooperativeState
from swarmlearn.optimizers.parts.local_search import (
    BoundTransform,
    CoordinateSearch,
    FiniteDifferenceBFGS,
)
from swarmlearn.optimizers.principal_axes_pso import RestartState, SwarmState
from swarmlearn.optimizers.principal_axes_pso.covariance import CovarianceEstimate
from swarmlearn.optimizers.pso import PSOState
from swarmlearn.optimizers.vsl.learner import VSLLearner
from swarmlearn.optimizers.vsl.state import BatchState, OnlineState, Settings
from swarmlearn.optimizers.vsl.warmup import Warmup
from swarmlearn.search.box import BoxEncoding
from swarmlearn.search.constraint_ranges import RangeConstraint
from swarmlearn.search.constraints import ConstraintSet
from swarmlearn.search.objective import NormalizedProblem
from swarmlearn.utils.storage import MIGRATIONS, Attributes

_Function = TypeVar("_Function", bound=Callable[..., Any])

_CONVERTERS: dict[type, Callable[[Any], Any]] = {}
_UPGRADES: dict[str, Callable[[Attributes], Attributes]] = {}


def publish(path: str, value: Any) -> None:
    """Make ``swarmlearn.<path>`` importable. A module that still exists must be imported first."""
    module, _, name = f"swarmlearn.{path}".rpartition(".")
    setattr(sys.modules.setdefault(module, ModuleType(module)), name, value)


def stand_in(path: str, fields: str = "") -> Any:
    """Publish a class that holds what was stored: a NamedTuple of these fields, or attributes."""
    name = path.rpartition(".")[2]
    cls = namedtuple(name, fields) if fields else type(name, (), {})
    publish(path, cls)
    return cls


def converts(path: str, fields: str = "") -> Callable[[_Function], _Function]:
    """Register the function that turns a `stand_in` into today's value."""

    def register(function: _Function) -> _Function:
        _CONVERTERS[stand_in(path, fields)] = function
        return function

    return register


def upgrades(class_name: str) -> Callable[[_Function], _Function]:
    """Register the function that rewrites the attributes of a public class and its subclasses."""

    def register(function: _Function) -> _Function:
        _UPGRADES[class_name] = function
        return function

    return register


def convert(value: Any) -> Any:
    """Convert a stand-in. Any other value is returned as it is."""
    return _CONVERTERS[type(value)](value) if type(value) in _CONVERTERS else value


def _convert_within(value: Any, seen: set[int]) -> Any:
    """Convert a stand-in, also inside the containers and objects of a plugin's own."""
    if type(value) in _CONVERTERS:
        return convert(value)
    if isinstance(value, tuple):
        items = [_convert_within(item, seen) for item in value]
        is_same = all(new is old for new, old in zip(items, value, strict=True))
        return value if is_same else getattr(type(value), "_make", tuple)(items)
    if id(value) in seen or isinstance(value, type | ModuleType):
        return value
    seen.add(id(value))
    inside: Any = value if isinstance(value, list | dict) else getattr(value, "__dict__", {})
    for key, item in list(enumerate(inside) if isinstance(inside, list) else inside.items()):
        if (new := _convert_within(item, seen)) is not item:
            inside[key] = new
    return value


def _upgrade(stored: object, state: Any) -> Any:
    """Rewrite a state of format 1, in which only estimators had a marker."""
    if isinstance(state, dict) and getattr(state.get("format"), "version", 1) > 1:
        return state
    ours = [base for base in type(stored).__mro__ if base.__module__.startswith("swarmlearn.")]
    upgrades = [_UPGRADES[base.__name__] for base in ours if base.__name__ in _UPGRADES]
    return upgrades[0](state) if upgrades else state


MIGRATIONS.append(_upgrade)


# The estimators, and the states of their optimizers.

_ESTIMATOR_ATTRIBUTES = """model_ optimizer_ shape_ state_ weights_ adjustment_ x_scaling_
y_scaling_ y_ndim_ split_seed_ loss_ loss_curve_ stop_reason_ n_iter_ n_evals_ validation_scores_
best_validation_score_ tracker_ tracked_with_ opening_"""

# These need no stand-in while they keep their fields: a tuple's order, or a dataclass's names.
publish("estimators.scaling.Scaling", Scaling)
publish("kernels.pso.Swarm", Swarm)
publish("kernels.pso.Rule", PSOParams)
publish("optimizers.bp.Descent", BPState)
publish("optimizers.adaptive_bp.AdaptiveDescent", AdaptiveBPState)


@converts("optimizers.cooperative_pso.Layers")
def _layers(old: Any) -> CooperativeState:
    return CooperativeState(old.beneath, old.hidden, old.output, None, old.previous)


@upgrades("State")
def _state(old: Attributes) -> Attributes:
    memory = _convert_within(old["memory"], set())
    if type(memory) is tuple and [*map(type, memory)] == [Swarm, PSOParams]:
        memory = PSOState(*memory)
    return old | {"memory": memory}


@upgrades("BaseSwarm")
def _estimator(old: Attributes) -> Attributes:
    new = {name: value for name, value in old.items() if name not in _ESTIMATOR_ATTRIBUTES.split()}
    if "weights_" not in old:
        return new
    shape = old["shape_"]
    y_scaling = old.get("y_scaling_", Scaling.identity(shape.n_outputs))
    fitted = FittedModel(
        old["model_"],
        shape,
        old["weights_"],
        old["x_scaling_"],
        y_scaling,
        old["scale"],
        old.get("adjustment_"),
    )
    state = old.get("state_") or State(np.random.default_rng(0))
    training = Training(fitted, old["optimizer_"], state, old.get("split_seed_", 0))
    if "tracker_" in old:
        learner = _stream_learner(old, fitted)
        training = training._replace(learner=learner, online_choice=old["tracked_with_"])
    if "y_ndim_" in old:
        new["_y_ndim"] = old["y_ndim_"]
    # It has no encoding, so it takes only numbers, as it did.
    return new | {"_training": training, "_schema": Schema(shape.n_features, numbers_only=True)}


# The states of VSL, and streams.

publish("optimizers.sliding.__path__", [])  # Or Python would not look for modules inside it.
publish("optimizers.sliding.trajectory.Trajectory", Trajectory)
stand_in("kernels.moments.Moments", "sums precision peaks surges counts")
stand_in("kernels.bank.Bank", "weights trends trust")
stand_in("kernels.scout.Scouts", "doubt notes")
stand_in("kernels.sliding.Rule", "banked gain width level_rate reaching_rate variance new_rows")
stand_in("optimizers.sliding.stream.Tracker", "stream rule scaling path keeps_path")
converts("estimators.opening.Opening", "rows_left extremes")(lambda old: Warmup(*old))


@converts("kernels.sliding.Stream", "units levels limits streaks clock moments bank scouts")
def _stream(old: Any) -> StreamState:
    blank = StreamState.blank(old.units)
    # The named fields are in the order of the old arrays' entries.
    counts = [*old.clock, *old.moments.counts]
    status = [old.levels, old.limits, old.streaks, *old.scouts.notes.T]
    for record, columns in (blank.counts, counts), (blank.status, status):
        for name, column in zip(record.dtype.names or (), columns, strict=False):
            record[name] = column
    blank.counts["bank_weight"] = 1  # It is no new stream, so the bank sleeps until it is wanted.
    return blank._replace(
        weights=old.bank.weights,
        trends=old.bank.trends,
        mixture=old.bank.trust,
        rls_covariance=old.scouts.doubt,
        gram=old.moments.sums,
        precision=old.moments.precision,
        peaks=old.moments.peaks,
        last_spikes=old.moments.surges,
    )


@converts("optimizers.sliding.form.Slide")
def _solver_state(old: Any) -> BatchState | OnlineState:
    if old.stream is not None:
        return OnlineState(convert(old.stream), old.levels, old.progress, old.path)
    return BatchState(
        scales=old.levels,
        thresholds=old.layers,
        max_norms=old.limits,
        n_observations=old.n_observations,
        weight_sum=old.total_weight,
        gram=old.moments,
        n_steps=old.n_steps,
        progress=old.progress,
        path=old.path,
    )


def _stream_learner(old: Attributes, fitted: FittedModel) -> OnlineLearner:
    """Build the learner of an estimator that was stored in mid-stream."""
    stream, rule, _, path, keeps_path = old["tracker_"]
    limit = float(stream.limits[0])
    settings = Settings(
        gain="auto" if rule.banked else rule.gain,
        layer_width=rule.width if rule.width < np.inf else None,
        level_rate=rule.level_rate,
        max_norm=limit if limit < np.inf else None,
        reaching_rate=rule.reaching_rate,
        keep_trajectory=keeps_path,
    )
    stream, warmup = convert(stream).copy(), convert(old.get("opening_"))
    if not warmup:
        stream.note_usual(fitted.model.has_offsets)
    return VSLLearner(fitted, settings, stream, path, warmup)


# Results of minimize, searches, runs, and the states of two swarms.


def _renamed(path: str, new: type, **names: str) -> None:
    """Convert a dataclass whose fields stayed the same, apart from these old and new names."""

    @converts(path)
    def _(old: Any) -> Any:
        return new(**{names.get(name, name): convert(value) for name, value in vars(old).items()})


_renamed("optimizers.principal_axes_pso.Campaign", RestartState, fold="transform", flight="swarm")
_renamed("optimizers.principal_axes_pso.Flight", SwarmState, axes="estimate")
_renamed("optimizers.axes.Axes", CovarianceEstimate, shape="covariance", vectors="axes")
_renamed("optimizers.local_search.Fold", BoundTransform)
_renamed("optimizers.local_search.Scan", CoordinateSearch)
_renamed(
    "optimizers.local_search.Descent",
    FiniteDifferenceBFGS,
    fold="transform",
    reach="fd_step",
    on_a_line="in_line_search",
)
converts("optimizers.comprehensive_pso.Classroom")(
    lambda old: CLPSOState(old.swarm, old.rule, old.teachers, old.n_failures)
)

publish("search.job._RepairingRun", Run)
stand_in("search.job.Job")
stand_in("search.space.Batch", "points losses rows")
_BY_ROWS = stand_in("search.constraints._by_rows")
_PRODUCT = stand_in("search.constraints._product")


@converts("search.box.Box")
def _box(old: Any) -> BoxEncoding:
    starts = [(np.frombuffer(point).copy(), start) for point, start in old._exact.items()]
    return BoxEncoding(old.low, old.high, old.whole, starts)


@converts("search.constraints._Limits", "function low high")
def _constraint(old: Any) -> RangeConstraint:
    """The function was a ``functools.partial``."""
    if old.function.func is _BY_ROWS:
        return RangeConstraint(old.low, old.high, *old.function.args)
    matrix = old.function.args[0] if old.function.func is _PRODUCT else None
    return RangeConstraint(old.low, old.high, matrix=matrix)


@converts("search.constraints.Constraints")
def _constraints(old: Any) -> ConstraintSet | None:
    ranges = [convert(each) for each in old._limits]
    return ConstraintSet(ranges, convert(old._box), old._tolerance) if ranges else None


@converts("search.space.Space")
def _space(old: Any) -> NormalizedProblem:
    return NormalizedProblem(convert(old.box), convert(old.constraints), n_calls=0)


@upgrades("Checkpoint")
def _checkpoint(old: Attributes) -> Attributes:
    return old | {"box": convert(old["box"])}


@upgrades("Run")
def _run(old: Any) -> Attributes:
    """The state was a tuple: the attributes, and the reading of the clock that they refer to."""
    attributes, now = old
    new: Attributes = attributes | {"_pending": None, "_proposer": None}
    new["problem"] = convert(new["problem"])
    zero = new.pop("_clock_zero")
    new["_last_second"] = new.pop("_deadline") - zero
    return new | {"_stopwatch": Stopwatch(now - zero)}


@upgrades("Search")
def _search(old: Attributes) -> Attributes:
    run = old["_run"]
    run.problem.n_calls = old["_job"].checkpoint.n_calls
    _, losses, feasible = old["_batch"]
    if run.active:
        run._pending = old["_points"]
        run._proposer = run.optimizer if old["_has_begun"] else None
        losses[feasible] = 0.0
    return {"_run": run, "_losses": losses, "_was_asked": old["_asked"]}


# ARX, and the results that it gives. swarmlearn.sysid is imported only when a file needs it.

_ARX_ATTRIBUTES = """inputs_ outputs_ n_features_in_ feature_names_in_ scaling_ structure_
regression_ dynamics_ rest_ plain_ refined_ recent_ refinement_ held_out_fit_ standard_errors_
outliers_ n_samples_seen_ free_run_fit_ one_step_fit_ residual_tests_ cautions_"""

# For each module that is gone, where each class that users were given lives now.
_MOVED = {
    "diagnostics": {
        "Comparison": "reports.diagnostics",
        "ResidualTests": "reports.diagnostics",
        "StepResponse": "model.responses",
    },
    "cautions": {"IdentificationWarning": "reports.cautions"},
    "lags": {"Lagged": "data.lags"},
    "summary": {"Summary": "reports.summary"},
}


def _moved_class(homes: dict[str, str], name: str) -> Any:
    if name not in homes:
        raise AttributeError(name)
    return getattr(import_module(f"swarmlearn.sysid.{homes[name]}"), name)


for _module, _homes in _MOVED.items():
    publish(f"sysid.{_module}.__getattr__", partial(_moved_class, _homes))

stand_in("sysid.reading.Layout", "letter names is_named is_flat")
stand_in("sysid.structure.Structure", "na nb delay")
stand_in("sysid.regression.Regression", "regressors used")
stand_in("sysid.equations.Equations", "weights intercept")
stand_in("sysid.dynamics.Dynamics", "equations used corrections fed_back ranges")


@upgrades("ARX")
def _arx(old: Attributes) -> Attributes:
    new = {name: value for name, value in old.items() if name not in _ARX_ATTRIBUTES.split()}
    new["initializer"] = "auto"
    return new | {"_identification": _identification(old)} if "dynamics_" in old else new


def _identification(old: Attributes) -> Any:
    from swarmlearn.sysid.data.signals import SignalSpec
    from swarmlearn.sysid.estimation.tracking import Identification
    from swarmlearn.sysid.model.equations import Equations
    from swarmlearn.sysid.model.narx import Correction, NARXModel
    from swarmlearn.sysid.model.plant import PlantModel
    from swarmlearn.sysid.model.structure import Structure
    from swarmlearn.sysid.reports.diagnostics import FitReport

    def spec(layout: Any, rows: slice) -> SignalSpec:
        scaling = Scaling(*(part[rows].copy() for part in old["scaling_"]))
        return SignalSpec(layout.names, layout.is_named, layout.is_flat, scaling)

    dynamics = old["dynamics_"]
    correction: Correction = "in_loop" if dynamics.fed_back else "parallel"
    narx = NARXModel(
        Structure(*old["structure_"]),
        Equations(*dynamics.equations),
        old["regression_"].regressors,
        correction if dynamics.corrections else None,
        dynamics.ranges,
    )
    n_outputs = len(old["outputs_"].names)
    inputs = spec(old["inputs_"], slice(n_outputs, None))
    outputs = spec(old["outputs_"], slice(n_outputs))
    report = FitReport(
        n_samples=old["n_samples_seen_"],
        outliers=old["outliers_"],
        refinement=old["refinement_"],
        standard_errors=old["standard_errors_"],
        free_run_fit=old["free_run_fit_"],
        one_step_fit=old["one_step_fit_"],
        held_out_fit=old["held_out_fit_"],
        residual_tests=old["residual_tests_"],
        cautions=old["cautions_"],
    )
    return Identification(
        PlantModel(inputs, outputs, float(old["sample_time"]), narx),
        report,
        old["recent_"],
        Equations(*(old["plain_"] or old["refined_"])),  # A nonlinear model kept only the second.
        Equations(*old["refined_"]),
    )
