"""One array out of a `.npy`, `.npz` or `.mat` file, named as `file.mat:variable`."""

import os
import warnings
from pathlib import Path
from typing import Any

from ketnet.errors import InputError
from ketnet.files.matlab import check_variables
from ketnet.storage import arrays
from ketnet.storage.atomic import FilePath

_SUFFIXES = (".npy", ".npz", ".mat")


def split_source(source: FilePath) -> tuple[Path, str | None]:
    """The file and the variable of `file.mat:variable` or `file.npz:key`."""
    path, _, name = os.fspath(source).rpartition(":")
    if path.lower().endswith((".mat", ".npz")) and not os.path.exists(source):
        return Path(path), name
    return Path(source), None


def is_binary(source: FilePath) -> bool:
    """Whether `source` names an array in one of NumPy's or MATLAB's files."""
    return split_source(source)[0].suffix.lower() in _SUFFIXES


def read_array(source: FilePath) -> Any:
    """An array of numbers, dense or SciPy sparse. A file with one array needs no name."""
    path, name = split_source(source)
    arrays.refuse_pickle(path)
    if path.suffix.lower() == ".npy":
        array = arrays.read_npy(path)
    else:
        array = (_read_npz if path.suffix.lower() == ".npz" else _read_mat)(path, name)
    if array.dtype.kind not in "biufc":
        raise InputError(f"{source}: expected an array of numbers, got one of type {array.dtype}")
    return array


def _choose(path: Path, name: str | None, names: list[str]) -> str:
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    if not names:
        raise InputError(f"{path}: expected an array, but the file holds none")
    fault = "holds several arrays" if name is None else f"has no array {name!r}"
    raise InputError(f"{path} {fault}; write {path.name}:NAME with one of {', '.join(names[:30])}")


def _read_npz(path: Path, name: str | None) -> Any:
    names = arrays.npz_names(path)
    if name is None and {"format", "shape", "data"} <= set(names):
        from scipy import sparse

        arrays.read_npz(path, names)  # its checks of size and of pickles, which SciPy lacks
        with arrays.parsing(path, "a SciPy sparse matrix"):
            return _checked_sparse(sparse.load_npz(path))
    name = _choose(path, name, names)
    return arrays.read_npz(path, [name])[name]


def _read_mat(path: Path, name: str | None) -> Any:
    from scipy import io

    with arrays.parsing(path, "a MATLAB file"), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # SciPy only warns of some damage
        with open(path, "rb") as file:
            octave = file.read(19) == b"# Created by Octave"
        if octave or (version := io.matlab.matfile_version(os.fspath(path))[0]) == 2:
            form = "Octave's text format" if octave else "MATLAB's format 7.3"
            raise InputError(f"{path} is in {form}; save it with save(..., '-v7')")
        arrays.require_unpackable(path, os.path.getsize(path))
        if version == 1:
            check_variables(path)
        classes = {entry[0]: entry[2] for entry in io.whosmat(os.fspath(path))}
        name = _choose(path, name, list(classes))
        if classes[name] in ("cell", "struct", "object", "function", "opaque", "char"):
            raise InputError(
                f"{path}:{name}: expected an array of numbers, got a {classes[name]}; "
                "join a cell's states with [c{:}] or cat(3, c{:})"
            )
        array = io.loadmat(os.fspath(path), variable_names=[name], spmatrix=False)[name]
        return _checked_sparse(array) if hasattr(array, "tocoo") else array


def _checked_sparse(matrix: Any) -> Any:
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)  # SciPy's own loops trust the indices
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # unchecked if there is no entry
            raise ValueError("the indices of a sparse matrix are out of order")
    return matrix
