from .backends import backend
from .base import Device
from .exact import Exact
from .noise import depolarising
from .noisy import Noisy
from .sampler import Sampler

__all__ = ["Device", "Exact", "Noisy", "Sampler", "backend", "depolarising"]
