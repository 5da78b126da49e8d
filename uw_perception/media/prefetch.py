"""Reading and decoding the next frames while the current one is in the network."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from uw_perception.media.images import BadFrame
from uw_perception.media.sources import Frame, Source

T = TypeVar("T")
AHEAD = 2


def prefetched(items: Iterable[T]) -> Iterator[T]:
    """Advance ``items`` in one other thread, a little ahead of the caller."""
    iterator = ((item,) for item in items)
    with ThreadPoolExecutor(1) as thread:
        waiting: deque[Future[tuple[T] | None]] = deque(thread.submit(next, iterator, None) for _ in range(AHEAD))
        while (item := waiting.popleft().result()) is not None:
            waiting.append(thread.submit(next, iterator, None))
            yield item[0]


def decoded(source: Source, decode: Callable[[Frame], T]) -> Iterator[tuple[Frame, T]]:
    """Each frame with ``decode(frame)``. The source counts those that turn out to be bad; all bad is an error."""

    def read() -> Iterator[tuple[Frame, T]]:
        any_read = False
        for frame in source:
            try:
                yield frame, decode(frame)
                any_read = True
            except BadFrame as error:
                source.reject(frame.source, frame.index, error)
        if not any_read:
            raise BadFrame(source.first_bad or "; ".join([f"{source.name} has no frames", *source.notes]))

    return prefetched(read())
