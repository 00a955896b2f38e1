"""Starting points for the prediction-error method, none of which depends on a seed.

Least squares is biased by sensor noise, most of all for a slow plant. Low-passed signals obey the
same equations and have lost that noise, and so has the free run of a model of high order.
"""

from collections.abc import Iterator

import numpy as np

from swarmlearn.sysid.data.record import Record
from swarmlearn.sysid.estimation.least_squares import LaggedGram, least_squares
from swarmlearn.sysid.estimation.order_space import OrderSpace
from swarmlearn.sysid.model.equations import Equations
from swarmlearn.sysid.model.noise import NoiseModel
from swarmlearn.sysid.model.structure import Structure

Start = tuple[Structure, Equations]

_TIME_CONSTANTS = 2, 7, 25, 90  # Of the low-pass filters, in samples: about half decades.
_LOW_ORDERS = 1, 2, 3  # They describe most process plants, and the search goes on from them.
_HIGH_ORDER = 20  # Enough lags to model both a plant of low order and its noise.
_SAMPLES_PER_LAG = 8  # In that model. With fewer, it fits the noise.


def starts(
    record: Record, space: OrderSpace, first: Structure, last: Structure
) -> list[list[Start]]:
    """Fit ``first``, each low order and ``last`` in several ways. Give a list for each."""
    samples = record.samples(space.largest.max_lag)
    grams = [LaggedGram.of(each, space.candidate_lags, samples) for each in _views(record, space)]
    groups = [[(first, gram) for gram in grams]]
    for order in _LOW_ORDERS if space.is_searched.any() else ():
        narrow = space.of_order(order)
        points = narrow.low
        groups.append([])
        for gram in grams[1:]:
            points = gram.select_by_bic(narrow, points, penalty=1)
            groups[-1].append((narrow.split(points), gram))
    groups.append([(last, gram) for gram in grams])
    return [[(s, gram.equations(s).up_to(s.max_lag)) for s, gram in group] for group in groups]


def coupled_starts(run: Record, start: int, space: OrderSpace, structure: Structure) -> list[Start]:
    """Fit each low order, with every output in every equation, to a free run from ``start`` on.

    Many lags of the inputs can stand in for another output, and no small change leads away from
    that. The free run of such a fit has no noise, and so shows the coupling.
    """
    samples = run.samples(start + max(structure.na.max(), *_LOW_ORDERS))
    if len(samples) < _SAMPLES_PER_LAG * len(run.signals) * max(_LOW_ORDERS):
        return []
    gram = LaggedGram.of(run, space.candidate_lags, samples)
    fits = []
    for order in _LOW_ORDERS:
        narrow = space.of_order(order, is_coupled=True)
        points = np.hstack([narrow.smallest.counts, structure.delay])
        coupled = narrow.split(gram.select_by_bic(narrow, points, penalty=1))
        fits.append((coupled, gram.equations(coupled)))
    return fits


def _views(record: Record, space: OrderSpace) -> Iterator[Record]:
    """Give the record, and versions of it with less noise."""
    yield record
    n_outputs, n_signals = record.n_outputs, len(record.signals)
    firsts = record.signals[:, record.firsts]
    for time_constant in _TIME_CONSTANTS:
        if 4 * time_constant < record.longest_experiment:
            pole = np.exp(-1 / time_constant)
            smooth = (record.signals - firsts)[None] * (1 - pole) ** 2
            NoiseModel.of(n_signals, [], [-2 * pole, pole**2]).color(smooth, record.boundaries)
            yield record._replace(signals=smooth[0] + firsts)
    largest, shortest = space.largest, space.smallest.delay
    order = min(
        _HIGH_ORDER // n_outputs, record.longest_experiment // (_SAMPLES_PER_LAG * n_signals)
    )
    nb = (largest.delay - shortest + order) * (largest.nb > 0)
    high = Structure(order * (largest.na > 0), nb, shortest)
    if order and len(record.samples(high.max_lag)) > 2 * high.counts.sum(axis=1).max():
        yield least_squares(record, high).stabilized().free_run(record)
