"""All that differs between Linux, macOS and Windows.

Every command imports this module, so each function imports what it alone needs.
"""

import functools
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_CGROUPS = "/sys/fs/cgroup"
_OWN_CGROUPS = "/proc/self/cgroup"
_INTEL_PERFORMANCE_CORES = "/sys/devices/cpu_core/cpus"


def is_windows() -> bool:
    return sys.platform == "win32"


# mallopt's M_TRIM_THRESHOLD, M_MMAP_MAX and M_TOP_PAD. A pad as large as a whole heap keeps other
# threads' arenas from unmapping theirs. One arena for all would pass memory between cores' caches.
_ALLOCATOR = {-1: 1 << 30, -4: 0, -2: 1 << 26}


def prepare_process() -> None:
    """Make paths and the standard streams UTF-8 with plain line ends, and set up the libraries."""
    if sys.getfilesystemencoding() != "utf-8":  # which it always is on macOS and Windows
        # Kaldi's recipes set LC_ALL=C, yet paths and texts are UTF-8. Only a restart can say so.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")
    # The libraries read these when they are imported.
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # MPS has no CTC loss
    # Batches differ in shape, so oneDNN would keep a thousand kernels, which fragment the heap.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "32")
    if "OMP_WAIT_POLICY" not in os.environ:
        # On macOS and Windows an idle thread would spin for 200 ms, even on a busy machine.
        os.environ.setdefault("KMP_BLOCKTIME", "1")


def reuse_freed_memory() -> None:
    """Make glibc keep large freed blocks, which would otherwise page-fault on every batch."""
    import ctypes
    import platform

    if platform.libc_ver()[0] == "glibc":
        for setting, value in _ALLOCATOR.items():
            ctypes.CDLL(None).mallopt(setting, value)


@contextmanager
def loading_for_good() -> Iterator[None]:
    """Load what lasts as long as the process, such as torch, out of the garbage collector's way.

    Going through it again and again would slow both the start and the exit.
    """
    import gc

    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def command_line() -> list[str]:
    """Return the arguments. Windows' shells leave patterns such as *.wav to the program."""
    if not is_windows():
        return sys.argv[1:]
    import glob

    found = (sorted(glob.glob(word)) if "*" in word else [] for word in sys.argv[1:])  # noqa: PTH207
    return [name for word, own in zip(sys.argv[1:], found, strict=True) for name in own or [word]]


def end_quietly_on_a_closed_pipe() -> None:
    import signal

    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)


def copy_group(source: os.PathLike[str], destination: os.PathLike[str]) -> None:
    if hasattr(os, "chown"):
        os.chown(destination, -1, os.stat(source).st_gid)  # noqa: PTH116


def try_flock(descriptor: int, exclusive: bool) -> bool:
    """Lock a file that bash has opened. Only recipes do this, so never on Windows itself."""
    import fcntl

    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def forks_processes() -> bool:
    """Say whether a new process starts as a copy of this one, as on Linux before Python 3.14."""
    import multiprocessing

    return multiprocessing.get_start_method() == "fork"


def for_bash(path: os.PathLike[str]) -> str:
    """Write a path as a recipe's shell needs it. On Windows that shell is WSL's."""
    if not is_windows():
        return os.fspath(path)
    from pathlib import PureWindowsPath

    own = PureWindowsPath(path)
    if own.drive.lower().startswith(("\\\\wsl$\\", "\\\\wsl.localhost\\")):
        return "/" + "/".join(own.parts[1:])
    is_lettered = own.drive.endswith(":")
    return (
        "/".join(["/mnt", own.drive[0].lower(), *own.parts[1:]]) if is_lettered else own.as_posix()
    )


def allowed_cores() -> set[int]:
    has_affinity = hasattr(os, "sched_getaffinity")
    return os.sched_getaffinity(0) if has_affinity else set(range(os.cpu_count() or 1))


@functools.cache
def usable_cores() -> int:
    """Count the fast cores that this process may run on, up to its share of their time."""
    allowed = allowed_cores()
    fast = len(allowed & _performance_cores()) or len(allowed)
    return max(min([fast, *_cpu_quotas()]), 1)


def _performance_cores() -> set[int]:
    """Threads share each operation equally, so one on an efficiency core would delay them all."""
    if sys.platform == "darwin":
        import subprocess

        query = ["/usr/sbin/sysctl", "-n", "hw.perflevel0.logicalcpu"]
        return set(range(int(subprocess.run(query, capture_output=True).stdout or 0)))
    spans = [own.split("-") for own in _read(_INTEL_PERFORMANCE_CORES).split(",") if own]
    return {core for span in spans for core in range(int(span[0]), int(span[-1]) + 1)}


def _cpu_quotas() -> list[int]:
    """Return the limit in whole cores of each control group that holds this process."""
    quotas = []
    for line in _read(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        parts = path.split("/")
        for group in ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1)):
            if not controllers:
                quotas.append(_read(f"{_CGROUPS}{group}/cpu.max").split())
            elif "cpu" in controllers.split(","):  # version 1
                stem = f"{_CGROUPS}/cpu{group}/cpu.cfs"
                quotas.append([_read(f"{stem}_quota_us"), _read(f"{stem}_period_us")])
    return [round(int(own[0]) / int(own[1])) for own in quotas if own and own[0].isdecimal()]


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8") as file:  # noqa: PTH123, since pathlib is slow to import
            return file.read().strip()
    except OSError:
        return ""
