"""A new ansatz in one file: a ladder of `ry`, `rz` and `cz` gates on the input's own qubits.

It states its gates once. Training, saving, export and noise all follow from that list.
"""

from itertools import count, pairwise

import ketnet as kn


class Ladder(kn.Network):
    """Each layer turns every qubit, then entangles neighbours. All widths are equal."""

    kind = "ladder"

    def stages(self):
        qubits, positions, stages = tuple(range(self.widths[0])), count(), []
        for _ in self.widths[1:]:
            gates = [
                kn.Gate(name, (q,), (next(positions),)) for q in qubits for name in ("ry", "rz")
            ]
            gates += [kn.Gate("cz", pair) for pair in pairwise(qubits)]
            stages.append(kn.Circuit(len(qubits), qubits, qubits, tuple(gates)))
        return stages


train, test = kn.datasets.random_unitary(qubits=2, train=6, test=20, seed=0)
fit = kn.train(Ladder([2] * 7), train)
kn.save(fit.network, "ladder.npz")
print(f"test fidelity: {kn.mean_fidelity(kn.load('ladder.npz'), test):.3f}")
