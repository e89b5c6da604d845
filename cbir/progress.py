"""How long jobs tell their caller where they are."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the job's name, the steps done, and the steps in all where that is known."""


def silent(job: str, done: int, total: int | None) -> None:
    """Report nothing."""
