"""With this folder on PYTHONPATH, Python on Linux has Windows' gaps and its rules for files."""

import errno
import fcntl
import multiprocessing
import os
import signal
import sys
import warnings
from pathlib import Path

# On Windows itself, these two do without the modules that are hidden below.
import portalocker  # noqa: F401
import psutil  # noqa: F401

multiprocessing.set_start_method("spawn")
sys.modules.update(fcntl=None, resource=None)
for name in ("fork", "execve", "chown", "killpg", "sched_getaffinity"):
    delattr(os, name)
for name in ("pthread_sigmask", "SIGPIPE"):
    delattr(signal, name)
sys.stdout.reconfigure(encoding="cp1252", newline="\r\n")
# With PYTHONWARNDEFAULTENCODING, this refuses the text files that would be in a code page.
warnings.filterwarnings("error", category=EncodingWarning, module=r"espst\.")
warnings.filterwarnings("ignore", category=EncodingWarning, append=True)
warnings.filterwarnings("ignore", "only soft file lock")  # Windows has locks of its own
_fsync, _rename = os.fsync, os.rename


def fsync(descriptor):
    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, "Bad file descriptor")
    _fsync(descriptor)


def rename(source, destination):
    if os.path.lexists(destination):
        raise FileExistsError(errno.EEXIST, "The file already exists", str(destination))
    _rename(source, destination)


def refuse_open_files(event, arguments):
    if event not in ("os.rename", "os.remove") or arguments[-1] not in (None, -1):
        return
    held = {own.resolve() for own in Path("/proc/self/fd").iterdir()}
    for name in map(os.fsdecode, arguments[: 1 + (event == "os.rename")]):
        if Path(name).resolve() in held and not name.endswith(".lock"):
            raise PermissionError(errno.EACCES, "The file is being used by a process", name)


os.fsync, os.rename = fsync, rename
sys.addaudithook(refuse_open_files)
