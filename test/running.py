"""Run recipes from copies outside the checkout."""

import shutil
import subprocess

from toy import CHECKOUT, read_json

OUTPUTS = shutil.ignore_patterns("data", "downloads", "dump", "exp", "fbank", "tensorboard")


def copy_recipe(name, folder):
    return shutil.copytree(CHECKOUT / "egs" / name, folder / "my recipes é" / name, ignore=OUTPUTS)


def run(recipe, *words, succeeds=True, environment=None):
    result = subprocess.run(
        ["./run.sh", *map(str, words)],
        cwd=recipe,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert (result.returncode == 0) == succeeds, result.stdout
    assert "Traceback" not in result.stdout
    return result.stdout


def scored(recipe, name):
    """Return a test set's entry in the summary, and the utterances that it was computed from."""
    entry = read_json(recipe / "exp/summary.json")[name]
    return entry, read_json(recipe / entry["result"])["utts"]
