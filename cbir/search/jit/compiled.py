"""The search, compiled by numba. Loading it takes a moment, so a one-off query never does.

`descent` and `bounds` are compiled from the very code that otherwise runs on NumPy. Only the
inner loops of `kernels` have a second form, in `loops`.
"""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, cast

from numba import njit, types
from numba.extending import overload, overload_method, register_jitable

from cbir.search import bounds, descent, kernels
from cbir.search.jit import loops
from cbir.search.jit.resident import Resident
from cbir.search.ladder import Function

_SOURCES = b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))


def compiled(function: Function) -> Function:
    """Compile `function` at its first call, or load what an earlier process compiled."""
    # numba notices changes only to a function's own file, so the name stands for the others.
    renamed = FunctionType(function.__code__, function.__globals__)
    renamed.__qualname__ = f"{function.__name__}_{zlib.crc32(_SOURCES):x}"
    try:
        return cast(Function, njit(renamed, nogil=True, cache=True))
    except RuntimeError:  # there is no folder that numba may write to
        return cast(Function, njit(renamed, nogil=True))


def is_kept(function: Callable[..., object]) -> bool:
    """Whether an earlier process seems to have compiled `function`."""
    entry: Any = compiled(function)
    folder = entry.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*{entry.__qualname__}*.nbi"))


def _teach_numba() -> None:
    for module in (bounds, descent):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                register_jitable(function)
    for name in loops.__all__:
        overload(getattr(kernels, name), strict=False)(_choosing(getattr(loops, name)))
    overload_method(types.BaseNamedTuple, "measure", strict=False)(
        lambda self, step, rows, radius: (
            Resident.measure if self.instance_class is Resident else None
        )
    )


def _choosing(loop: Function) -> Callable[..., Function]:
    return lambda *argument_types: loop


_teach_numba()
