"""Checks of a MATLAB file before SciPy reads it, as SciPy trusts its sizes and its tags."""

import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ketnet.storage.arrays import require_unpackable

_COMPRESSED = 15
_NUMBER_TAGS = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16}
_SPARSE, _NUMBER_CLASSES, _COMPLEX_FLAG = 5, range(5, 16), 0x800
_PIECE = 2**14


def check_variables(path: Path) -> None:
    """Refuse a compressed bomb, and raise ValueError for a damaged array, in formats 5 to 7."""
    content = memoryview(path.read_bytes())
    order = "<" if content[126:128] == b"IM" else ">"
    variables = list(_elements(content[128:], order))
    total = 0
    for data in (data for tag, data in variables if tag == _COMPRESSED):
        inflater = zlib.decompressobj()
        for start in range(0, len(data), _PIECE):  # piece by piece, keeping nothing
            total += len(inflater.decompress(data[start : start + _PIECE]))
            require_unpackable(path, total)
    for tag, data in variables:
        inflated = memoryview(zlib.decompress(data))[8:] if tag == _COMPRESSED else data
        _check_array(inflated, order)


def _check_array(data: memoryview, order: str) -> None:
    """An unknown tag where SciPy expects numbers would end the process."""
    (flags,) = struct.unpack_from(f"{order}I", data, 8)
    if flags & 0xFF not in _NUMBER_CLASSES:
        return
    # After its flags, an array has its shape, its name, two lists of indices if it is sparse,
    # its real part, and its imaginary part if it has one.
    expected = 3 + 2 * (flags & 0xFF == _SPARSE) + bool(flags & _COMPLEX_FLAG)
    tags = [tag for tag, _ in islice(_elements(data[16:], order), expected)]
    if len(tags) < expected or not _NUMBER_TAGS.issuperset(tags):
        raise ValueError("an array lacks some of its parts")


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The tag and the bytes of each data element."""
    at = 0
    while at + 8 <= len(data):
        tag, size = struct.unpack_from(f"{order}II", data, at)
        if tag >> 16:  # up to four bytes, packed in with their tag
            yield tag & 0xFFFF, data[at + 4 : at + 8]
            at += 8
            continue
        if not tag or at + 8 + size > len(data):
            raise ValueError("it ends within an array")
        yield tag, data[at + 8 : at + 8 + size]
        at += 8 + size + (0 if tag == _COMPRESSED else -size % 8)
