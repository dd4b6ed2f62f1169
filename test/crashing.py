"""Train in a process that kills itself, and its workers, at the n-th event of some kind."""

import os
import signal
import sys

import torch

from espst.bin import main

KINDS = ("computing", "writing", "renaming")


def train(words, fatal_kind, fatal_count, counts):
    os.setpgid(0, 0)
    torch.set_num_threads(1)
    sync = os.fsync

    def count(kind, last_act=lambda: None):
        index = KINDS.index(kind)
        counts[index] += 1
        if (kind, counts[index]) == (fatal_kind, fatal_count):
            last_act()
            os.killpg(0, signal.SIGKILL)

    def torn_write(descriptor):
        path = os.readlink(f"/proc/self/fd/{descriptor}")  # noqa: PTH115
        if ".png" not in path:  # how many plots there are depends on the clock
            count("writing", lambda: os.truncate(path, os.fstat(descriptor).st_size // 2))
        sync(descriptor)

    def audit(event, arguments):
        name = os.path.basename(str(arguments[0])) if event in ("os.rename", "os.remove") else ""  # noqa: PTH119
        if name.lstrip(".").startswith(("snapshot", "model", "log")):
            count("renaming")

    def forward(module, _):
        if module.training:
            count("computing")

    os.fsync = torn_write
    sys.addaudithook(audit)
    torch.nn.modules.module.register_module_forward_pre_hook(forward)
    sys.exit(main.run(words))
