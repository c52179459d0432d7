"""Learn an unknown two-qubit unitary from four pairs of states, then save and reuse the network."""

import tempfile
from pathlib import Path

import numpy as np

import ketnet as kn

unitary = kn.random_unitary(2, seed=0)
inputs = kn.random_states(2, 24, seed=1)
targets = inputs @ unitary.T
train, test = kn.StatePairs(inputs[:4], targets[:4]), kn.StatePairs(inputs[4:], targets[4:])

fit = kn.train(kn.UnitaryDQNN([2, 2], seed=0), train, test=test)
print(f"{fit.stopped} after {fit.epochs} epochs")
print(f"fidelity on 20 unseen states: {fit.history['test_fidelity'][-1]:.6f}")

with tempfile.TemporaryDirectory() as folder:
    kn.save(fit.network, Path(folder, "model.npz"))
    net = kn.load(Path(folder, "model.npz"))

# The process fidelity compares the whole channel with the unitary, through its Kraus operators.
overlaps = np.einsum("ij,kij->k", unitary.conj(), net.kraus())
process_fidelity = (abs(overlaps) ** 2).sum() / 16
print(f"process fidelity: {process_fidelity:.6f}")
assert process_fidelity > 0.999
