"""The worker's side: answer pickled tasks from standard input until it closes."""

import os
import pickle
import queue
import sys
import threading
from typing import IO

READY = b"ready"


def serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a decoder that prints must not be heard
    function = pickle.load(sys.stdin.buffer)
    tasks: queue.SimpleQueue[object] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, tasks), daemon=True).start()
    answers.write(READY)
    while True:
        answers.flush()
        pickle.dump(function(tasks.get()), answers)


def _listen(requests: IO[bytes], tasks: queue.SimpleQueue[object]) -> None:
    try:
        while True:
            tasks.put(pickle.load(requests))
    finally:
        os._exit(0)  # the parent is done or dead: leave at once, even in mid-task
