"""Turning what users bring into checked arrays of states.

A batch is kets, `(n, d)`, or density matrices, `(n, d, d)`, in complex128.
"""

from typing import Any

import numpy as np

from ketnet.errors import InputError

_ROUNDING = 1e-3  # the error of one number typed to three digits
_EXACT = 1e-13
_OFFER = "normalize=True in StatePairs (--normalize) rescales the states"


def as_array(value: Any, name: str) -> np.ndarray:
    """A complex array from arrays, nested lists, and Qiskit or QuTiP objects."""
    try:
        return np.array(_unwrap(value), dtype=complex, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: expected rows of numbers of one length ({error})") from None


def _unwrap(value: Any) -> Any:
    if hasattr(value, "full"):  # a QuTiP Qobj
        return value.full()
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
        return [_unwrap(item) for item in value]
    return value


def is_single(value: Any, shape: tuple[int, ...]) -> bool:
    """Whether `value` is one state: a vector, a column, or a library's density matrix object."""
    is_object = hasattr(value, "full") or hasattr(value, "purity")
    return len(shape) == 1 or (len(shape) == 2 and (shape[1] == 1 or is_object))


def batch_shape(value: Any, shape: tuple[int, ...], name: str) -> tuple[int, ...]:
    """The shape that `value` has as a batch, `(n, d)` or `(n, d, d)`."""
    batch = (1, *shape) if is_single(value, shape) else shape
    if len(batch) == 3 and batch[2] == 1:
        batch = batch[:2]
    if len(batch) not in (2, 3) or batch[1] != batch[-1] or 0 in batch:
        raise InputError(
            f"{name}: expected kets of shape (n, d) or density matrices of shape (n, d, d), "
            f"got shape {shape}"
        )
    if batch[1] < 2 or batch[1] & (batch[1] - 1):
        raise InputError(
            f"{name}: row 0 has length {batch[1]}, but a state of qubits has length 2, 4, 8, ... "
            f"(got shape {shape}; rows are states)"
        )
    return batch


def as_states(value: Any, name: str = "states", *, normalize: bool = False) -> np.ndarray:
    """Check states and return them as a batch. Two dimensions always mean kets.

    Rounding, down to three digits, is repaired. Any other norm or trace is refused unless
    `normalize` is set.
    """
    array = as_array(value, name)
    states = array.reshape(batch_shape(value, array.shape, name))
    finite = np.isfinite(states).reshape(len(states), -1).all(axis=1)
    _refuse(~finite, name, "holds NaN or infinity; expected finite numbers")
    check = _check_kets if states.ndim == 2 else _check_density_matrices
    return check(states, name, normalize)


def _refuse(bad: Any, name: str, fault: str, values: np.ndarray | None = None) -> None:
    if bad.any():
        row = int(np.argmax(bad))
        detail = fault if values is None else fault.format(f"{values[row]:.6g}")
        raise InputError(f"{name}: row {row} {detail}")


def _rescale(states: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    # Exact states keep their bits, so that checking twice changes nothing.
    sizes = np.where(abs(sizes - 1) < _EXACT, 1, sizes)
    states /= sizes.reshape(-1, *[1] * (states.ndim - 1))
    return states


def _check_kets(kets: np.ndarray, name: str, normalize: bool) -> np.ndarray:
    _refuse(~kets.any(axis=1), name, "is all zeros; expected a state of norm 1")
    if normalize:
        kets /= abs(kets).max(axis=1, keepdims=True)
    norms = np.sqrt(np.einsum("nk,nk->n", kets.view(float), kets.view(float)))
    if not normalize:
        slack = min(0.03, _ROUNDING * np.sqrt(2 * kets.shape[1]))
        fault = "has norm {}, expected 1; " + _OFFER
        if kets.shape[0] == kets.shape[1] and abs(np.trace(kets) - 1) < slack:
            fault += ", and one density matrix needs the shape (1, d, d)"
        _refuse(abs(norms - 1) > slack, name, fault, norms)
    return _rescale(kets, norms)


def _check_density_matrices(matrices: np.ndarray, name: str, normalize: bool) -> np.ndarray:
    slack = min(0.03, _ROUNDING * matrices.shape[1])
    traces = np.trace(matrices, axis1=1, axis2=2).real
    skew = abs(matrices - adjoint(matrices)).max(axis=(1, 2))
    _refuse(traces <= 0, name, "is no density matrix: its trace is {}, expected 1", traces)
    _refuse(skew > 2 * _ROUNDING * traces, name, "is no density matrix: it is not Hermitian")
    matrices = _rescale((matrices + adjoint(matrices)) / 2, traces)
    lowest = np.linalg.eigvalsh(matrices)[:, 0]
    fault = "is no density matrix: it has the eigenvalue {}, expected none below 0"
    _refuse(lowest < -slack, name, fault, lowest)
    if not normalize:
        fault = "has trace {}, expected 1; " + _OFFER
        _refuse(abs(traces - 1) > slack, name, fault, traces)
    rounded = lowest < -_EXACT
    values, vectors = np.linalg.eigh(matrices[rounded])
    values = values.clip(0) / values.clip(0).sum(axis=1, keepdims=True)
    matrices[rounded] = (vectors * values[:, None]) @ adjoint(vectors)
    return matrices


def adjoint(matrices: Any) -> Any:
    """The conjugate transpose of each matrix, in NumPy or JAX."""
    return matrices.conj().swapaxes(-1, -2)


def qubit_count(states: Any) -> int:
    """The number of qubits of each state in a batch."""
    return int(states.shape[-1]).bit_length() - 1


def density_matrices(states: Any) -> Any:
    """A batch as density matrices, in NumPy or JAX."""
    return states if states.ndim == 3 else states[:, :, None] * states[:, None, :].conj()


def purities(states: Any) -> Any:
    """`Tr(rho^2)` for each state of a batch, in NumPy or JAX."""
    squares = (states.real**2 + states.imag**2).reshape(len(states), -1).sum(axis=1)
    return squares if states.ndim == 3 else squares**2


def kets_if_pure(states: np.ndarray) -> np.ndarray:
    """A batch as kets if all its states are pure, and otherwise as it is."""
    if states.ndim == 2 or purities(states).min() < 1 - 1e-6:
        return states
    return np.linalg.eigh(states)[1][:, :, -1]
