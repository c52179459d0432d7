"""Hashes of settings, data and the user's own code that are the same in every process."""

import functools
import hashlib
import inspect
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any

import numpy as np

from ketnet.errors import InputError

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def digest(*parts: Any) -> str:
    """The hash of some strings and whole numbers, as 16 hexadecimal digits."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()


def seed_from(*parts: Any) -> int:
    """A seed below 2^53 that follows from some strings and whole numbers."""
    return int(digest(*parts), 16) >> 11


def fingerprint(value: Any, place: str) -> str:
    """A hash of `value` by content.

    A function or class of the user's own counts with its code and with the values that the code
    refers to, so that an edited loss never passes for the old one. Pickle would go by its name.
    An object with a method `__fingerprint__` counts as what that returns.
    """
    hasher = hashlib.blake2b(digest_size=8)
    try:
        for piece in _pieces(value, []):
            data = piece if isinstance(piece, bytes) else piece.encode()
            hasher.update(len(data).to_bytes(8) + data)
    except (TypeError, RecursionError) as error:
        raise InputError(f"{place}: cannot be hashed to give its runs an id ({error})") from None
    return hasher.hexdigest()


def _pieces(value: Any, ancestors: list[int]) -> Iterator[str | bytes]:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or value is ... or isinstance(value, int | float | complex | str | bytes):
        yield repr(value)
    elif isinstance(value, PathLike | np.dtype):
        yield str(value)
    elif isinstance(value, types.ModuleType):
        yield value.__name__
    elif hasattr(value, "__array__") and not isinstance(value, type):
        array = np.asarray(value)
        yield f"{array.dtype}{array.shape}"
        yield from (
            _pieces(array.tolist(), ancestors) if array.dtype == object else [array.tobytes()]
        )
    elif isinstance(value, set | frozenset):
        yield from sorted(fingerprint(item, "an item") for item in value)
    elif id(value) in ancestors:
        yield f"cycle {ancestors.index(id(value))}"
    else:
        yield "("
        for part in _parts(value):
            yield from _pieces(part, [*ancestors, id(value)])
        yield ")"


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | range):
        return list(value)
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, type):
        if _installed(value.__module__):
            return [value.__qualname__]
        members = vars(value).items()
        own = {key: item for key, item in members if key[:2] != "__" or inspect.isfunction(item)}
        own.pop("_abc_impl", None)
        return [value.__qualname__, value.__bases__, own]
    if isinstance(value, types.FunctionType):
        return _function_parts(value)
    if hasattr(value, "__fingerprint__"):
        return [type(value), value.__fingerprint__()]
    if hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    if callable(value) and hasattr(value, "__name__"):
        return [value.__name__]
    # What pickle would store of an object, less what it has only cached since it was made.
    make, arguments, state = (*value.__reduce_ex__(2), None)[:3]
    if isinstance(state, dict):
        state = {
            name: item
            for name, item in state.items()
            if not isinstance(getattr(type(value), name, None), functools.cached_property)
        }
    return [make, arguments, state]


def _function_parts(function: types.FunctionType) -> list[Any]:
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    if _installed(function.__module__):
        return [function.__qualname__, closure if "<locals>" in function.__qualname__ else ()]
    names, scopes, used = sorted(set(_names(function.__code__))), [function.__globals__], []
    for scope in scopes:  # it grows by the user's modules, for code reached as `module.function`
        used.append(found := {name: scope[name] for name in names if name in scope})
        for value in (*found.values(), *closure):
            own = isinstance(value, types.ModuleType) and not _installed(value.__name__)
            if own and all(vars(value) is not other for other in scopes):
                scopes.append(vars(value))
    return [function.__code__, closure, function.__defaults__, function.__kwdefaults__, used]


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _installed(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package == "ketnet" or package in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package != "__main__" and file.startswith(_INSTALLED)
