"""The base of ketnet's immutable JAX pytrees."""

from typing import Any, ClassVar, Self

import jax


class Tree:
    """An immutable pytree.

    The attributes named in `leaves` are traced. All others are static: they must be hashable, and
    a new value of one compiles anew. A constructor stores its attributes with `_set`.
    """

    leaves: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    def __init__(self, **attributes: Any) -> None:
        self._set(**attributes)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable, so {name!r} cannot be set")

    def _set(self, **attributes: Any) -> None:
        vars(self).update(attributes)

    def replace(self, **attributes: Any) -> Self:
        """A copy with other attributes, unchecked."""
        copy = object.__new__(type(self))
        copy._set(**{**vars(self), **attributes})
        return copy

    def _flatten(self) -> tuple[list[Any], tuple[Any, ...]]:
        static = sorted(item for item in vars(self).items() if item[0] not in self.leaves)
        return [vars(self)[name] for name in self.leaves], tuple(static)

    @classmethod
    def _unflatten(cls, static: tuple[Any, ...], leaves: Any) -> Self:
        tree = object.__new__(cls)
        tree._set(**dict(static), **dict(zip(cls.leaves, leaves, strict=True)))
        return tree


def is_traced(*values: Any) -> bool:
    """Whether any value is being traced by `jit`, `grad` or `vmap`, and so cannot be inspected."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))
