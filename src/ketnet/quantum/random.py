"""Random states and operators. A `seed` is a whole number or a `numpy.random.Generator`."""

import numpy as np

from ketnet.errors import whole_number
from ketnet.limits import require_memory
from ketnet.quantum.states import adjoint

Seed = int | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    """The random generator for a seed. `None` draws fresh entropy; no global state is used."""
    if seed is not None and not isinstance(seed, np.random.Generator):
        seed = whole_number(seed, "seed", least=0)
    return np.random.default_rng(seed)


def dimension(qubits: int) -> int:
    """`2^qubits`, for a checked number of qubits."""
    require_memory(16 << min(whole_number(qubits, "qubits"), 1000), f"a state of {qubits} qubits")
    return 1 << int(qubits)


def _gaussian(seed: Seed, *shape: int) -> np.ndarray:
    require_memory(48 * int(np.prod(shape, dtype=object)), f"a random array of shape {shape}")
    return generator(seed).standard_normal((*shape, 2)).view(complex)[..., 0]


def random_states(qubits: int, count: int, seed: Seed = None) -> np.ndarray:
    """Haar-random kets, shape `(count, 2^qubits)`."""
    kets = _gaussian(seed, whole_number(count, "count"), dimension(qubits))
    return kets / np.linalg.norm(kets, axis=1, keepdims=True)


def random_density_matrices(
    qubits: int, count: int, seed: Seed = None, *, rank: int | None = None
) -> np.ndarray:
    """Partial traces of Haar-random kets, shape `(count, d, d)`; of full rank by default."""
    size = dimension(qubits)
    rank = size if rank is None else whole_number(rank, "rank")
    require_memory(32 * whole_number(count, "count") * size**2, f"{count} density matrices")
    roots = _gaussian(seed, count, size, rank)
    roots /= np.linalg.norm(roots, axis=(1, 2), keepdims=True)
    return roots @ adjoint(roots)


def random_unitary(qubits: int, seed: Seed = None) -> np.ndarray:
    """A Haar-random unitary, shape `(2^qubits, 2^qubits)`."""
    q, r = np.linalg.qr(_gaussian(seed, dimension(qubits), dimension(qubits)))
    # QR leaves each column's phase to LAPACK; fixing it gives the Haar measure.
    return q * (np.diagonal(r) / abs(np.diagonal(r)))


def random_hermitian(qubits: int, seed: Seed = None) -> np.ndarray:
    """A matrix of the Gaussian unitary ensemble, whose entries have variance 1."""
    matrix = _gaussian(seed, dimension(qubits), dimension(qubits))
    return (matrix + adjoint(matrix)) / 2
