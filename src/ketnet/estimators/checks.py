"""Checks of the tables, targets and weights that an estimator is given."""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from ketnet.errors import InputError


def checked_rows(estimator: Any, table: Any, *, reset: bool) -> np.ndarray:
    """Finite features, shape `(n, features)`. After fitting, columns are matched by name."""
    names = getattr(estimator, "feature_names_in_", ())
    if not reset and isinstance(table, pd.DataFrame) and set(table.columns) == set(names):
        table = table[list(names)]
    try:
        return validate_data(estimator, table, reset=reset, dtype=float)
    except (TypeError, ValueError) as error:
        fault = _first_fault(table)
        if fault is None and isinstance(error, TypeError):
            raise
        raise InputError(fault or str(error)) from None


def _first_fault(table: Any) -> str | None:
    """Where the first empty cell, word or infinity is, which scikit-learn does not say."""
    try:
        frame = pd.DataFrame(table) if np.asarray(table).ndim == 2 else pd.DataFrame()
    except (TypeError, ValueError):
        return None
    for name, column in frame.items():
        if column.dtype.kind == "c":
            return None
        bad = ~np.isfinite(pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan))
        cell = column.iloc[row := int(np.argmax(bad))] if bad.any() else ()
        if pd.api.types.is_scalar(cell):
            got = "an empty cell (NaN)" if pd.isna(cell) else repr(str(cell)[:40])
            return f"X: row {row}, column {name!r}: expected a finite number, got {got}"
    return None


def checked_targets(targets: Any, rows: int, *, numeric: bool) -> np.ndarray:
    """One target for each row, none of them missing."""
    if targets is None:
        raise InputError("y: this estimator requires y to be passed, but the target y is None")
    try:
        if isinstance(targets, pd.Series) and targets.isna().any():
            targets = targets.to_numpy(object)
        targets = column_or_1d(targets, warn=True)
    except ValueError as error:
        raise InputError(str(error)) from None
    if len(targets) != rows:
        raise InputError(f"y: expected {rows} targets, one for each row of X, got {len(targets)}")
    bad, values = pd.isna(targets), targets
    if numeric or targets.dtype.kind == "f":
        values = np.asarray(pd.to_numeric(targets, errors="coerce"), dtype=float)
        bad = ~np.isfinite(values)
    if bad.any():
        row, expected = int(np.argmax(bad)), "a finite number" if numeric else "a label"
        got = "an empty cell (NaN)" if pd.isna(targets[row]) else repr(str(targets[row])[:40])
        raise InputError(f"y: row {row}: expected {expected}, got {got}")
    return values if numeric else targets


def checked_weights(weights: Any, rows: int) -> np.ndarray:
    """One weight for each row: none negative, and not all zero."""
    if weights is None:
        return np.ones(rows)
    try:
        weights = np.full(rows, weights) if np.isscalar(weights) else weights
        weights = check_array(weights, ensure_2d=False, dtype=float, input_name="sample_weight")
    except ValueError as error:
        raise InputError(str(error)) from None
    if weights.shape != (rows,):
        raise InputError(f"sample_weight: expected shape ({rows},), got {weights.shape}")
    if weights.min() < 0:
        row = int(weights.argmin())
        raise InputError(f"sample_weight: row {row}: expected at least 0, got {weights[row]}")
    if not 0 < weights.sum() < math.inf:
        raise InputError("sample_weight: expected a weight above zero, and a finite sum")
    return weights


def distinct(rows: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
    """The indices of the distinct examples of non-zero weight, in a fixed order, and their weights.

    A fit then does not depend on the order of the rows, and a weight of 2 is the same as a repeat.
    """
    kept = np.flatnonzero(weights)
    examples = np.ascontiguousarray(np.column_stack([rows, targets])[kept] + 0.0)  # -0 becomes 0
    records = examples.view(np.dtype((np.void, examples.strides[0])))[:, 0]
    _, first, group = np.unique(records, return_index=True, return_inverse=True)
    return kept[first], np.bincount(group, weights[kept])
