"""Everything that cbir raises on purpose. Each message names the thing and the cause."""

from typing import Any


class CbirError(Exception):
    """The base of every error that a user can put right."""


class ArgumentError(CbirError, ValueError):
    """A setting, name or folder makes no sense."""


class UnknownImageError(ArgumentError):
    """No image has this id."""


class ConflictError(CbirError):
    """Values are no longer what the writer last saw. Nothing was changed."""

    def __init__(self, field: str, current: dict[int, Any]) -> None:
        super().__init__(field, current)
        self.field = field
        self.current = current
        """The value that each of those images has now, by its id."""

    def __str__(self) -> str:
        images = "1 image" if len(self.current) == 1 else f"{len(self.current):,} images"
        return f'the "{self.field}" of {images} was changed meanwhile, so nothing was saved'


class LibraryError(CbirError):
    """The library file is absent, foreign, damaged or cannot be written."""


class ReadOnlyError(LibraryError):
    """The library can be read, but not changed."""


class DamagedError(LibraryError):
    """SQLite cannot make sense of the file, or of a part of it."""


class ClusterError(CbirError):
    """A Dask cluster cannot be reached, or cannot finish the work."""


class ImageError(CbirError):
    """An image cannot be read."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name = name
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"
