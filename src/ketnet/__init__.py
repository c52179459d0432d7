"""Fast training of quantum neural networks.

Importing this package switches JAX to double precision. The names in `__init__.pyi` load on first
use, so the import itself does not load JAX.
"""

import gc
import os
import sys
from typing import Any

import lazy_loader

__version__ = "0.1.0"

if "jax" in sys.modules:
    sys.modules["jax"].config.update("jax_enable_x64", True)
else:
    os.environ["JAX_ENABLE_X64"] = "1"

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if "jax" in sys.modules or not gc.isenabled() or gc.get_freeze_count():
        return _load(name)
    # Searching JAX's modules for garbage, again and again, is a tenth of a small job.
    gc.disable()
    try:
        return _load(name)
    finally:
        gc.freeze()
        gc.unfreeze()  # which leaves them in the generation that is searched least
        gc.enable()
