"""``perception_node``."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

GRACE_SECONDS = 1.0  # from a signal to the exit, whatever the node is in the middle of


def _leave(status: int) -> NoReturn:
    """Exit now. Python's own exit would wait on, or crash under, threads that are inside a back end."""
    for children in Path("/proc/self/task").glob("*/children"):  # an export that is still running
        with contextlib.suppress(OSError):
            for child in children.read_text().split():
                os.kill(int(child), signal.SIGKILL)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _on_signal(action: Callable[[], None]) -> None:
    """Run ``action`` in a thread at SIGINT or SIGTERM, even while the main thread is inside a library."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    def watch() -> None:
        os.read(reader, 1)
        action()

    threading.Thread(target=watch, name="signals", daemon=True).start()


def main() -> NoReturn:
    stopping, farewells = threading.Event(), list[Callable[[], object]]()

    def stop(status: int = 0) -> None:
        stopping.set()
        threading.Timer(GRACE_SECONDS, _leave, [status]).start()
        for farewell in farewells:
            with contextlib.suppress(Exception):
                farewell()
        _leave(status)

    _on_signal(stop)
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    from uw_perception.errors import explain
    from uw_perception.process import keep_large_buffers

    def die(error: BaseException) -> None:
        if not stopping.is_set():
            print(f"[FATAL] [uw_perception]: {explain(error)}", file=sys.stderr)
            stop(1)

    keep_large_buffers()
    sys.setswitchinterval(1e-4)  # by default, inference waits up to 5 ms each time for the executor's Python
    try:
        from uw_perception.ros.launching import run

        run(die, farewells.append)
    except Exception as error:
        die(error)
    if not stopping.is_set():
        stop(1)
    threading.Event().wait()
    raise AssertionError


if __name__ == "__main__":
    main()
