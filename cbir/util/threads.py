"""The one way to use all the cores, for work that releases the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import Any

from cbir.util.progress import Progress, silent

_helpers = ThreadPoolExecutor(os.cpu_count(), "cbir-helper")  # it starts threads when first used


def core_count() -> int:
    return os.process_cpu_count() or 1


def on_all_cores[Task, Result](
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    job: str = "",
    progress: Progress = silent,
    most: int | None = None,
) -> list[Result]:
    """Map `function` over `tasks`, on `most` threads at most.

    The caller works too, so it never waits for an idle helper.
    """
    results: dict[int, Result] = {}
    turns = iter(list(enumerate(tasks)))

    def work(report: Progress) -> None:
        for place, task in turns:
            results[place] = function(task)
            report(job, len(results), len(tasks))

    threads = min(core_count(), len(tasks), most or len(tasks))
    helpers: list[Future[None]] = []
    with suppress(RuntimeError):  # there are none to be had once the main thread has ended
        helpers += (_helpers.submit(work, silent) for _ in range(threads - 1))
    try:
        work(progress)
    finally:
        for _ in turns:  # after an error or an interrupt, leave nothing for the helpers
            pass
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[place] for place in range(len(tasks))]


def one_thread_each() -> AbstractContextManager[object]:
    """Keep matrix products from starting threads, which would only compete with ours."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1)
    return limit


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
