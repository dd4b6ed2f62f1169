"""Make allocation cheap."""

import ctypes
import platform

# mallopt's M_TRIM_THRESHOLD, M_MMAP_MAX and M_ARENA_MAX. Other threads' arenas would still unmap.
_SETTINGS = {-1: 1 << 30, -4: 0, -8: 1}


def reuse_freed_memory() -> None:
    """glibc hands each large block back to the kernel, and so faults it in again for each batch."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in _SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, value)
