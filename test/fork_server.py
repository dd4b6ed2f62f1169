"""Run espst's commands in forks of one process that has imported everything.

A recipe calls some forty commands, and on a tiny corpus starting them takes all of its time. With
KILL_AT=N in a recipe's environment, it is killed just before its Nth renaming or removal of a file.
"""

import contextlib
import gc
import importlib
import marshal
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

PROGRAMS = ["espst", *(path.name for path in Path(sys.executable).parent.glob("*_*.py"))]
DESCRIPTORS = 0, 1, 2, 8, 9
# `espst recipe stop` looks for itself among the recipe's processes, so it has to be one of them.
CLIENT = """#!{python} -IS
import _signal, _socket, marshal, os, sys
name = os.path.basename(sys.argv[0])
words = sys.argv[1:] if name == "espst" else [name, *sys.argv[1:]]
if words[:2] == ["recipe", "stop"] or any(word.startswith("/dev/fd/") for word in words):
    os.execv("{python}", ["{python}", "-m", "espst", *words])
numbers = [n for n in {descriptors} if os.path.exists(f"/dev/fd/{{n}}")]
request = marshal.dumps((words, os.getcwd(), dict(os.environ), os.getpgrp(), numbers))
server = _socket.socket(_socket.AF_UNIX)
server.connect("{address}")
files = b"".join(n.to_bytes(4, sys.byteorder) for n in numbers)
server.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, files)])
server.shutdown(_socket.SHUT_WR)
pid = int(server.recv(10))
for number in (_signal.SIGTERM, _signal.SIGINT):
    _signal.signal(number, lambda number, _: os.kill(pid, number))
os._exit((server.recv(1) or b"\\x8f")[0])
"""


@contextlib.contextmanager
def serving():
    """Yield an environment in which the commands are the server's."""
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        names = {"python": sys.executable, "address": f"{folder}/socket"}
        for name in PROGRAMS:
            Path(folder, name).write_text(CLIENT.format(descriptors=DESCRIPTORS, **names))
            Path(folder, name).chmod(0o755)
        command = [sys.executable, "-P", __file__, names["address"]]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline() == b"ready\n"
            try:
                yield os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
            finally:
                server.kill()


def preload():
    import torch

    import espst

    for module in pkgutil.walk_packages(espst.__path__, "espst."):
        with contextlib.suppress(ImportError):
            if not module.name.endswith(("__main__", "chainer_adapter", ".launch")):
                importlib.import_module(module.name)
    for name in ("tensorboardX", "sacremoses", "h5py"):
        importlib.import_module(name)
    torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()  # which imports much more
    espst.training.extensions.figure_report.FigureReport._draw = lambda *_: None
    os.fsync = lambda _: None
    gc.freeze()  # or a collection that is nearly due would run in every fork, for half a second


def kill_at(count, tally):
    def audit(event, _):
        if event in ("os.rename", "os.remove"):
            os.write(tally, b".")
            if os.fstat(tally).st_size >= count:
                os.killpg(0, signal.SIGKILL)

    sys.addaudithook(audit)


def answer(client):
    from espst.bin import main

    request, files, *_ = socket.recv_fds(client, 1 << 20, len(DESCRIPTORS))
    request += client.makefile("rb").read()
    words, folder, environment, group, numbers = marshal.loads(request)
    with contextlib.suppress(PermissionError):  # a cluster's job has a session of its own
        os.setpgid(0, group)
    channel = os.dup2(client.detach(), 40)
    for number, file in zip(
        numbers, [os.dup2(f, 41 + i) for i, f in enumerate(files)], strict=True
    ):
        os.dup2(file, number)
        os.close(file)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = [os.path.abspath(p) for p in environment.get("PYTHONPATH", "").split(":") if p]  # noqa: PTH100
    if "KILL_AT" in environment:
        kill_at(
            int(environment["KILL_AT"]), os.open(environment["TALLY"], os.O_WRONLY | os.O_APPEND)
        )
    os.write(channel, b"%10d" % os.getpid())
    try:
        status = main.run(words)
    except SystemExit as stop:
        status = stop.code or 0
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os.write(channel, bytes([status]))


def serve(address):
    preload()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address)
    listener.listen()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print("ready", flush=True)
    while True:
        client, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            try:
                answer(client)
            finally:
                os._exit(0)
        client.close()


if __name__ == "__main__":
    serve(sys.argv[1])
