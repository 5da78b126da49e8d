"""The process and its machine: the allocator, signals and the processor."""

from __future__ import annotations

import ctypes
import os
import platform
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Literal

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_BEFORE_VNNI = ("SSE41", "AVX", "AVX2", "AVX512_CORE")
_LIMITS_WITHOUT = {"_vnni": _BEFORE_VNNI, "_bf16": (*_BEFORE_VNNI, "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE_VNNI")}


def keep_large_buffers(limit: int = 128 << 20) -> None:
    """Have glibc reuse frame-sized buffers. By default it maps each anew, and every page faults again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, limit)
        libc.mallopt(_M_TRIM_THRESHOLD, min(2 * limit, 2**31 - 1))


def instruction_limit() -> str:
    """The newest instructions that torch and OpenVINO may use, if the user has held them back."""
    return os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()


@cache
def processor_has(flag: Literal["_vnni", "_bf16"]) -> bool:
    """Whether Linux lists a processor flag with this in its name, and the libraries may use it."""
    info = Path("/proc/cpuinfo")
    return instruction_limit() not in _LIMITS_WITHOUT[flag] and info.exists() and flag in info.read_text()


def release_free_memory() -> None:
    """Give the system what glibc keeps, as after dropping a model."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turn the first SIGINT or SIGTERM into an event, so that work can end in order. A second acts as usual."""
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.getsignal(number) for number in numbers}

    def request(number: int, _frame: object) -> None:
        stop.set()
        signal.signal(number, earlier[signal.Signals(number)])

    for number in numbers:
        signal.signal(number, request)
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
