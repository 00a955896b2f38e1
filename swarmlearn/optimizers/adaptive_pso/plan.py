"""Shares the budget among groups of variables, and each group's among swarms in turn."""

from dataclasses import dataclass, field

import numpy as np

from swarmlearn.core import Floats, State
from swarmlearn.optimizers.adaptive_pso import stages
from swarmlearn.optimizers.adaptive_pso.stages import Settings, Stage
from swarmlearn.optimizers.adaptive_pso.turn import Turn
from swarmlearn.optimizers.parts.domain import Domain
from swarmlearn.utils.arrays import Ints
from swarmlearn.utils.blas import one_blas_thread
from swarmlearn.utils.storage import stored_as

_ROUND_GROWTH = 2  # Without max_evals, a round plans for this many times the evaluations so far.
_JOINT_SHARE = 0.1  # Beside the groups' shares, for all variables together after them.
# BLAS rounds by its number of threads, but uses only one on fewer values than this. Setting the
# limit would then take a fifth of an iteration's time.
_THREADED_VALUES = 1000


@stored_as("subspace")
@dataclass(eq=False)
class Subspace:
    """The search of some variables until ``end``, while the others stay as in ``best_x``.

    A group keeps a best of its own, since a local search may meanwhile move the other variables.
    """

    coordinates: Ints
    domain: Domain
    best_x: Floats
    best_loss: float
    end: int
    n_stages: int = 0

    @property
    def is_whole(self) -> bool:
        return self.domain.n_dims == len(self.best_x)

    def embed(self, points: Floats) -> Floats:
        if self.is_whole:
            return points
        whole = self.best_x[None].repeat(len(points), axis=0)
        whole[:, self.coordinates] = points
        return whole

    def record(self, state: State, points: Floats, losses: Floats) -> None:
        if self.is_whole:
            self.best_x = state.best_x
            self.best_loss = state.best_loss
        elif losses[best := losses.argmin()] < self.best_loss:
            self.best_x = points[best].copy()
            self.best_loss = float(losses[best])


def round_budget(domain: Domain, evals_left: int | None, n_spent: int) -> int:
    """Give the evaluations to plan for: all that are left, or else more with each round."""
    if evals_left is not None:
        return max(evals_left, 1)
    return max(stages.SHORTEST * domain.n_dims, _ROUND_GROWTH * n_spent)


@stored_as("plan")
@dataclass(eq=False)
class Plan:
    """A *round* searches each group of variables, and then all of them together."""

    domain: Domain
    settings: Settings
    first_eval: int
    subspace: Subspace
    stage: Stage | None
    groups: list[Ints] = field(default_factory=list)
    waiting: list[Ints] = field(default_factory=list)
    """The subspaces that are left in this round."""
    round_end: int = 0
    is_noisy: bool = False
    owns_estimate: bool = False
    """Whether the run's estimate comes from the present swarm."""

    def begin_round(self, groups: list[Ints]) -> None:
        """Drop the present swarm, and search these groups from now on."""
        self.groups = groups
        self.waiting = []
        self.stage = None
        self.subspace.end = 0

    def ask(self, state: State, evals_left: int | None) -> Floats:
        if self.stage is None:
            self.stage = self._next_stage(state, evals_left)
            self.stage.begin = state.n_evals
            self.owns_estimate = False
        stage = self.stage
        subspace = self.subspace
        if not (swarm := stage.swarm):
            return subspace.embed(stage.starting_points(subspace.domain, state.rng))
        ask = one_blas_thread(swarm.ask) if self._is_threaded(stage) else swarm.ask
        return subspace.embed(ask(self._turn(stage, state)))

    def tell(self, state: State, points: Floats, losses: Floats) -> None:
        if not (stage := self.stage):
            return
        subspace = self.subspace
        subspace.record(state, points, losses)
        points = points if subspace.is_whole else points[:, subspace.coordinates]
        if not (swarm := stage.swarm):
            stage.swarm = one_blas_thread(stage.start)(
                subspace.domain, points, losses, self.settings
            )
            return
        tell = one_blas_thread(swarm.tell) if self._is_threaded(stage) else swarm.tell
        tell(self._turn(stage, state), points, losses)
        # The last swarm of a round may go on until it converges. Under noise it never does, and it
        # keeps what it has learnt for the next round.
        if state.n_evals >= subspace.end and self.is_noisy:
            subspace.end += round_budget(self.domain, state.evals_left, state.n_evals)
            stage.budget = subspace.end - stage.begin
        if swarm.has_ended or (state.n_evals >= subspace.end and self.waiting):
            self.stage = None
        if swarm.estimate:
            centre, loss = swarm.estimate
            if state.estimate is None or self.owns_estimate or loss <= state.estimate[1]:
                state.estimate = subspace.embed(centre[None])[0], loss
                self.owns_estimate = True
        elif self.is_noisy and state.estimate and losses.min() < state.estimate[1]:
            # The noise is still too slight to make a point lucky.
            state.estimate = points[losses.argmin()].copy(), float(losses.min())

    def _is_threaded(self, stage: Stage) -> bool:
        return self.is_noisy or stage.n_starts * self.subspace.domain.n_dims > _THREADED_VALUES

    def _turn(self, stage: Stage, state: State) -> Turn:
        n_spent = state.n_evals - stage.begin
        progress = n_spent / stage.budget
        evals_left = stage.budget - n_spent
        flags = self.is_noisy, state.last_eval is not None
        return Turn(state.rng, progress, evals_left, self.subspace.best_loss, *flags)

    def _next_stage(self, state: State, evals_left: int | None) -> Stage:
        if state.n_evals >= self.subspace.end:
            self.subspace = self._next_subspace(state, evals_left)
        subspace = self.subspace
        settings = self.settings
        domain = subspace.domain
        total = subspace.end - state.n_evals
        subspace.n_stages += 1
        if self.is_noisy:
            return stages.noisy_stage(domain, total, settings)
        if domain.n_dims == 1 and not subspace.is_whole:
            stage = stages.interval_stage(total, settings)
            subspace.end = state.n_evals + stage.budget
            return stage
        if subspace.n_stages == 1:
            return stages.first_stage(domain, total, settings)
        best = subspace.best_x[subspace.coordinates]
        return stages.later_stage(domain, subspace.n_stages, total, best, settings, state.rng)

    def _next_subspace(self, state: State, evals_left: int | None) -> Subspace:
        now = state.n_evals
        n_dims = self.domain.n_dims
        if not self.waiting:
            self.round_end = now + round_budget(self.domain, evals_left, now - self.first_eval)
            self.waiting = [*self.groups, np.arange(n_dims)]
        coordinates = self.waiting.pop(0)
        later = sum(map(len, self.waiting[:-1])) + _JOINT_SHARE * n_dims if self.waiting else 0
        total = int((self.round_end - now) * len(coordinates) / (len(coordinates) + later))
        follows_a_group = self.waiting and not self.subspace.is_whole
        source = self.subspace if follows_a_group else state
        domain = self.domain.take(coordinates)
        end = now + max(total, 1)
        subspace = Subspace(coordinates, domain, source.best_x, source.best_loss, end)
        if self.groups and subspace.is_whole:
            subspace.n_stages = 2  # It begins with a restart around what the groups have found.
        return subspace
