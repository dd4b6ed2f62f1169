"""With this folder on PYTHONPATH, Python on Linux starts processes as it does on macOS."""

import multiprocessing
import os

multiprocessing.set_start_method("spawn")
del os.sched_getaffinity
