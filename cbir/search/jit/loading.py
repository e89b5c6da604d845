"""Get the compiled routines, without making a query wait for the compiler.

Loading them from numba's cache takes half a second. After an install they must be compiled first,
in a quarter of a minute, which another process does while queries go on without them.
"""

import gc
import subprocess
import threading
from contextlib import nullcontext
from functools import cache
from importlib import import_module

from cbir.search.routines import PLAIN, Routines
from cbir.util import processes


class _Loader:
    def __init__(self) -> None:
        self.routines = PLAIN
        self._turn = threading.Lock()
        self._compiling = False
        self._attempts_left = 2  # one before the other process has compiled, and one after

    def load(self, wait: bool) -> Routines:
        worth_trying = wait or (self._attempts_left > 0 and not self._compiling)
        if self.routines is PLAIN and worth_trying and self._turn.acquire(blocking=wait):
            try:
                if self.routines is PLAIN and can_compile():
                    self._try(wait)
            finally:
                self._turn.release()
        return self.routines

    def _try(self, wait: bool) -> None:
        from cbir.search.jit import compiled

        try:
            with nullcontext() if wait else compiled.only_from_cache():
                compiled.precompile()
        except compiled.NotCachedError:
            self._attempts_left -= 1
            if self._attempts_left and compiled.CACHE_FOLDER:
                self._compile_elsewhere()
        else:
            gc.collect()  # or numba's many new objects would set off a long collection in mid-query
            self.routines = compiled.ROUTINES

    def _compile_elsewhere(self) -> None:
        """The process may outlive this one, or short programs would never gain from it."""
        from cbir.search.jit.compiled import fill_cache, wait_for_compiler

        compiler = processes.start(fill_cache, stdout=subprocess.DEVNULL)
        self._compiling = True

        def watch() -> None:
            compiler.communicate()
            wait_for_compiler()  # ours leaves at once if another program's is at work
            self._compiling = False

        threading.Thread(target=watch, name="cbir-compiler", daemon=True).start()


_loader = _Loader()


def load_compiled(*, wait: bool) -> Routines:
    """Return the compiled routines, or the plain ones if those cannot be had.

    Args:
        wait: Whether to compile them now, if need be.
    """
    return _loader.load(wait)


@cache
def can_compile() -> bool:
    """Whether numba works here. Without it the same search runs on NumPy, only slower."""
    try:
        import_module("numba")
    except ImportError, OSError:  # the second is llvmlite's, when its library will not load
        return False
    return True
