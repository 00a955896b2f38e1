"""Turn users' containers into float64 arrays, or say what is wrong with them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, check_consistent_length, validate_data

from swarmlearn.core import Floats, require_memory
from swarmlearn.estimators.frames import Schema
from swarmlearn.utils.blas import one_blas_thread
from swarmlearn.utils.parallel import map_blocks, using_threads
from swarmlearn.utils.validation import is_finite_array


def training_inputs(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None,
    schema: Schema | None,
    may_be_zero: bool,
) -> tuple[Schema, Floats, Any, Floats]:
    """Validate X, y and the weights. With no ``schema``, learn one and the columns' names."""
    is_whole = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "bi"
    if not (is_whole or is_finite_array(y, 1, 2)):
        if y is None:
            validate_data(estimator, X, y)  # Raises scikit-learn's error for this.
        y = check_array(
            y,
            ["csr"],
            dtype=None,
            ensure_2d=False,
            ensure_min_samples=0,
            input_name="y",
            estimator=estimator,
        )
        y = y.toarray() if issparse(y) else y
    weights = sample_weights(sample_weight, len(y), may_be_zero)
    if schema:
        table = read_table(estimator, schema, X)
    else:
        counted = None if sample_weight is None else weights > 0
        categorical = getattr(estimator, "categorical_features", None)
        schema, table = Schema.fit(X, categorical, counted, estimator._takes_only_numbers)
        validate_data(estimator, X, skip_check_array=True)
    if table.shape[0] != len(y):
        check_consistent_length(table, y)
    if issparse(table):
        require_memory(
            3 * table.shape[0] * table.shape[1], f"Training on a dense copy of X {table.shape}"
        )
        table = table.toarray()
    return schema, np.ascontiguousarray(table), y, weights


def read_table(estimator: Any, schema: Schema, X: Any) -> Any:
    """Validate X for a fitted estimator, and give its variables as an array or a sparse matrix."""
    is_named = hasattr(estimator, "feature_names_in_")
    if (
        schema.is_plain
        and not is_named
        and is_finite_array(X, 2)
        and X.shape[1] == schema.n_columns
    ):
        return X
    if len(getattr(X, "shape", ())) != 2:  # The schema explains what else it is.
        table = schema.read(X)
        validate_data(estimator, table, reset=False, skip_check_array=True)
        return table
    validate_data(estimator, X, reset=False, skip_check_array=True)
    return schema.read(X)


def predict_blocks(
    table: Any, function: Callable[[Floats], Floats], n_rows: int, n_threads: int = 1
) -> Floats:
    """Apply ``function`` to one dense block of this many rows at a time."""

    def predict(first: int) -> Floats:
        block = table[first : first + n_rows]
        return function(block.toarray() if issparse(block) else block)

    if table.shape[0] <= n_rows:
        return predict(0)
    apply = map_blocks if n_threads == 1 else one_blas_thread(map_blocks)
    with using_threads(n_threads):
        return np.concatenate(apply(predict, range(0, table.shape[0], n_rows)))


def sample_weights(
    sample_weight: ArrayLike | None, n_rows: int, may_be_zero: bool = False
) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if weights.min() < 0:
        raise ValueError("sample_weight has negative values.")
    if not (weights.any() or may_be_zero):
        raise ValueError("sample_weight is zero for every row.")
    return weights
