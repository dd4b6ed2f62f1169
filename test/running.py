"""Run recipes from copies outside the checkout, the docs' examples, and jobs of two processes."""

import os
import re
import shutil
import subprocess
import sys

from toy import CHECKOUT, Run, read_json, same_weights

OUTPUTS = shutil.ignore_patterns("data", "downloads", "dump", "exp", "fbank", "tensorboard")


def copy_recipe(name, folder):
    return shutil.copytree(CHECKOUT / "egs" / name, folder / "my recipes é" / name, ignore=OUTPUTS)


def shrink_demo(recipe):
    """Make the demo take seconds: train on its validation set, for one epoch."""
    shutil.copy(recipe / "corpus/valid.tsv", recipe / "corpus/train.tsv")
    config = recipe / "conf/train.yaml"
    config.write_text(config.read_text().replace("epochs: 9", "epochs: 1\nnum-save-attention: 0"))


def shortened(recipe):
    for config in recipe.glob("conf/*.yaml"):
        config.write_text(re.sub(r"epochs: \d+", "epochs: 1", config.read_text()))
    return recipe


def examples(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text("utf-8"), re.S)


def versions(name):
    """Return a page of the docs, and also the last release's if its examples were different."""
    pages = [f"docs/{name}", f"test/fixtures/release/docs/{name}"]
    today, released = ([examples(page, kind) for kind in ("sh", "python", "csv")] for page in pages)
    return pages[:1] if today == released else pages


def shell(commands, folder, environment=None):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    result = subprocess.run(["bash", "-ec", commands], cwd=folder, env=environment, **streams)
    assert result.returncode == 0, result.stdout
    return result.stdout


def rules_of(system):
    """Return a PYTHONPATH with which Python follows another system's rules."""
    folders = str(CHECKOUT / "test/other_systems" / system), os.environ.get("PYTHONPATH")
    return os.pathsep.join(filter(None, folders))


def with_the_disk_full(*words):
    """Return the message of a command that fails, as it can write no file of over 10,000 bytes."""

    def limit():
        import resource  # which Windows lacks

        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    command = [sys.executable, "-B", "-m", "espst", *map(str, words)]
    result = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    return result.stderr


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


def sacrebleu_s_test(reference, baseline, other, *flags):
    """Return what its command prints: each system's scores, margins and p, and the signatures."""
    command = [sys.executable, "-m", "sacrebleu", reference, "-i", baseline, other, "--paired-bs"]
    command += ["-m", "bleu", "chrf", "ter", "--format", "text", "--width", "5", *flags]
    printed = subprocess.check_output(command, encoding="utf-8", env=os.environ | {"NO_COLOR": "1"})
    pairs = [
        tuple(map(float, own)) for own in re.findall(r"([\d.]+) \([\d.]+ ± ([\d.]+)\)", printed)
    ]
    tests = [None] * 3 + [float(p) for p in re.findall(r"\(p = ([\d.]+)\)", printed)]
    figures = [[*pair, p] for pair, p in zip(pairs, tests, strict=True)]
    return figures[:3], figures[3:], re.findall(r"nrefs:\S+", printed)


def start_by_torchrun(command, count=2):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", count]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return subprocess.Popen(
        list(map(str, [*torchrun, "-m", "espst", *command])),
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(job, folder):
    printed, _ = job.communicate(timeout=300)
    assert job.returncode == 0, printed
    return Run(folder, printed)


def assert_two_processes_resume_exactly(command, folder):
    """They would not if their weights, or any other state, had drifted apart."""
    runs = []
    for name, resume in (("unbroken", ""), ("resumed", folder / "unbroken/snapshot.iter.2")):
        flags = ["--outdir", folder / name, "--resume", resume, "--save-interval-iters", 2]
        runs.append(finish(start_by_torchrun([*command, *flags, "--epochs", 2]), folder / name))
    assert runs[0].log == runs[1].log
    assert same_weights(*(run.weights("snapshot.iter.6") for run in runs))
