"""Pairs of states before and after an unknown operation."""

from numbers import Real

import numpy as np

from ketnet.data.pairs import StatePairs
from ketnet.errors import InputError, whole_number
from ketnet.limits import require_memory
from ketnet.quantum import random
from ketnet.quantum.random import Seed
from ketnet.quantum.states import density_matrices

Split = tuple[StatePairs, StatePairs]


def random_unitary(qubits: int = 2, train: int = 4, test: int = 20, seed: Seed = 0) -> Split:
    """Haar-random kets and their images under one Haar-random unitary.

    The unitary is `ketnet.random_unitary(qubits, seed)`. A larger `train` adds pairs and changes
    nothing else.
    """
    rng = random.generator(seed)
    unitary = random.random_unitary(qubits, rng)
    inputs = random.random_states(qubits, _total(train, test), rng)
    return _split(inputs, inputs @ unitary.T, test)


def corrupted_labels(
    qubits: int = 2, train: int = 100, test: int = 20, seed: Seed = 0, *, share: float = 0.3
) -> Split:
    """`random_unitary` with `round(share * train)` training targets replaced by random kets.

    The test targets are all right.
    """
    rng = random.generator(seed)
    clean, held_out = random_unitary(qubits, train, test, rng)
    assert clean.targets is not None
    wrong = rng.permutation(train) < round(_probability(share, "share") * train)
    targets = np.where(wrong[:, None], random.random_states(qubits, train, rng), clean.targets)
    return StatePairs(clean.inputs, targets), held_out


def noisy_channel(
    qubits: int = 1, train: int = 20, test: int = 20, seed: Seed = 0, *, noise: float = 0.2
) -> Split:
    """Haar-random kets and the density matrices that an unknown channel makes of them.

    The channel is `(1 - noise) U rho U^+ + noise V rho V^+` for two Haar-random unitaries. It has
    two Kraus operators, so a network needs no hidden layer to hold it.
    """
    rng, noise = random.generator(seed), _probability(noise, "noise")
    count = _total(train, test)
    require_memory(96 * count * random.dimension(qubits) ** 2, f"{count} density matrices")
    meant, stray = random.random_unitary(qubits, rng), random.random_unitary(qubits, rng)
    inputs = random.random_states(qubits, count, rng)
    targets = (1 - noise) * density_matrices(inputs @ meant.T)
    targets += noise * density_matrices(inputs @ stray.T)
    return _split(inputs, targets, test)


def noisy_ghz(
    qubits: int = 3, train: int = 200, test: int = 200, seed: Seed = 0, *, flip: float = 0.2
) -> Split:
    """GHZ states in which each qubit is flipped with probability `flip`, for denoising.

    A training pair is two independent noisy copies, so training never sees the clean state. The
    test targets are the clean `(|0...0> + |1...1>) / sqrt(2)`.
    """
    rng, flip = random.generator(seed), _probability(flip, "flip")
    count, size = _total(train, test), random.dimension(qubits)
    require_memory(80 * count * size, f"{count} pairs of {qubits} qubits")
    flipped = rng.random((count, 2, qubits)) < flip
    flipped[:test, 1] = False
    index = (flipped @ (1 << np.arange(qubits)))[..., None]
    kets = np.zeros((count, 2, size))
    np.put_along_axis(kets, np.concatenate([index, size - 1 - index], axis=2), 0.5**0.5, axis=2)
    return _split(kets[:, 0], kets[:, 1], test)


def _total(train: int, test: int) -> int:
    return whole_number(train, "train") + whole_number(test, "test")


def _split(inputs: np.ndarray, targets: np.ndarray, test: int) -> Split:
    whole = StatePairs(inputs, targets)
    return whole.supervised(slice(test, None)), whole.supervised(slice(test))


def _probability(value: float, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= value <= 1:
        raise InputError(f"{name}: expected a number from 0 to 1, got {value!r}")
    return float(value)
