"""The container of ketnet's stored formats: a `.npz` file with a JSON header and plain arrays."""

import json
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ketnet.errors import InputError
from ketnet.storage.arrays import npz_names, parsing, read_npz
from ketnet.storage.atomic import FilePath, atomic_write

_HEADER = "header"


def write_archive(path: FilePath, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write arrays atomically, under a header that holds at least `format` and `version`."""
    text = json.dumps(header, default=lambda value: value.tolist())
    members: dict[str, Any] = {name: np.asarray(array) for name, array in arrays.items()}
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, **{_HEADER: np.array(text)}, **members)


def read_archive(
    path: FilePath, format: str, version: int, only: Collection[str] | None = None
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays of a file in the given format, of at most the given version.

    `only` names the arrays to read, if not all are wanted.
    """
    names = npz_names(path)
    if _HEADER not in names:
        raise InputError(f"{path}: expected a {format} file, got a .npz file without a header")
    with parsing(path, f"a {format} file"):
        header = json.loads(read_npz(path, [_HEADER])[_HEADER].item())
        found, found_version = header["format"], int(header["version"])
    if found != format:
        raise InputError(f"{path}: expected a {format} file, got a {found} file")
    if found_version > version:
        raise InputError(
            f"{path} has version {found_version} of the {format} format, but this ketnet reads up "
            f"to version {version}; upgrade ketnet"
        )
    wanted = [name for name in names if name != _HEADER and (only is None or name in only)]
    return header, read_npz(path, wanted)
