"""Ground states of an Ising chain on a grid of couplings, with edges between neighbouring ones.

    H = -sum Z_i Z_(i+1) - g sum X_i - h sum Z_i

The graph comes from the couplings alone. The network gets a ground state and should give the
mixed state of the middle spin. That is a linear function of the input, so the graph has little to
add. With random inputs in place of the ground states, the graph is all there is to go on.
"""

from functools import reduce

import networkx as nx
import numpy as np

import ketnet as kn

X, Z = np.array([[0, 1], [1, 0]]), np.diag([1, -1])


def on_spins(matrix, *spins):
    return reduce(np.kron, [matrix if spin in spins else np.eye(2) for spin in range(3)])


def ground_state(g, h):
    bonds = on_spins(Z, 0, 1) + on_spins(Z, 1, 2)
    fields = sum(g * on_spins(X, spin) + h * on_spins(Z, spin) for spin in range(3))
    return np.linalg.eigh(-bonds - fields)[1][:, 0]


def middle_spin(ket):
    return np.einsum("aib,ajb->ij", ket.reshape(2, 2, 2), ket.conj().reshape(2, 2, 2))


grid = nx.grid_2d_graph(np.linspace(0.2, 2, 4), np.linspace(-0.5, 0.5, 4))
ground = {couplings: ground_state(*couplings) for couplings in grid}
targets = {couplings: middle_spin(ket) for couplings, ket in ground.items()}

print("inputs         ignore  propagate  auto")
for title, inputs in (("ground states", ground), ("random", None)):
    train, test = kn.datasets.on_graph(grid, targets, labelled=6, inputs=inputs, qubits=3)
    strategies = kn.graph.Ignore(), kn.graph.Propagate(), kn.graph.Auto()
    net = kn.UnitaryDQNN([3, 1], seed=0)
    fits = kn.train_many([kn.Task(net, train, strategy=each, epochs=300) for each in strategies])
    ignore, propagate, auto = (kn.mean_fidelity(fit.network, test) for fit in fits)
    print(f"{title:14} {ignore:6.3f} {propagate:10.3f} {auto:6.3f} ({fits[2].strategy})")
    print(f"  {fits[2].reason}")
    assert auto > max(ignore, propagate) - 0.03
