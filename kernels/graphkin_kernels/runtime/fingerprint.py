"""A digest of all that numba compiles into a function.

numba freezes the globals and closure variables that a function uses, and links in the compiled
functions that it calls. The digest follows those objects themselves, however they were imported.
"""

import sys
from collections.abc import Callable
from enum import EnumType
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import xxhash
from numba.extending import is_jitted

_VERSIONED = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
"""What comes from these packages is told by its name, as their versions are in the cache's key."""
_PLAIN = (bool, int, float, complex, str, bytes, np.generic, np.dtype, type(None), type(...), slice)


class Opaque(Exception):
    """The function uses an object whose effect on the compiled code cannot be told."""


def fingerprint(dispatcher: Any, signature: Any) -> str:
    """Equal for two compilations only if they give the same code. May raise `Opaque`."""
    description = _Describer().value(dispatcher, ()), list(map(_argument, signature))
    return xxhash.xxh3_128_hexdigest(repr(description).encode())


def _argument(kind: Any) -> Any:
    """A named tuple type's name leaves out its fields, and the module that unpickling needs."""
    if hasattr(kind, "dispatcher"):
        raise Opaque
    members = list(map(_argument, getattr(kind, "types", ())))
    home = [kind.instance_class.__module__] if hasattr(kind, "instance_class") else []
    return repr(kind), [*getattr(kind, "fields", ()), *home], members


class _Describer:
    def __init__(self) -> None:
        self._numbers: dict[Callable[..., Any], int] = {}

    def value(self, value: Any, names: tuple[str, ...]) -> Any:
        """`names` are those in the code that uses the value, and so all that it takes from it."""
        if isinstance(value, _PLAIN):
            return type(value).__name__, repr(value)
        if isinstance(value, np.ndarray):
            return repr(value.dtype), value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), [self.value(item, names) for item in value]
        if isinstance(value, frozenset):
            return sorted(repr(self.value(item, names)) for item in value)
        if isinstance(value, CodeType):
            shape = value.co_argcount, value.co_varnames, value.co_names, value.co_freevars
            return value.co_code, shape, self.value(value.co_consts, names)
        if isinstance(value, ModuleType):
            return self._module(value, names)
        if isinstance(value, type) and hasattr(value, "_fields"):
            defaults = self.value(tuple(vars(value).get("_field_defaults", {}).items()), names)
            return value.__module__, value.__qualname__, value._fields, defaults
        if isinstance(value, EnumType):
            members = tuple((member.name, member.value) for member in list[Any](value))
            return value.__module__, value.__qualname__, self.value(members, names)
        if is_jitted(value):
            options = {
                k: sorted(v) if type(v) is set else v for k, v in value.targetoptions.items()
            }
            return self._function(value.py_func), sorted(options.items()), repr(value.locals)
        if str(getattr(value, "__module__", "")).partition(".")[0] in _VERSIONED:
            return value.__module__, getattr(value, "__name__", None) or repr(value)
        if type(value).__module__ == "numba.core.extending":  # made by @intrinsic
            return self._function(value.__wrapped__)
        raise Opaque

    def _module(self, module: ModuleType, names: tuple[str, ...]) -> Any:
        if module.__name__.partition(".")[0] in _VERSIONED:
            return module.__name__
        return [
            (name, self.value(vars(module)[name], tuple(other for other in names if other != name)))
            for name in names
            if name in vars(module)
        ]

    def _function(self, function: Any) -> Any:
        if function in self._numbers:
            return self._numbers[function]
        self._numbers[function] = len(self._numbers)
        names = tuple(sorted(_names_in(function.__code__)))
        scope = function.__globals__
        used = [(name, scope[name]) for name in names if name in scope]
        cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
        parts = function.__code__, function.__defaults__, tuple(used), cells
        return function.__module__, function.__qualname__, self.value(parts, names)


def _names_in(code: CodeType) -> set[str]:
    nested = [each for each in code.co_consts if isinstance(each, CodeType)]
    return set(code.co_names).union(*map(_names_in, nested))
