"""The one policy for what is kept in memory, and for when compiled code is loaded.

A one-off query reads a few hundred records and exits, so it pays for neither. A second request,
or a large batch, shows that both will be repaid.
"""

from cbir.search.routines import PLAIN, Routines

DEFAULT_MEMORY = 2 << 30
ROWS_WORTH_COMPILED_CODE = 200
"""Fewer are searched so quickly that no likely number of queries repays loading it."""
_BATCH_WORTH_LEVELS = 100  # by then, queries from the file have read as much as loading would
_BATCH_WORTH_COMPILED_CODE = 300  # it takes half a second to load, and saves a query 1 or 2 ms
_CODE_BYTES = 150_000_000  # what it takes, with a full cache of paths
_LEAST_MEMORY_FOR_CODE = 3 * _CODE_BYTES  # a smaller budget gains more from levels


class WarmUp:
    """The shards of a set share one, and divide its memory equally."""

    def __init__(self, memory: int, shards: int = 1) -> None:
        self.keeps_levels = False
        self.routines: Routines = PLAIN
        self._has_room_for_code = memory >= _LEAST_MEMORY_FOR_CODE
        self._wants_code = False
        self._used = False
        for_levels = memory - _CODE_BYTES if self._has_room_for_code else memory
        self.level_bytes = for_levels // shards
        """What each shard may keep."""

    def expect(self, queries: int) -> None:
        """Note a request of so many queries."""
        repeated = self._used and queries > 0
        self.keeps_levels |= repeated or queries >= _BATCH_WORTH_LEVELS
        self._wants_code |= repeated or queries >= _BATCH_WORTH_COMPILED_CODE
        self._used |= queries > 0

    def expect_many(self) -> None:
        self.keeps_levels = self._wants_code = self._used = True

    def load_compiled(self, rows: int, *, wait: bool = False) -> bool:
        """Go over to compiled code if that pays for a search of `rows`; return whether it just did.

        Args:
            wait: Whether to wait for the compiler, if this is the first use after an install.
        """
        pays = rows >= ROWS_WORTH_COMPILED_CODE and self._has_room_for_code
        if not (self.routines is PLAIN and self._wants_code and pays):
            return False
        from cbir.search.jit.loading import load_compiled

        self.routines = load_compiled(wait=wait)
        return self.routines is not PLAIN
