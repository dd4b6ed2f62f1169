"""Commands that recipes use to find their tools, read configs and launch jobs."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from espst.base.config import entries, read_yaml
from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.bin.parser import parse
from espst.devices.options import DeviceOptions
from espst.kaldi import cluster
from espst.kaldi.launcher import LocalPool, expand
from espst.recipe.description import UTILS


@dataclass(frozen=True, kw_only=True)
class LaunchOptions:
    """Options, which come before [JOB=1:N] LOG COMMAND"""

    max_jobs_run: int | None = option("most jobs at once; never more than the cores", None, low=1)
    echo: bool = option("also show the jobs' output", False)
    append: bool = option("add to the logs rather than replace them", False)
    gpu: int = inert(0)
    mem: str | None = inert(None)
    time: str | None = inert(None)
    num_threads: int = inert(1)
    config: str | None = inert(None)


def _count_options(argv: Sequence[str]) -> int:
    """Each has a value, and the flags after the log are the command's own."""
    return next((i for i in range(0, len(argv), 2) if not argv[i].startswith("-")), len(argv))


def _submit(scheduler: cluster.Scheduler, name: str, argv: Sequence[str]) -> None:
    split = _count_options(argv)
    if {"-h", "--help"} & {*argv[:split]}:
        print(
            f"usage: {name} [--OPTION VALUE]... [JOB=1:N] LOG COMMAND...\n\n"
            "The options are config, append, max-jobs-run, and those that the config defines.\n"
            f"That is {scheduler.config}, or else:\n\n        {scheduler.default_config}"
        )
        return
    jobs = expand(argv[split:])
    names = (word.lstrip("-").replace("-", "_") for word in argv[:split:2])
    cluster.submit(scheduler, jobs, dict(zip(names, argv[1:split:2], strict=True)))


def slurm(argv: Sequence[str]) -> None:
    _submit(cluster.SLURM, "slurm.pl", argv)


def queue(argv: Sequence[str]) -> None:
    _submit(cluster.GRID_ENGINE, "queue.pl", argv)


def run(argv: Sequence[str]) -> None:
    split = _count_options(argv)
    summary = "Run [JOB=1:N] LOG COMMAND... on this machine; JOB stands for each job's number"
    options = parse(LaunchOptions, argv[:split], "run.pl", summary)
    LocalPool(options.max_jobs_run, options.echo, options.append).run(expand(argv[split:]))


@dataclass(frozen=True, kw_only=True)
class YamlOptions:
    config: Path = argument("a YAML or JSON file")
    key: str = argument("the key whose value to print; dots lead into mappings and lists")


def get_yaml(options: YamlOptions) -> None:
    node = _find(options.config, read_yaml(options.config), options.key)
    if node is None:
        raise InputError(f"{options.config}: has no key {options.key}")
    print(node.value if isinstance(node, yaml.ScalarNode) else yaml.serialize(node).strip())


def _find(path: Path, node: yaml.Node | None, key: str) -> yaml.Node | None:
    """A name may itself hold dots, as a test set's does."""
    if isinstance(node, yaml.ScalarNode):
        return None
    listed = isinstance(node, yaml.SequenceNode)
    children = (
        {str(i): item for i, item in enumerate(node.value)}
        if node and listed
        else entries(path, node)
    )
    inner = (
        _find(path, child, key.removeprefix(f"{name}."))
        for name, child in children.items()
        if key.startswith(f"{name}.")
    )
    return children.get(key) or next(filter(None, inner), None)


@dataclass(frozen=True, kw_only=True)
class CloneOptions:
    url: str = argument("the repository")
    folder: Path = argument("the folder to make")


def clone(options: CloneOptions) -> None:
    if options.folder.is_dir():
        return
    shutil.rmtree(partial := Path(f"{options.folder}.partial"), ignore_errors=True)
    if subprocess.call(["git", "clone", "--depth", "1", "--", options.url, partial]):
        raise InputError("the download failed; get the corpus another way and give --corpus DIR")
    partial.rename(options.folder)


@dataclass(frozen=True)
class NoOptions:
    """It has no options."""


def utils_dir(options: NoOptions) -> None:
    print(UTILS)


def count_gpus(options: NoOptions) -> None:
    from espst.devices.selection import CPU, choose_device, gpus

    print(0 if choose_device(DeviceOptions()) == CPU else len(gpus()))
