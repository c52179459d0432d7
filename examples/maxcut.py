"""MaxCut with QAOA: given generators and a loss of your own (the thesis's appendix C.3).

A cut puts each vertex on one of two sides, so it is a basis state with a qubit for each vertex.
Generator A counts the edges that are cut, and generator B flips qubits.
"""

import jax.numpy as jnp
import numpy as np

import ketnet as kn

VERTICES = 5
EDGES = [(0, 1), (1, 2), (2, 3), (3, 0), (0, 4), (1, 4)]

basis = np.arange(2**VERTICES)
sides = basis[:, None] >> np.arange(VERTICES)[::-1] & 1  # qubit 0 is the most significant
cuts = sum(sides[:, i] != sides[:, j] for i, j in EDGES)
flips = np.bitwise_count(basis[:, None] ^ basis) == 1  # the sum of X over all qubits


def loss(outputs, targets):
    """Minus the expected size of the cut. There are no targets."""
    return -jnp.diagonal(outputs[0]).real @ cuts


net = kn.QAOA([VERTICES, VERTICES], layers=5, generators=(np.diag(cuts), flips), seed=0)
plus = np.full((1, len(basis)), len(basis) ** -0.5)
fit = kn.train(net, kn.StatePairs(plus), loss=loss, restarts=4)

chances = np.diagonal(fit.network(plus)[0]).real
likeliest = chances.argmax()
print(f"expected cut: {chances @ cuts:.3f}; by trying all {len(basis)}: {cuts.max()}")
print(f"likeliest sides: {sides[likeliest]}, which cut {cuts[likeliest]} edges")
print(f"chance of a largest cut: {chances[cuts == cuts.max()].sum():.3f}")
assert cuts[likeliest] == cuts.max()
assert chances @ cuts > 0.95 * cuts.max()
