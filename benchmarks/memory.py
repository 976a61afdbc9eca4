"""This process's resident memory: how far it rises, and how much of it is kept when freed."""

import ctypes
import platform
import threading
from collections.abc import Callable

import psutil

MIB = 2**20
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def peak_resident(work: Callable[[], object], every: float = 0.001) -> int:
    """Bytes above the start, looked at every so many seconds."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss] * 2

    def watch() -> None:
        while not done.wait(every):
            seen[1] = max(seen[1], process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return seen[1] - seen[0]


def keep_freed_memory(up_to: int) -> None:
    """Tell glibc how large a freed block it may keep. By default that drifts as a program runs.

    For timing it keeps all, or page faults would land on one contender by chance. For memory it
    keeps almost none, so that resident memory is live memory.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(M_TRIM_THRESHOLD, up_to)
        libc.mallopt(M_MMAP_THRESHOLD, min(up_to, 32 * MIB))
