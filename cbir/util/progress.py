"""How long jobs tell their caller where they are."""

from collections.abc import Callable, Iterable, Iterator

Progress = Callable[[str, int, int | None], None]
"""Called with the job's name, the steps done, and the steps in all where that is known."""


class Notice(str):
    """The name of a job that users should hear of even where no progress is shown."""


def silent(job: str, done: int, total: int | None) -> None:
    """Report nothing."""


def tracked[T](items: Iterable[T], total: int, job: str, progress: Progress) -> Iterator[T]:
    """Yield `items`, reporting each when the caller is done with it."""
    for done, item in enumerate(items, 1):
        yield item
        progress(job, done, total)
