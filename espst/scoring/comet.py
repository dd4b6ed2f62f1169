"""COMET scores, by its own command. Its package needs an older numpy, so it is installed apart."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from espst.base.errors import InputError

_COMMAND = "comet-score"


def require_comet() -> None:
    if not shutil.which(_COMMAND):
        raise InputError(f"--comet needs {_COMMAND} on PATH; run `pipx install unbabel-comet`")


def segment_scores(
    model: str,
    sources: Sequence[str],
    references: Sequence[str],
    systems: Sequence[Sequence[str]],
    device: str,
) -> list[list[float]]:
    """Return each system's score for each segment, in percent."""
    gpus, index = int(device != "cpu"), device.partition(":")[2]
    environment = os.environ | ({"CUDA_VISIBLE_DEVICES": index} if index else {})
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{number}.txt" for number in range(2 + len(systems))]
        for file, lines in zip(files, (sources, references, *systems), strict=True):
            Path(file).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        result = Path(folder, "scores.json")
        texts = "-s", files[0], "-r", files[1], "-t", *files[2:]
        flags = f"--model={model}", f"--gpus={gpus}", f"--to_json={result}", "--quiet"
        run = subprocess.run([_COMMAND, *texts, *flags], capture_output=True, env=environment)
        if run.returncode or not result.exists():
            said = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"--comet: {_COMMAND} failed with {model}: {said}")
        scores = json.loads(result.read_bytes())
    return [[100 * segment["COMET"] for segment in scores[file]] for file in files[2:]]
