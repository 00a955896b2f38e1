"""A search's run as SciPy's ``OptimizeResult``."""

import numpy as np
from scipy.optimize import OptimizeResult

from swarmlearn.core import Floats, Run, State
from swarmlearn.search.job import Checkpoint
from swarmlearn.search.objective import NormalizedProblem

_MESSAGES = {
    None: "The search goes on.",
    "max_iter": "The iterations were used up.",
    "max_evals": "The evaluations were used up.",
    "max_time": "The time was used up.",
    "loss_goal": "The value met loss_goal.",
    "no_change": "The value gained no more than tol in n_iter_no_change iterations.",
    "callback": "The callback stopped the search.",
    "converged": "The optimizer converged.",
    "exhausted": "Every point of the space was scored.",
    "infeasible": "The search for a feasible point stopped gaining.",
    "error": "An exception stopped the search.",
}


def summary(run: Run, problem: NormalizedProblem) -> OptimizeResult:
    """Describe the best point so far. The checkpoint's state changes as the run goes on."""
    state, box = run.state, problem.box
    feasible = state.best_loss < problem.infeasible
    lack = " No point was feasible." if problem.constraints else " No value was finite."
    x, loss = _best(state)
    calls = problem.constraints.calls if problem.constraints else ()
    result = OptimizeResult(
        x=box.as_points(box.decode(x[None]))[0] if state.x.size else box.no_point,
        fun=loss if feasible else np.inf,
        success=feasible and state.stop_reason != "error",
        message=_MESSAGES[state.stop_reason] + ("" if feasible else lack),
        stop_reason=state.stop_reason,
        nit=state.n_iter,
        nfev=problem.n_calls,
        checkpoint=Checkpoint(run.optimizer, state, box, problem.n_calls, calls),
    )
    if calls:
        result.constr_nfev, result.constr_njev = map(list, zip(*calls, strict=True))
    return result


def full_result(run: Run, problem: NormalizedProblem) -> OptimizeResult:
    """Add the history and the largest violation to the `summary`."""
    result, state = summary(run, problem), run.state
    result.status = int(not result.success)
    result.loss_curve = problem.as_values(np.array(state.loss_curve))
    result.eval_curve, result.time_curve = np.array(state.eval_curve), np.array(state.time_curve)
    if problem.constraints and state.x.size and state.stop_reason != "error":
        result.maxcv = problem.constraints.largest_violation(_best(state)[0])
    return result


def _best(state: State) -> tuple[Floats, float]:
    return state.estimate or (state.best_x, state.best_loss)
