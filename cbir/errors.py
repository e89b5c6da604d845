"""Everything that cbir raises on purpose. Each message names the thing and the cause."""


class CbirError(Exception):
    """The base of every error that a user can put right."""


class ArgumentError(CbirError, ValueError):
    """A setting, name or folder makes no sense."""


class UnknownImageError(ArgumentError):
    """No image has this id."""


class LibraryError(CbirError):
    """The library file is absent, foreign, damaged or cannot be written."""


class ReadOnlyError(LibraryError):
    """The library can be read, but not changed."""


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
