"""Difference equations: free runs, filters, and many small least-squares fits.

``signals`` has a row for each output and then each input, and a column for each sample.
``weights[i, j, lag]`` multiplies ``signals[j, k − lag]`` in the equation of output i.
"""

import numpy as np

from swarmlearn.kernels.runtime.jit import inline, kernel
from swarmlearn.utils.arrays import Flags, Floats, Ints

_DEPENDENT = 1e-13  # A column with less than this share of its square left is rounding error.
_LOOK_AHEAD = 3  # Errors that decide an outlier's kind. More would take in the next outlier.
_NEGLIGIBLE = 1e-60  # A decay is cut off here, since arithmetic on subnormal numbers is very slow.
_FLUSH_EVERY = 32  # Samples. Few decays get from negligible to subnormal within them.

Terms = tuple[Floats, Ints, Ints]
"""A workspace that lists the non-zero weights on past outputs: each weight, where its value lies
in the flattened signals at sample 0, and where each output's terms end."""
Lags = tuple[Ints, Ints, Ints]
"""The offsets, firsts and counts. Signal j at some lag is column ``offsets[j] + lag`` of a Gram
matrix, and a candidate uses ``counts[candidate, j]`` lags from ``firsts[candidate, j]``."""
Cholesky = tuple[Floats, Ints]
"""A workspace for the factor, and for the columns chosen."""
Measurements = tuple[Floats, Ints, Floats]
"""The measured signals, the (start, stop) of each run, and each output's rate of drift."""
Plant = tuple[Floats, Floats, Floats, Terms]
"""The weights, the intercepts, a flattened copy of the signals and `Terms`, all to overwrite."""


def allocate_terms(weights: Floats) -> Terms:
    return np.empty(weights.size), np.empty(weights.size, int), np.empty(len(weights), int)


@inline
def _add(target: Floats, factor: float, source: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]


@inline
def _run(
    flat: Floats, weights: Floats, intercept: Floats, start: int, stop: int, terms: Terms
) -> None:
    n_outputs, n_signals, n_lags = weights.shape
    factors, offsets, ends = terms
    length = len(flat) // n_signals
    n_terms = 0
    for i in range(n_outputs):
        output = flat[i * length + start : i * length + stop]
        for k in range(len(output)):
            output[k] = intercept[i]
        for lag in range(n_lags - 1, -1, -1):  # The newest last, since the sum must wait for it.
            for j in range(n_signals):
                weight, offset = weights[i, j, lag], j * length - lag
                if weight != 0 and j < n_outputs:
                    factors[n_terms], offsets[n_terms] = weight, offset
                    n_terms += 1
                elif weight != 0:
                    _add(output, weight, flat[offset + start : offset + stop])
        ends[i] = n_terms
    for k in range(start, stop):
        term = np.uint64(0)
        for i in range(n_outputs):
            place, end = np.uint64(i * length + k), np.uint64(ends[i])
            total = flat[place]
            while term < end:
                total += factors[term] * flat[np.uint64(offsets[term] + k)]
                term += np.uint64(1)
            flat[place] = total


@kernel
def free_run(flat: Floats, weights: Floats, intercept: Floats, spans: Ints, terms: Terms) -> None:
    """Overwrite the outputs in each (start, stop) of the flattened signals with a free run."""
    for span in range(len(spans)):
        _run(flat, weights, intercept, spans[span, 0], spans[span, 1], terms)


@kernel
def free_run_errors(
    data: Measurements, plant: Plant, output: int, rows: Floats, constants: Floats, sums: Floats
) -> None:
    """Run free with each of ``rows`` and ``constants`` as the equation of one output.

    ``sums[candidate, i]`` gains the squares of output i's errors, less their running mean.
    """
    measured, spans, rates = data
    weights, intercept, flat, terms = plant
    length = measured.shape[1]
    for candidate in range(len(rows)):
        intercept[output] = constants[candidate]
        for j in range(rows.shape[1]):
            for lag in range(rows.shape[2]):
                weights[output, j, lag] = rows[candidate, j, lag]
        for span in range(len(spans)):
            start, stop = spans[span, 0], spans[span, 1]
            _run(flat, weights, intercept, start, stop, terms)
            for i in range(len(weights)):
                truth, run = measured[i, start:stop], flat[i * length + start : i * length + stop]
                squares = drift = 0.0
                rate = rates[i]
                for k in range(len(truth)):
                    error = truth[k] - run[k]
                    squares += (error - drift) ** 2
                    drift = (1 - rate) * drift + rate * error
                sums[candidate, i] += squares


@kernel
def equation_errors(signals: Floats, weights: Floats, spans: Ints, errors: Floats) -> None:
    """Add each output, less the weighted lags of its equation, to ``errors`` within the spans."""
    n_outputs, n_signals, n_lags = weights.shape
    for span in range(len(spans)):
        start, stop = spans[span, 0], spans[span, 1]
        for i in range(n_outputs):
            row = errors[i, start:stop]
            _add(row, 1.0, signals[i, start:stop])
            for j in range(n_signals):
                for lag in range(n_lags):
                    if weights[i, j, lag] != 0:
                        _add(row, -weights[i, j, lag], signals[j, start - lag : stop - lag])


@kernel
def ar_filter(series: Floats, boundaries: Ints, weights: Floats) -> None:
    """Filter ``series[sample, output, case]`` by 1/A(q) in place, from rest at each boundary."""
    _, n_outputs, n_cases = series.shape
    for piece in range(len(boundaries) - 1):
        start = boundaries[piece]
        for k in range(start, boundaries[piece + 1]):
            for i in range(n_outputs):
                row = series[k, i]
                for j in range(n_outputs):
                    for lag in range(1, min(weights.shape[2], k - start + 1)):
                        if weights[i, j, lag] != 0:
                            _add(row, weights[i, j, lag], series[k - lag, j])
                for case in range(n_cases):
                    row[case] = 0.0 if abs(row[case]) < _NEGLIGIBLE else row[case]


@inline
def _all_pole(row: Floats, denominator: Floats, start: int) -> None:
    order = len(denominator) - 1
    if order == 0:
        return
    first = denominator[1]
    last = row[start - 1] if start else 0.0  # The newest value stays in a register.
    for k in range(start, len(row)):
        total = row[k]
        for lag in range(2, min(order, k) + 1):
            total -= denominator[lag] * row[np.uint64(k - lag)]
        last = total - first * last
        row[k] = last
        if k % _FLUSH_EVERY == 0 and abs(last) < _NEGLIGIBLE:
            last = 0.0
            for lag in range(min(order, k) + 1):
                row[k - lag] *= abs(row[k - lag]) > _NEGLIGIBLE


@kernel
def arma_filter(series: Floats, boundaries: Ints, numerators: Floats, denominators: Floats) -> None:
    """Filter ``series[case, output, sample]`` in place, from rest at each boundary.

    Each output has its own row of both polynomials in q⁻¹, whose first coefficients are 1.
    """
    n_cases, n_outputs, _ = series.shape
    order = numerators.shape[1] - 1
    for case in range(n_cases):
        for i in range(n_outputs):
            numerator = numerators[i]
            for piece in range(len(boundaries) - 1):
                row = series[case, i, boundaries[piece] : boundaries[piece + 1]]
                for k in range(len(row) - 1 if order else 0, 0, -1):
                    total = row[k]
                    for lag in range(1, min(order, k) + 1):
                        total += numerator[lag] * row[np.uint64(k - lag)]
                    row[k] = total
                _all_pole(row, denominators[i], 0)


@kernel
def continue_all_pole(rows: Floats, denominator: Floats) -> None:
    """Filter each row by 1/denominator in place. Its first values are the filter's last outputs."""
    for i in range(len(rows)):
        _all_pole(rows[i], denominator, len(denominator) - 1)


@kernel
def fit_subsets(
    gram: Floats, target: int, lags: Lags, work: Cholesky, rows: Floats, rss: Floats
) -> None:
    """Regress signal ``target`` on each candidate's lags, by Cholesky's method.

    ``rows`` gets the weights, and ``rss`` the residual sum of squares.
    """
    offsets, firsts, counts = lags
    factor, chosen = work
    for candidate in range(len(counts)):
        n = 0
        for j in range(len(offsets)):
            for step in range(counts[candidate, j]):
                chosen[n] = offsets[j] + firsts[candidate, j] + step
                n += 1
        chosen[n] = offsets[target]
        for a in range(n + 1):  # The diagonal holds reciprocals, and 0 for a dependent column.
            row = factor[a]
            total = 0.0
            for b in range(a + 1):
                other = factor[b]
                total = gram[chosen[a], chosen[b]]
                for c in range(b):
                    total -= row[c] * other[c]
                row[b] = total * other[b]
            row[a] = total**-0.5 if total > _DEPENDENT * gram[chosen[a], chosen[a]] else 0.0
            rss[candidate] = total
        solution = factor[n]
        for j in range(len(offsets) - 1, -1, -1):
            for step in range(counts[candidate, j] - 1, -1, -1):
                n -= 1
                solution[n] *= factor[n, n]
                _add(solution[:n], -solution[n], factor[n])
                rows[candidate, j, firsts[candidate, j] + step] = solution[n]


@kernel
def separate_outliers(
    errors: Floats, weights: Floats, thresholds: Floats, is_measured: Flags, sizes: Floats
) -> None:
    """Move the one-step errors that exceed ``thresholds`` to ``sizes[kind, output, sample]``.

    Kind 0 is an additive outlier, which the sensor alone saw. As a lag it spoils the later errors,
    so those are corrected. Kind 1 is an innovation outlier, which the plant felt. An outlier counts
    as additive unless that correction clearly makes the next few errors less likely. A value that
    was filled in is always replaced, as an additive outlier is.
    """
    n_outputs, length = errors.shape
    for k in range(length):
        for j in range(n_outputs):
            size = errors[j, k]
            if abs(size) <= thresholds[j] and is_measured[j, k]:
                continue
            evidence = 0.0
            n_lags = min(weights.shape[2], length - k)
            for i in range(n_outputs):
                for lag in range(1, min(n_lags, _LOOK_AHEAD + 1)):
                    kept = errors[i, k + lag]
                    corrected = kept + weights[i, j, lag] * size
                    floor = (thresholds[i] / 2) ** 2
                    evidence += np.log((floor + corrected**2) / (floor + kept**2))
            is_innovation = evidence > 1 and is_measured[j, k]
            sizes[int(is_innovation), j, k] = size
            errors[j, k] = 0.0
            if not is_innovation:
                for i in range(n_outputs):
                    for lag in range(1, n_lags):
                        errors[i, k + lag] += weights[i, j, lag] * size
