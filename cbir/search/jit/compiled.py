"""The search, compiled by numba. Loading it takes a moment, so a one-off query never does.

`descent` and `bounds` are compiled from the very code that otherwise runs on NumPy. Only the
inner loops of `kernels` have a second form, in `loops`.
"""

import inspect
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from filelock import FileLock
from numba import njit, types
from numba.core import event
from numba.extending import overload, overload_method, register_jitable

from cbir.search import bounds, descent, kernels
from cbir.search.arrays import Measured, Rows
from cbir.search.engine import LadderMeter
from cbir.search.jit import loops
from cbir.search.jit.resident import Resident, Tables, padded, resident_meter
from cbir.search.routines import Routines

_SOURCES = b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))


class NotCachedError(Exception):
    """No earlier process has compiled this, and the caller cannot wait for it."""


def compiled(function: Callable[..., Any]) -> Any:
    """Compile `function` at its first call, or load what an earlier process compiled."""
    # numba notices changes only to a function's own file, so the name stands for the others.
    renamed = FunctionType(function.__code__, function.__globals__)
    renamed.__qualname__ = f"{function.__name__}_{zlib.crc32(_SOURCES):x}"
    try:
        return njit(renamed, nogil=True, cache=True)
    except RuntimeError:  # there is no folder that numba may write to
        return njit(renamed, nogil=True)


_descend_in_memory = compiled(descent.descend)
CACHE_FOLDER: str | None = _descend_in_memory.stats.cache_path


def _descend(meter: LadderMeter, rows: Rows, k: int, radius: float) -> Measured:
    """With every level in memory, all of it is one call. Otherwise Python steers, and reads."""
    if (resident := resident_meter(meter)) is None:
        return descent.descend(meter, rows, k, radius)
    found: Measured = _descend_in_memory(resident, rows, k, radius)
    return found


ROUTINES = Routines(
    compiled(bounds.summarise),
    compiled(bounds.lower_bounds),
    compiled(bounds.remainders),
    compiled(bounds.finish),
    compiled(loops.gap_sums),
    _descend,
    parallel=True,
)


def precompile() -> None:
    """Run each routine once, on two blank images of one pixel. They then serve any pyramid."""
    record = np.zeros(2, [("errors", "<f4", 2), ("planes", "u1", 4)])
    table, query = kernels.as_table(record), kernels.as_bytes(record[:1])
    grid, rows = bounds.Grid(4, 1, 1.0, True), np.arange(2)
    ROUTINES.summarise(query[:3].reshape(1, 1, 3), np.ones((1, 2), np.int64), rows, rows[1:])
    ROUTINES.lower_bounds(grid, table, rows, query)
    ROUTINES.finish(table, rows, query, ROUTINES.remainders(grid, table, rows, query, 1), True, 1.0)
    ROUTINES.gap_sums(table, rows, query, 0, 1, 1, True)
    tables, tally = Tables(padded([table]), padded([grid]), 1), np.zeros((2, 2), np.intp)
    _descend_in_memory(Resident(tables, padded([query]), 1, 8, tally), rows, 1, 1.0)


def fill_cache() -> None:
    """Compile, as a process of its own, unless another is doing so."""
    with suppress(TimeoutError), _compiler_lock().acquire(blocking=False):
        precompile()


def wait_for_compiler() -> None:
    with _compiler_lock():
        pass


def _compiler_lock() -> FileLock:
    assert CACHE_FOLDER
    return FileLock(Path(CACHE_FOLDER, "compiling.lock"))


@contextmanager
def only_from_cache() -> Iterator[None]:
    """Make this thread raise `NotCachedError` where it would start to compile."""
    thread = threading.current_thread()

    class Refusal(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if threading.current_thread() is thread:
                raise NotCachedError

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Refusal()):
        yield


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


def _choosing[Function: Callable[..., Any]](loop: Function) -> Callable[..., Function]:
    return lambda *argument_types: loop


_teach_numba()
