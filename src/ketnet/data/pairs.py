"""Input states with their targets."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from ketnet.data.graphs import Graph, as_graph
from ketnet.errors import InputError, positive_number
from ketnet.quantum.random import Seed, generator
from ketnet.quantum.states import as_states, qubit_count


@dataclass(frozen=True, eq=False, init=False, repr=False)
class StatePairs:
    """Input states, the targets of some or all of them, and perhaps a graph over them.

    States are kets, `(n, d)`, or density matrices, `(n, d, d)`. Two dimensions always mean kets.

    Attributes:
        inputs: All input states.
        targets: One state for each *labelled* input, so that training cannot see a hidden target.
            None if there are no targets, as with a loss of your own.
        labelled: The row of `inputs` that each target belongs to, counted from 0; by default all
            of them. It may be given as a boolean mask, or as the graph's vertex names if those are
            strings or tuples.
        graph: Which outputs should be alike, given as anything that `as_graph` reads.
    """

    inputs: np.ndarray
    targets: np.ndarray | None
    labelled: np.ndarray
    graph: Graph | None

    def __init__(
        self,
        inputs: Any,
        targets: Any = None,
        labelled: Any = None,
        graph: Any = None,
        *,
        normalize: bool = False,
    ) -> None:
        """Check the states and copy them. `normalize` rescales states whose norm is not 1."""
        inputs = as_states(inputs, "inputs", normalize=normalize)
        graph = None if graph is None else as_graph(graph, len(inputs))
        targets = None if targets is None else as_states(targets, "targets", normalize=normalize)
        count = 0 if targets is None else len(targets)
        if labelled is None:
            if targets is not None and count != len(inputs):
                raise InputError(
                    f"targets: expected one for each of the {len(inputs)} inputs, got {count}; "
                    "if only some inputs have a target, name them with labelled"
                )
            rows = np.arange(count)
        else:
            rows = label_rows(labelled, len(inputs), graph)
            if count != len(rows):
                raise InputError(
                    f"targets: expected one for each of the {len(rows)} labelled inputs, "
                    f"got {count}; leave the hidden targets out"
                )
        self._set(inputs, targets, rows, graph)

    def _set(self, inputs: Any, targets: Any, labelled: Any, graph: Graph | None) -> StatePairs:
        for array in (inputs, targets, labelled):
            if array is not None:
                array.flags.writeable = False
        vars(self).update(inputs=inputs, targets=targets, labelled=labelled, graph=graph)
        return self

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        parts = [f"{len(self)} inputs of {qubit_count(self.inputs)} qubits"]
        if self.targets is not None:
            parts.append(f"{len(self.targets)} targets of {qubit_count(self.targets)} qubits")
        if self.graph is not None:
            parts.append(f"{len(self.graph.edges)} edges")
        return f"StatePairs({', '.join(parts)})"

    @property
    def unlabelled(self) -> np.ndarray:
        """The rows of `inputs` that have no target, in rising order."""
        return np.flatnonzero(np.bincount(self.labelled, minlength=len(self)) == 0)

    @cached_property
    def reached(self) -> np.ndarray:
        """The unlabelled rows that have a path to a labelled one, in rising order."""
        part = np.arange(len(self)) if self.graph is None else self.graph.components()
        rows, labels = self.unlabelled, np.bincount(part[self.labelled], minlength=len(self))
        return rows[labels[part[rows]] > 0]

    def supervised(self, chosen: Any = slice(None)) -> StatePairs:
        """The labelled pairs alone, with no graph. `chosen` picks among them, as in `targets`."""
        if self.targets is None:
            raise InputError("data: expected pairs with targets, got inputs only")
        targets = self.targets[chosen]
        inputs = self.inputs[self.labelled[chosen]]
        return object.__new__(StatePairs)._set(inputs, targets, np.arange(len(targets)), None)

    def keeping(self, chosen: Any) -> StatePairs:
        """The same inputs and graph, with only the targets that `chosen` picks from `targets`."""
        targets = None if self.targets is None else self.targets[chosen]
        return object.__new__(StatePairs)._set(
            self.inputs, targets, self.labelled[chosen], self.graph
        )

    def split(self, share: float, seed: Seed = 0) -> tuple[StatePairs, StatePairs]:
        """Hold out a random `share` of the labelled pairs, and return `(rest, held_out)`.

        Each part has at least one pair. With a graph, the held-out vertices stay in `rest`
        without their targets.
        """
        count = len(self.labelled)
        if positive_number(share, "share") >= 1:
            raise InputError(f"share: expected a number below 1, got {share!r}")
        if self.targets is None or count < 2:
            raise InputError(f"data: a split needs at least 2 labelled pairs, got {count}")
        held = generator(seed).permutation(count) < np.clip(round(share * count), 1, count - 1)
        rest = self.supervised(~held) if self.graph is None else self.keeping(~held)
        return rest, self.supervised(held)


def label_rows(labelled: Any, count: int, graph: Graph | None = None) -> np.ndarray:
    """Distinct rows among `count` inputs, from indices, a mask, or vertex names."""
    if isinstance(labelled, str | set | frozenset) or not isinstance(labelled, Iterable):
        raise InputError(f"labelled: expected a list of rows, got {labelled!r}")
    items = labelled if isinstance(labelled, np.ndarray) else list(labelled)
    if graph is not None and graph.names:
        if all(isinstance(item, str | tuple) for item in items):
            items = graph.rows(items)
        elif not isinstance(items, np.ndarray) and _are_other_names(items, graph):
            raise InputError(
                f"labelled: {items!r:.80} could be rows or the graph's own vertex numbers; pass "
                "graph.rows([...]) for vertices, or a NumPy array for rows"
            )
    try:
        rows = np.array(items)
    except ValueError:
        raise InputError("labelled: expected a flat list of rows, got nested lists") from None
    if rows.dtype == bool:
        if rows.shape != (count,):
            raise InputError(f"labelled: expected a mask of length {count}, got {rows.shape}")
        return np.flatnonzero(rows)
    if rows.ndim != 1 or rows.dtype.kind not in "iuf" or (rows != np.floor(rows)).any():
        raise InputError(f"labelled: expected a flat list of whole numbers, got {rows!r}")
    outside = np.flatnonzero((rows < 0) | (rows >= count))
    if len(outside):
        raise InputError(
            f"labelled: index {rows[outside[0]]} is out of range for {count} inputs "
            f"(0 to {count - 1})"
        )
    rows = rows.astype(int)
    times = np.bincount(rows, minlength=1)
    if times.max() > 1:
        raise InputError(
            f"labelled: index {times.argmax()} is repeated ({times.max()} times); "
            f"each of the {count} inputs has at most one target"
        )
    return rows


def _are_other_names(items: list[Any], graph: Graph) -> bool:
    """Whether all items are whole numbers that name vertices, in rows other than those numbers."""
    names = set(graph.names or ())
    numbers = all(isinstance(x, Integral) and not isinstance(x, bool) and x in names for x in items)
    return numbers and graph.rows(items).tolist() != items
