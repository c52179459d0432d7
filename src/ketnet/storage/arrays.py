"""Reading NumPy's `.npy` and `.npz` files from strangers: sizes first, and never a pickle."""

import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ketnet.errors import InputError
from ketnet.limits import require_memory
from ketnet.storage.atomic import FilePath

#: A file may unpack to this many bytes, or to `MOST_GROWTH` times its size if that is more.
FREE_BYTES = 2**27
MOST_GROWTH = 100

_COPIES = 5  # of an array, while it is converted and checked

PICKLE_REFUSAL = "holds pickled Python objects, which are never loaded because they can run code"


def require_unpackable(path: FilePath, unpacked: int) -> None:
    """Refuse a file that is too large once unpacked, or that is a compressed bomb."""
    size = os.path.getsize(path)
    if unpacked > max(FREE_BYTES, MOST_GROWTH * size):
        raise InputError(
            f"{path}: {size:,} bytes would unpack to {unpacked:,} or more, over {MOST_GROWTH} "
            "times as many; if the file is sound, save it without compression"
        )
    require_memory(_COPIES * unpacked, f"reading {path}")


def refuse_pickle(path: FilePath) -> None:
    """Refuse a file that is named as a pickle, or opens as one of protocol 2 or later does."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe would lose what is read here
        raise InputError(f"{path}: expected a file, got a folder, a pipe or a device")
    with open(path, "rb") as file:
        if file.read(1) == b"\x80" or str(path).lower().endswith((".pkl", ".pickle")):
            raise InputError(f"{path} {PICKLE_REFUSAL}; save plain arrays or text instead")


@contextmanager
def parsing(path: FilePath, kind: str) -> Iterator[None]:
    """Report whatever a library raises on a damaged file as bad input.

    Parsers raise a dozen kinds of error on random bytes, and promise no list of them.
    """
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        detail = str(error)[:200] or type(error).__name__
        raise InputError(f"{path} is truncated, damaged or not {kind} ({detail})") from None


def read_npy(path: FilePath) -> np.ndarray:
    """The array of a `.npy` file."""
    refuse_pickle(path)
    with parsing(path, "a .npy file"), open(path, "rb") as file:
        size = os.path.getsize(path)
        require_unpackable(path, size)
        return _read_array(file, size, path)


def npz_names(path: FilePath) -> list[str]:
    """The names of the arrays in a `.npz` file."""
    refuse_pickle(path)
    with parsing(path, "a .npz file"), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if any(name.endswith(".pkl") for name in names):  # as PyTorch saves
        raise InputError(f"{path} {PICKLE_REFUSAL}; save plain arrays instead")
    return [name.removesuffix(".npy") for name in names if name.endswith(".npy")]


def read_npz(path: FilePath, names: list[str]) -> dict[str, np.ndarray]:
    """The named arrays of a `.npz` file."""
    arrays = {}
    with parsing(path, "a .npz file"), zipfile.ZipFile(path) as archive:
        members = [archive.getinfo(f"{name}.npy") for name in names]
        require_unpackable(path, sum(member.file_size for member in members))
        for name, member in zip(names, members, strict=True):
            # zipfile bounds what it inflates at a time, but not what bzip2 or LZMA give.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("NumPy does not compress in this way")
            with archive.open(member) as file:
                arrays[name] = _read_array(file, member.file_size, path)
    return arrays


def _read_array(file: IO[bytes], size: int, path: FilePath) -> np.ndarray:
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise InputError(f"{path} {PICKLE_REFUSAL}; save an array of numbers instead")
    if math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise ValueError(f"an array of shape {shape} does not fit in its {size:,} bytes")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
