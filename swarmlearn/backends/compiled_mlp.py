"""An MLP's problem on the compiled kernels."""

from functools import cached_property, partial
from operator import itemgetter
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from swarmlearn import kernels
from swarmlearn.backends.compiled_output import CompiledOutputLayer
from swarmlearn.backends.compiled_unitwise import CompiledLastLayers
from swarmlearn.backends.mlp import MLPProblem
from swarmlearn.core import Data, Floats, FusedPSO, PSOParams, Swarm
from swarmlearn.core.data import EncodedData
from swarmlearn.kernels.mlp.losses import LOSSES
from swarmlearn.kernels.swarm.state import ITERATION
from swarmlearn.models import MLP
from swarmlearn.utils.arrays import kernel_input

if TYPE_CHECKING:
    from swarmlearn.kernels.mlp.gradient import Workspace
    from swarmlearn.kernels.mlp.layers import Network
    from swarmlearn.kernels.mlp.scoring import NetworkScorer
    from swarmlearn.kernels.mlp.tiles import Tiles

# Work is counted in multiply-adds, of which a core does some 30 in a nanosecond.
_WORK_IN_A_CALL = 2e9  # Returning to Python this often keeps Ctrl-C prompt.
_WORK_IN_A_CHUNK = 5e7  # Of rows, for one particle, so that a call can score 40 particles.
_VALUES_IN_A_CHUNK = 2**21  # Every particle reads a chunk, so it should stay in cache.
_WORK_IN_A_TASK = 1.5e5  # Less is not worth passing between cores.
_WORK_IN_A_GRADIENT_TASK = 2e7  # Each has a gradient of its own to clear and add up.
_MOST_GRADIENT_TASKS = 16  # Which bounds the memory for those.
_WORK_IN_AN_ACTIVATION = 12  # A logistic function's.
_ROWS_OF_OVERHEAD = 32  # Moving a particle costs as much as scoring these.

_ROWS_WORTH_SORTING = 200  # The kernel scores about this many before it first tests the cutoff.
_WORK_BEFORE_SORTING, _EVALS_BEFORE_SORTING = 2e8, 400  # So that a sort costs far less than these.
_SORT_SPACING = 3  # The order settles, so each sort waits for this multiple of the iterations.


class CompiledMLP(MLPProblem, FusedPSO):
    """Scores in float32 and adds up in float64. Memory does not grow with particles × rows."""

    def __init__(self, model: MLP, data: Data, n_threads: int) -> None:
        super().__init__(model, data, n_threads)
        sizes = model.sizes(self.shape)
        row_work = self.n_dims + _WORK_IN_AN_ACTIVATION * sum(sizes[1:])
        row_values = sizes[0] + sizes[-1] + 1
        self._point_work = row_work * (len(data.Y) + _ROWS_OF_OVERHEAD)
        self._chunk_rows = min(_WORK_IN_A_CHUNK / row_work, _VALUES_IN_A_CHUNK / row_values)
        self._sorted_tiles: Tiles | None = None
        self._next_sort = 0
        if len(data.Y) > self._chunk_rows:
            self.lacks |= {FusedPSO}

    @cached_property
    def network(self) -> "Network":
        code = kernels.runtime.vecmath.ACTIVATIONS.index
        return kernels.mlp.layers.Network(
            np.array(self.model.sizes(self.shape), np.int64),
            code(self.model.activation),
            code(self.head.activation),
            LOSSES.index(self.head.loss),
            self.head.quantile,
            self.penalized,
            self.penalty,
        )

    @cached_property
    def tiles(self) -> "Tiles":
        return kernels.mlp.tiles.tile_rows(self.data.X, self.data.Y, self.shares)

    @cached_property
    def _scorer(self) -> "NetworkScorer":
        return kernels.mlp.scoring.new_scorer(self.network, self.tiles, self.n_threads)

    @cached_property
    def _chunk_scorers(self) -> list["NetworkScorer"]:
        """A scorer for each chunk of the rows. They share their working memory."""
        tiles, step = self.tiles, int(self._chunk_rows) // kernels.runtime.simd.LANES + 1
        chunks = (slice(first, first + step) for first in range(0, len(tiles.inputs), step))
        return [self._scorer._replace(tiles=tiles.map(itemgetter(chunk))) for chunk in chunks]

    def new_last_layers(self, frozen: Floats) -> CompiledLastLayers:
        data = self.data
        if frozen.size:
            data = Data(
                self._last_inputs(frozen), data.Y, data.weights, data.task, data.n_observations
            )
        return CompiledLastLayers(self, data, self.network, self.n_threads)

    def data_losses(self, points: Floats) -> Floats:
        if len(points) == 1 and self._prefers_last_layers:
            return np.array([self._output_layer(points[0]).loss])
        if len(points) == 1:  # Threads must then share the rows.
            return self._backpropagate(points[0], None, with_gradient=False)[-1:]
        scoring, run = kernels.mlp.scoring, kernels.runtime.threads.run
        points = kernel_input(points)
        losses = np.zeros(len(points))
        n_points = int(_WORK_IN_A_CALL / _WORK_IN_A_CHUNK) * self.n_threads
        n_threads = self._threads_for(len(points))
        for scorer in self._chunk_scorers:
            for start in range(0, len(points), n_points):
                group = points[start : start + n_points], losses[start : start + n_points]
                run(scoring.add_losses, n_threads, len(group[0]), scorer, *group)
        return losses

    def row_losses(self, point: Floats) -> Floats:
        if not self._prefers_last_layers:
            return super().row_losses(point)
        return self.head.row_losses(self._output_layer(point).scores(), self.data.Y)

    def data_gradient(self, point: Floats, batch: NDArray[np.intp] | None) -> tuple[float, Floats]:
        sums = self._backpropagate(point, batch, with_gradient=True)
        if batch is not None:
            sums *= len(self.shares) / len(batch)
        return float(sums[-1]), sums[:-1]

    def run_pso(self, swarm: Swarm, params: PSOParams, max_iter: int, goal: float) -> Floats:
        n_particles = len(swarm.position)
        work = n_particles * self._point_work
        max_iter = min(max_iter, int(_WORK_IN_A_CALL * self.n_threads / work) + 1)
        if len(self.shares) >= _ROWS_WORTH_SORTING:
            max_iter = min(max_iter, self._sort_rows_when_due(swarm, work))
        n_threads = self._threads_for(n_particles * max_iter)
        n_tasks = min(max(int(work / _WORK_IN_A_TASK), 1), n_particles)
        if n_threads < n_tasks < n_particles:
            n_tasks -= n_tasks % n_threads
        scorer = self._scorer._replace(tiles=self._sorted_tiles or self.tiles)
        return kernels.swarm.loop.run_pso(scorer, swarm, params, max_iter, goal, n_threads, n_tasks)

    @property
    def _prefers_last_layers(self) -> bool:
        """Whether they are at hand, or would save writing the rows' cells out."""
        return self._last_layers is not None or isinstance(self.data, EncodedData)

    def _output_layer(self, point: Floats) -> CompiledOutputLayer:
        layers = self.last_layers(point[: self.n_frozen])
        layer, _ = layers.active_layer(*layers.split(point[self.n_frozen :]))
        return cast("CompiledOutputLayer", layer)

    def _sort_rows_when_due(self, swarm: Swarm, work: float) -> int:
        """Put the rows of highest loss first, so that a bad particle reaches its cutoff sooner.

        This changes no result. Return the iterations until the next sort.
        """
        iteration = int(swarm.counters[ITERATION])
        wait = int(max(_WORK_BEFORE_SORTING / work, _EVALS_BEFORE_SORTING / len(swarm.position), 1))
        if iteration >= max(self._next_sort, wait):
            scoring, tiles = kernels.mlp.scoring, self._sorted_tiles or self.tiles
            losses = np.empty_like(tiles.sample_weight)
            scorer = self._scorer._replace(tiles=tiles, row_losses=losses)
            best = kernel_input(swarm.best_position[swarm.best_loss.argmin(), None])
            kernels.runtime.threads.run(scoring.add_losses, 1, 1, scorer, best, np.zeros(1))
            order = np.argsort(-losses.ravel()[: len(self.shares)])
            self._sorted_tiles = tiles.map(partial(kernels.mlp.tiles.take_rows, rows=order))
            self._next_sort = _SORT_SPACING * iteration
        return max(self._next_sort, wait) - iteration

    def _backpropagate(
        self, point: Floats, batch: NDArray[np.intp] | None, with_gradient: bool
    ) -> Floats:
        """Return the rows' gradient, with their loss appended."""
        gradient, run = kernels.mlp.gradient, kernels.runtime.threads.run
        point = kernel_input(point)
        rows = np.arange(len(self.shares)) if batch is None else batch
        work = 3 * self._point_work * len(rows) / len(self.shares)  # One product forward, two back.
        n_spare = min(int(work / _WORK_IN_A_GRADIENT_TASK), len(rows) // gradient.CHUNK_ROWS)
        n_tasks = min(n_spare + 1, _MOST_GRADIENT_TASKS)
        sums = np.zeros((n_tasks, self.n_dims + 1))
        # Four calls' work at once, because each call casts all the weights again.
        stride = 4 * int(len(rows) * _WORK_IN_A_CALL / work) + gradient.CHUNK_ROWS
        for first in range(0, len(rows), stride):
            arguments = self._workspace, point, rows[first : first + stride], sums, with_gradient
            run(gradient.add_gradients, self.n_threads, n_tasks, *arguments)
        return sums[0] if n_tasks == 1 else np.asarray(sums.sum(axis=0))

    @cached_property
    def _workspace(self) -> "Workspace":
        tables = self.data.X, self.data.Y, self.shares[:, None]
        plain = tuple(np.array(each, np.float32, order="C") for each in tables)
        return kernels.mlp.gradient.new_workspace(self.network, plain, self.n_threads)

    def _threads_for(self, n_evals: int) -> int:
        return kernels.runtime.threads.count_for(n_evals * self._point_work, self.n_threads)
