"""Plain PSO on a logistic network with squared error, as evosax and pyswarms run it best."""

import contextlib
import logging
import tempfile
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from evosax.algorithms import PSO
from timing import seconds

INERTIA, PULL = 0.7298, 1.49618
SLOW_LAYOUT_ROWS = 20_000  # Above this, evosax takes minutes with features first.


def n_weights(sizes):
    return sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes))


def _layers(weights, sizes):
    """Split the last axis into each layer's (unit, input) matrix and biases."""
    start = 0
    for n_in, n_out in pairwise(sizes):
        stop = start + n_out * n_in
        matrix = weights[..., start:stop].reshape(*weights.shape[:-1], n_out, n_in)
        yield matrix, weights[..., stop : stop + n_out]
        start = stop + n_out


def evosax_run(X, Y, sizes, n_particles, n_iter, features_first):
    """Return a call that runs the whole search as one compiled ``lax.scan``."""

    def loss(weights, X, Y):
        for matrix, bias in _layers(weights, sizes):
            X = jax.nn.sigmoid(
                matrix @ X + bias[:, None] if features_first else X @ matrix.T + bias
            )
        return jnp.mean((X - Y) ** 2)

    swarm = PSO(n_particles, jnp.zeros(n_weights(sizes)))
    params = swarm.default_params.replace(
        inertia_coeff=INERTIA, cognitive_coeff=PULL, social_coeff=PULL
    )

    @jax.jit
    def search(key, X, Y):
        losses = jax.vmap(partial(loss, X=X, Y=Y))

        def iteration(state, key):
            points, state = swarm.ask(key, state, params)
            return swarm.tell(key, points, losses(points), state, params)[0], None

        points = jax.random.uniform(key, (n_particles, n_weights(sizes)), minval=-1, maxval=1)
        state = swarm.init(key, points, losses(points), params)
        return jax.lax.scan(iteration, state, jax.random.split(key, n_iter))[0].best_fitness

    tables = [jnp.asarray(table.T if features_first else table, jnp.float32) for table in (X, Y)]
    compiled = search.lower(jax.random.key(0), *tables).compile()
    return lambda: compiled(jax.random.key(0), *tables).block_until_ready()


def evosax_seconds(X, *workload):
    """Time evosax warm, in the faster of its two layouts."""
    layouts = [False, True] if len(X) < SLOW_LAYOUT_ROWS else [False]
    return min(seconds(evosax_run(X, *workload, layout))[0] for layout in layouts)


def pyswarms_run(X, Y, sizes, n_particles, n_iter):
    """Return a call that scores the whole swarm at once, in float32."""
    X, Y = (np.ascontiguousarray(table.T, np.float32) for table in (X, Y))

    def losses(points):
        signal = X
        for matrix, bias in _layers(points.astype(np.float32), sizes):
            signal = 0.5 + 0.5 * np.tanh(0.5 * (matrix @ signal + bias[..., None]))
        return np.mean((signal - Y) ** 2, axis=(1, 2))

    def search():
        # pyswarms writes a log file into the working folder.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            from pyswarms.single import GlobalBestPSO

            logging.disable()
            start = np.random.default_rng(0).uniform(-1, 1, (n_particles, n_weights(sizes)))
            options = {"w": INERTIA, "c1": PULL, "c2": PULL}
            swarm = GlobalBestPSO(n_particles, n_weights(sizes), options, init_pos=start)
            swarm.optimize(losses, n_iter, verbose=False)

    return search
