"""Training and test data from their files."""

import re
from typing import Any

import numpy as np

from ketnet.data.pairs import StatePairs, label_rows
from ketnet.errors import InputError
from ketnet.files.graphs import read_graph
from ketnet.files.states import read_states
from ketnet.files.vertices import Vertex, read_vertices, vertex_names
from ketnet.storage.atomic import FilePath


def read_pairs(
    inputs: FilePath,
    targets: FilePath,
    *,
    test_inputs: FilePath | None = None,
    test_targets: FilePath | None = None,
    labelled: Any = None,
    graph: FilePath | None = None,
    vertices: Any = None,
    layout: str | None = None,
    normalize: bool = False,
) -> tuple[StatePairs, StatePairs | None]:
    """Read `(train, test)` as `ketnet train` does. `test` is None if there are no test pairs.

    Args:
        inputs: A file of states, as for `read_states`.
        targets: A file with a state for each input, or for each labelled one in their order.
        test_inputs: The inputs of the test pairs.
        test_targets: Their targets.
        labelled: The vertices whose targets training may see: a list, a file, or text such as
            `"0,3,5..7"`. If `targets` has the others' too, those are kept out of `train`, and are
            the test pairs unless there are test files.
        graph: A file, as for `read_graph`.
        vertices: The vertex of each input, if they are not `0, 1, 2, ...`. Both `graph` and
            `labelled` then use these names.
        layout: As for `read_states`.
        normalize: As for `read_states`.
    """
    if (test_inputs is None) != (test_targets is None):
        raise InputError("test pairs: expected both --test-inputs and --test-targets, got one")

    def read(source: FilePath) -> np.ndarray:
        return read_states(source, layout=layout, normalize=normalize)

    states, answers = read(inputs), read(targets)
    names = None if vertices is None else vertex_names(vertices, len(states))
    edges = None if graph is None else read_graph(graph, len(states), vertices=names)
    rows, test = None, None
    if labelled is not None:
        rows = _labelled_rows(labelled, len(states), names)
        if len(answers) == len(states):
            answers, test = _hide(states, answers, rows)
    expected = len(states if rows is None else rows)
    if len(answers) != expected:
        raise InputError(
            f"{targets}: expected a target for each of the {len(states)} inputs"
            + ("" if rows is None else f" or of the {expected} labelled ones")
            + f", got {len(answers)}"
            + ("; if only some have one, name them with --labelled" if rows is None else "")
        )
    if test_inputs is not None and test_targets is not None:
        pair = read(test_inputs), read(test_targets)
        if len(pair[0]) != len(pair[1]):
            raise InputError(
                f"{test_targets}: expected a target for each of the {len(pair[0])} test inputs, "
                f"got {len(pair[1])}"
            )
        test = StatePairs(*pair)
    return StatePairs(states, answers, rows, edges), test


def _labelled_rows(labelled: Any, count: int, names: list[Vertex] | None) -> np.ndarray:
    listed = read_vertices(labelled, "labelled", count)
    if not listed:
        raise InputError("labelled: expected at least one vertex, got none")
    if len(listed) == count > 2 and set(listed) <= {0, 1, "False", "True"} and not names:
        return label_rows([item in (1, "True") for item in listed], count)
    if not names and 0 not in listed and re.search(r"\.mat(:|$)", str(labelled), re.IGNORECASE):
        raise InputError(
            f"labelled: MATLAB counts from 1, but ketnet from 0; say how {labelled} counts with "
            f"--vertices 1..{count} or --vertices 0..{count - 1}"
        )
    row_of = {name: row for row, name in enumerate(names or range(count))}
    seen = set()
    for name in listed:
        if name not in row_of:
            known = "given with --vertices" if names else f"(0 to {count - 1}, or see --vertices)"
            raise InputError(f"labelled: {name!r} is not one of the {count} vertices {known}")
        if name in seen:
            raise InputError(f"labelled: {name!r} is repeated; each of the {count} has one target")
        seen.add(name)
    return np.array([row_of[name] for name in listed])


def _hide(
    states: np.ndarray, answers: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, StatePairs | None]:
    """The labelled rows' targets, and the other pairs."""
    hidden = np.delete(np.arange(len(states)), rows)
    if not len(hidden) and (np.diff(rows) < 0).any():
        raise InputError(
            "labelled: lists every vertex out of order, so the targets could follow its order or "
            "that of the inputs; put them in the inputs' order and leave labelled out"
        )
    return answers[rows], StatePairs(states[hidden], answers[hidden]) if len(hidden) else None
