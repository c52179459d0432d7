"""Files of states: NumPy's, MATLAB's, and text."""

import contextlib
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from ketnet.errors import InputError
from ketnet.files.binary import is_binary, read_array, split_source
from ketnet.files.spreadsheet import write_csv
from ketnet.files.text import read_lines
from ketnet.quantum.states import as_states
from ketnet.storage.arrays import require_unpackable
from ketnet.storage.atomic import FilePath, atomic_write

LAYOUTS = ("rows", "columns")
WRITTEN_SUFFIXES = (".npy", ".npz", ".mat", ".csv", ".txt")

_PART = re.compile(r"(?<![a-z])(?:(re)(?:al)?|(im)(?:ag|aginary)?)(?![a-z])", re.IGNORECASE)


def read_states(
    source: FilePath, *, layout: str | None = None, normalize: bool = False
) -> np.ndarray:
    """Read kets, `(n, d)`, or density matrices, `(n, d, d)`, and check them.

    Args:
        source: A `.npy`, `.npz`, `.mat` or text file; `file.mat:variable` or `file.npz:key`.
        layout: `"rows"` if the first axis counts the states, `"columns"` if the last does. By
            default it is the one that gives valid states, and a file that fits both is refused.
        normalize: Whether to rescale states whose norm is not 1.
    """
    if layout not in (None, *LAYOUTS):
        raise InputError(f"layout: expected one of {', '.join(LAYOUTS)}, got {layout!r}")
    array = read_array(source) if is_binary(source) else _read_text(source)
    require_unpackable(split_source(source)[0], 16 * math.prod(array.shape))
    array = array.toarray() if hasattr(array, "toarray") else array
    if array.ndim < 2 or not array.size:
        return as_states(array, str(source), normalize=normalize)
    readings = {"rows": array, "columns": np.moveaxis(array, -1, 0)}
    with np.errstate(all="ignore"):  # a damaged file's numbers may overflow
        return _orient({layout: readings[layout]} if layout else readings, str(source), normalize)


def _orient(readings: dict[str, np.ndarray], source: str, normalize: bool) -> np.ndarray:
    def check(layout: str, rescale: bool) -> np.ndarray:
        name = source if layout == "rows" else f"{source}, transposed"
        return as_states(readings[layout], name, normalize=rescale)

    shape = next(iter(readings.values())).shape
    # A reading that is valid as it stands wins over one that needs rescaling.
    for rescale in (False, True) if normalize else (False,):
        valid = []
        for layout in readings:
            with contextlib.suppress(InputError):
                valid.append(check(layout, rescale))
        if len(valid) == 2 and not _same(*valid):
            raise InputError(
                f"{source}: shape {shape} is ambiguous, as both its rows and its columns are "
                "states; say which with --layout rows or --layout columns (layout= in Python)"
            )
        if valid:
            return valid[0]
        if len(shape) == 2 and len(readings) == 2 and not rescale:
            with contextlib.suppress(InputError):  # one density matrix is never a set of kets
                return as_states(readings["rows"][None])
    return check(max(readings, key=lambda layout: _likeness(readings[layout])), normalize)


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=1e-12)


def _likeness(states: np.ndarray) -> tuple[bool, float]:
    """How near a refused reading comes to being states, so that the right fault is reported."""
    size = states.shape[1]
    shaped = size > 1 and not size & (size - 1) and size == states.shape[-1]
    if states.ndim > 3 or not shaped:
        return False, 0.0
    norms = np.linalg.norm(states, axis=1) if states.ndim == 2 else states.trace(0, 1, 2)
    return True, float(np.mean(abs(norms - 1) < 0.01))


def _read_text(path: FilePath) -> np.ndarray:
    header, body = read_lines(path).table()
    first = body.cells(0)
    # pandas numbers its columns. But 0,1 is also a ket, unless Python's (0+0j) follows it.
    if first == [str(i) for i in range(len(first))] and len(body) > 1:
        printed = body.delimiter == "," and any("(" in text for text in body.texts[:100])
        body = body.after(int(len(first) > 2 or printed))
    indexed = header[:1] == [""]  # pandas and R put row names under an empty heading
    return _join_parts(body.numbers(first_column=int(indexed)), header[indexed:], body.source)


def _join_parts(table: np.ndarray, header: list[str], source: str) -> np.ndarray:
    """Columns headed `re` and `im` as complex numbers, which would else pass for another qubit."""
    order = _numbered_order(header)
    if order != sorted(order):
        table, header = table[:, order], [header[column] for column in order]
    parts = [(1 if match[1] else 2) if (match := _PART.search(name)) else 0 for name in header]
    if 2 not in parts:
        return table
    if not parts.count(1) == parts.count(2) == table.shape[1] / 2:
        raise InputError(f"{source}: expected a real and an imaginary column for each amplitude")
    with np.errstate(invalid="ignore"):  # infinity is refused later, with its row
        states = table[:, np.equal(parts, 1)] + 1j * table[:, np.equal(parts, 2)]
    size = math.isqrt(states.shape[1])
    if set(header) == set(state_columns(np.zeros((0, size, size)))):
        return states.reshape(-1, size, size)
    return states


def _numbered_order(header: list[str]) -> list[int]:
    """The columns in the order of the numbers in their names, if those count from 0."""
    keys = [[int(digits) for digits in re.findall(r"\d{1,18}", name)] for name in header]
    counted = keys and all(keys) and not any(min(keys))
    return sorted(range(len(keys)), key=keys.__getitem__) if counted else []


def write_states(path: FilePath, states: Any) -> None:
    """Write kets or density matrices atomically, in the form that the suffix names.

    `.npy` holds the batch as it is, and `.npz` holds it under the key `states`. `.mat` has the
    variable `states`, with MATLAB's last axis counting them. `.csv` and `.txt` have a row for each
    state, with the columns `re_0_0, im_0_0, re_0_1, ...`. `read_states` reads all of them.
    """
    states, suffix = np.asarray(states), written_suffix(path)
    if suffix in (".csv", ".txt"):
        write_csv(path, state_columns(states))
        return
    with atomic_write(path) as file:
        if suffix == ".npy":
            np.save(file, states, allow_pickle=False)
        elif suffix == ".npz":
            np.savez(file, states=states, allow_pickle=False)
        else:
            from scipy import io

            io.savemat(file, {"states": np.moveaxis(states, 0, -1)})


def written_suffix(path: FilePath) -> str:
    """The suffix of a file that states can be written to, or a refusal."""
    suffix = Path(path).suffix.lower()
    if suffix not in WRITTEN_SUFFIXES:
        raise InputError(f"{path}: expected a name that ends in {', '.join(WRITTEN_SUFFIXES)}")
    return suffix


def state_columns(states: Any) -> dict[str, np.ndarray]:
    """The real and the imaginary part of each entry, as named columns."""
    states = np.asarray(states)
    return {
        "_".join([name, *map(str, index)]): part[:, *index]
        for index in np.ndindex(states.shape[1:])
        for name, part in (("re", states.real), ("im", states.imag))
    }
