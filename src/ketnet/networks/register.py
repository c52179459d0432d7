"""A batch of states whose qubits have names, and chains of gates that act on them.

The batch is the last axis. So any change in the order of the amplitudes is a `shuffle` of whole
rows, and a chain is one matrix product for all states.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ketnet.quantum.shuffle import shuffle

#: The names of pieces of wire, each with the values 0 and 1. The first is the highest bit.
Legs = Sequence[Hashable]


def tables(entries: Array) -> Sequence[Array]:
    """The `Chain.table` of each chain, from its gates' complex entries `(chain, gate, 4)`."""

    def products(entries: Array) -> Array:
        if entries.shape[1] == 1:
            return entries[:, 0]
        first, second = map(products, jnp.split(entries, [entries.shape[1] // 2], axis=1))
        return (first[:, :, None] * second[:, None]).reshape(len(entries), -1)

    real, imaginary = (values := products(entries)).real, values.imag
    return jnp.unstack(jnp.concatenate([real, imaginary, -imaginary, real], axis=1))


class Chain(NamedTuple):
    """A gate on each of several qubits, as one tensor.

    Attributes:
        table: All products of one of four entries from each gate, as real 2 x 2 matrices.
        before: The leg of each gate's qubit before the gate.
        after: The same after the gate.
        bond: Nothing for one-qubit gates, whose entries are their matrices column by column.
            Two-qubit gates all share one more qubit. These are its legs before the first and
            after the last gate, or only the latter if it starts in |0>. Such a gate keeps the
            parity of its qubits. For even and then odd parity, its entries are the amplitudes of
            flipping neither qubit and both.
    """

    table: Array
    before: Legs
    after: Legs
    bond: Legs = ()

    def values(self, legs: Legs) -> np.ndarray:
        """The values of `legs`, in one row for each set that the gates do not mix."""
        values = np.arange(1 << len(legs))
        odd = np.bitwise_count(values) % 2 == 1
        return np.stack([values[~odd], values[odd]]) if self.bond else values[None]

    def matrices(self, old: Legs, new: Legs) -> Array:
        """The real matrices from the `old` legs to the `new`, one for each row of `values`."""
        # The axes are (set, real or imaginary after, new value, the same before, old value).
        columns, rows = (
            self.values(old)[:, None, None, None],
            self.values(new)[:, None, :, None, None],
        )
        bits = {
            leg: values >> at & 1
            for legs, values in ((old, columns), (new, rows))
            for at, leg in enumerate(reversed(legs))
        }
        entry = np.arange(4).reshape(2, 2).T[:, None, :, None]
        bond = bits[self.bond[0]] if len(self.bond) == 2 else 0
        for before, after in zip(self.before, self.after, strict=True):
            x, y = bits[before], bits[after]
            entry = 4 * entry + (2 * (x ^ bond) + (x ^ y) if self.bond else 2 * x + y)
            bond = bond ^ x ^ y
        # With an open bond each entry occurs twice, and a shuffle needs a copy for each time.
        copies, ranks = entry.size // len(self.table), np.argsort(np.argsort(entry, axis=None))
        order = ranks // copies + ranks % copies * len(self.table)
        matrices = shuffle(jnp.tile(self.table, copies), order)
        return matrices.reshape(len(entry), 2 * rows.shape[2], -1)


class Register(NamedTuple):
    """A batch of states, which are the columns of `rows`.

    `places` holds the row of each real part and then of each imaginary part, in the order of the
    values of `legs`.
    """

    rows: Array
    legs: Legs
    places: np.ndarray

    @classmethod
    def of(cls, kets: Array, legs: Legs) -> "Register":
        """The register of `planar` kets whose qubits are `legs`."""
        return cls(kets.T, legs, np.arange(kets.shape[1]))

    def kets(self, first: Legs, last: Legs) -> Array:
        """`planar` kets on the `last` legs, for each state and each value of the `first`."""
        order = self._places([*first, *last]).reshape(2, 1 << len(first), -1).swapaxes(0, 1)
        return shuffle(self.rows, order).T.reshape(-1, 1 << len(first), 2 << len(last))

    def through(self, chains: Iterable[Chain]) -> "Register":
        """Sum over the legs that each chain shares with the register, and take on its others."""
        return reduce(Register._join, chains, self)

    def _join(self, chain: Chain) -> "Register":
        legs = [*chain.before, *chain.after, *chain.bond]
        old = [leg for leg in legs if leg in self.legs]
        new = [leg for leg in legs if leg not in old]
        matrices, values = chain.matrices(old, new), chain.values(new)
        rows = shuffle(self.rows, self._places(old)[:, chain.values(old)].swapaxes(0, 1))
        rows = matrices @ rows.reshape(len(matrices), matrices.shape[2], -1)
        rows = rows.reshape(-1, self.rows.shape[1])
        places = np.arange(len(rows)).reshape(len(values), 2, -1).swapaxes(0, 1)
        places = places.reshape(2, values.size, -1)[:, np.argsort(values, axis=None)]
        return Register(rows, [*new, *self._others(old)], places.ravel())

    def _others(self, legs: Legs) -> Legs:
        return [leg for leg in self.legs if leg not in legs]

    def _places(self, legs: Legs) -> np.ndarray:
        """`places` with the axes (real or imaginary, `legs`, the others)."""
        axes = [1 + self.legs.index(leg) for leg in [*legs, *self._others(legs)]]
        places = self.places.reshape(2, *[2] * len(axes)).transpose(0, *axes)
        return places.reshape(2, 1 << len(legs), -1)
