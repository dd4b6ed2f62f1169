"""Run recipes from copies outside the checkout, and the docs' examples."""

import re
import shutil
import subprocess

from toy import CHECKOUT, read_json

OUTPUTS = shutil.ignore_patterns("data", "downloads", "dump", "exp", "fbank", "tensorboard")


def copy_recipe(name, folder):
    return shutil.copytree(CHECKOUT / "egs" / name, folder / "my recipes é" / name, ignore=OUTPUTS)


def shrink_demo(recipe):
    """Make the demo take seconds: train on its validation set, for one epoch."""
    shutil.copy(recipe / "corpus/valid.tsv", recipe / "corpus/train.tsv")
    config = recipe / "conf/train.yaml"
    config.write_text(config.read_text().replace("epochs: 9", "epochs: 1\nnum-save-attention: 0"))


def examples(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text("utf-8"), re.S)


def shell(commands, folder, environment=None):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    result = subprocess.run(["bash", "-ec", commands], cwd=folder, env=environment, **streams)
    assert result.returncode == 0, result.stdout
    return result.stdout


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
