"""How much memory a job may take."""

import os

from ketnet.errors import InputError

#: Batches are cut so that the arrays in flight stay near this many bytes.
WORKING_BYTES = 2**29

_DEFAULT_GIB = 8.0


def memory_limit() -> int:
    """The most bytes that one job may need: `KETNET_MEMORY_GIB`, or 8 GiB."""
    text = os.environ.get("KETNET_MEMORY_GIB", _DEFAULT_GIB)
    try:
        return int(float(text) * 2**30)
    except (ValueError, OverflowError):
        raise InputError(f"KETNET_MEMORY_GIB: expected a number of GiB, got {text!r}") from None


def require_memory(needed: int, job: str) -> None:
    """Refuse `job` before any work if it needs more bytes than the limit."""
    limit = memory_limit()
    if needed > limit:
        size = f"{needed:,}" if needed < 2**70 else f"2^{int(needed).bit_length() - 1}"
        raise InputError(
            f"{job} would need about {size} bytes of memory, but the limit is {limit:,} "
            f"({limit / 2**30:g} GiB); set KETNET_MEMORY_GIB to raise it"
        )
