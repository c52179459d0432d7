"""Writing a file so that a crash leaves the old one or the new one, whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ketnet.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: FilePath, mode: str = "wb") -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` once the block has ended without an error.

    Missing folders are made. Text (`mode="w"`) is UTF-8, with line ends left as they are written.
    """
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if os.path.isdir(path):
        raise InputError(f"{path}: expected the name of a file to write, got a folder")
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device is never replaced
        with open(path, mode, **text) as stream:
            yield stream
        return
    final = Path(path).resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    draft = final.with_name(f".{final.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, mode, **text) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        os.replace(draft, final)
    finally:
        draft.unlink(missing_ok=True)
