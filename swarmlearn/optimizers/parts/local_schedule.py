"""When local searches take a turn from a population, and where they start."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from swarmlearn.core import INFEASIBLE, Constrained, Floats, Problem, State
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.optimizers.parts.local_search import (
    BoundTransform,
    CoordinateSearch,
    FiniteDifferenceBFGS,
    descent_step_evals,
)
from swarmlearn.optimizers.parts.sqp import FeasibleSQP
from swarmlearn.utils.storage import stored_as

MAX_DIMS = 1000  # Beyond this, a batch of differences needs too much memory.
_MAX_DIMS_FOR_SQP = 200  # Its steps take cubic time.
_FINAL_SHARE = 0.5  # Of the local searches' evaluations, this many wait for the end of the budget,
_FINAL_EVALS = (10, 150)  # but for each variable, from five steps of a descent to fifty and a scan.
_EARLY_EVALS = 30  # For each variable. A descent with less would seldom reach a minimum.
_SPACING = 2.0  # The best point is refined again once the evaluations have grown by this factor.
_RANDOM_SHARE = 0.4  # While they have used less of their share, descents start at random points.
_IDLE_SCANS = 2  # Each scan shifts its grid at random, so a repeat may find what the first missed.
_NEW_PLACE = 1e-5  # A best that moved less than this was only polished, and needs no new scan.


@stored_as("local_schedule")
@dataclass(eq=False)
class LocalSchedule:
    """Gives local searches at most ``share`` of the budget, or else of the evaluations so far.

    A descent refines the best point at growing intervals and at the end of the budget. Scans
    follow it, and another descent follows a scan's gain. Spare evaluations go to descents from
    random points.
    """

    domain: Domain
    share: float
    first_eval: int
    scanned_x: Floats
    search: FiniteDifferenceBFGS | FeasibleSQP | CoordinateSearch | None = None
    n_evals: int = 0
    refined_loss: float = INFEASIBLE
    next_refinement: float = 0.0
    scans_left: int = 0
    in_final_phase: bool = False

    @classmethod
    def start(cls, domain: Domain, share: float, first_eval: int) -> Self:
        share = share if domain.n_dims <= MAX_DIMS else 0.0
        return cls(domain, share, first_eval, np.full(domain.n_dims, np.inf))

    @property
    def is_descending(self) -> bool:
        return not (self.search is None or isinstance(self.search, CoordinateSearch))

    def reserve(self, state: State) -> int:
        """Give the evaluations at the end of the budget that the population should not plan for."""
        if state.last_eval is None:
            return 0
        n_dims = self.domain.n_dims
        allowed = self.share * (state.last_eval - self.first_eval)
        if allowed < descent_step_evals(n_dims):
            return 0
        fewest, most = _FINAL_EVALS
        return int(min(max(_FINAL_SHARE * allowed, fewest * n_dims), most * n_dims, allowed))

    def ask(self, state: State, problem: Problem) -> Floats | None:
        """Give a local search's next points, or None if it is the population's turn."""
        if not self.share:
            return None
        n_spent = state.n_evals - self.first_eval
        reserve = self.reserve(state)
        is_final = state.evals_left is not None and state.evals_left <= reserve
        if is_final and not self.in_final_phase and self.search:
            self.search = self.search if self.search.loss <= state.best_loss else None
        self.in_final_phase = is_final
        spare = self.share * (n_spent + (state.evals_left or 0)) - self.n_evals
        spare -= 0 if is_final else reserve
        if spare <= 0:
            return None
        constrained = Constrained.of(problem) if self.domain.n_dims <= _MAX_DIMS_FOR_SQP else None
        if self.search is None:
            can_finish = state.last_eval is None or spare >= _EARLY_EVALS * self.domain.n_dims
            is_due = is_final or (can_finish and n_spent >= self.next_refinement)
            random_share = 1.0 if constrained else _RANDOM_SHARE
            if is_due and state.best_loss < self.refined_loss:
                self.next_refinement = _SPACING * n_spent
                self.refined_loss = state.best_loss
                self._descend(state.best_x, state.best_loss, bool(constrained))
                if self.search is None:
                    self._scan(state)
            elif can_finish and self.n_evals < random_share * self.share * n_spent:
                self._descend(
                    self.domain.sample_uniform(1, state.rng)[0], np.inf, bool(constrained)
                )
        if not isinstance(self.search, FeasibleSQP):
            return self.search.ask(state.rng) if self.search else None
        if (points := self.search.ask(Constrained.require(problem))) is None:
            self._end_search(state)
        return points

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        if search := self.search:
            search.tell(points, losses)
            self.n_evals += len(points)
            if search.is_over(state.best_loss):
                self._end_search(state)

    def _end_search(self, state: State) -> None:
        search = self.search
        self.search = None
        if isinstance(search, CoordinateSearch):
            if not self._has_moved(search.x):
                self._scan(state)
                return
            self.next_refinement = 0.0
        elif search and search.loss <= state.best_loss:
            self.refined_loss = state.best_loss
            self._scan(state)

    def _has_moved(self, point: Floats) -> bool:
        return bool(np.abs(point - self.scanned_x).max() > _NEW_PLACE)

    def _descend(self, start: Floats, loss: float, is_constrained: bool) -> None:
        domain = self.domain
        if not len(domain.continuous):
            return
        if is_constrained:
            self.search = FeasibleSQP(domain, start, loss)
            return
        transform = BoundTransform(*domain.bounds or ())
        x = transform.inverse(start)
        is_exact = np.array_equal(transform.forward(x), start)
        directions = np.diag(domain.radius / 500)[:, domain.continuous]  # Short, to be local.
        loss = loss if is_exact else np.inf
        self.search = FiniteDifferenceBFGS(x, directions, transform, loss, rescores=False)

    def _scan(self, state: State) -> None:
        domain = self.domain
        if self._has_moved(state.best_x):
            self.scanned_x = state.best_x
            self.scans_left = _IDLE_SCANS if len(domain.continuous) else 1
        if self.scans_left:
            self.scans_left -= 1
            self.search = CoordinateSearch(
                state.best_x, state.best_loss, domain.low, domain.high, n_levels=domain.n_levels
            )
