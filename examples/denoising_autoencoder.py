"""Clean GHZ states of bit flips with a 3-1-3 autoencoder that never sees a clean state.

Each training pair is two independent noisy copies. The noise of one says nothing about that of the
other, so the best that the network can do is to give the state behind both.
"""

import numpy as np

import ketnet as kn

pairs, test = kn.datasets.noisy_ghz(qubits=3, train=200, test=200, flip=0.2, seed=0)
train, validation = pairs.split(0.1, seed=0)

fit = kn.train(kn.UnitaryDQNN([3, 1, 3], seed=0), train, validation=validation, restarts=4)

before = np.mean(abs(np.sum(test.inputs.conj() * test.targets, axis=1)) ** 2)
after = kn.mean_fidelity(fit.network, test)
print(f"kept epoch {fit.best_epoch} of {fit.epochs}")
print(f"fidelity with the noisy training targets: {kn.mean_fidelity(fit.network, train):.3f}")
print(f"fidelity with the clean state: {before:.3f} before, {after:.3f} after")
assert before < 0.6
assert after > 0.99
