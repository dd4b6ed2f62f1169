"""Compare `espst transcribe` on Whisper with faster-whisper, both greedy, in time and word errors.

The speech is that of a synthetic voice, which reads the Apache licence for ten minutes.
"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import kaldialign
import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from measuring import (
    CHECKOUT,
    CTRANSLATE2,
    FIRST_RELEASE,
    PRODUCTS,
    Run,
    checked_out,
    import_ctranslate2,
    print_heading,
    print_row,
    ratio,
    run,
)

from espst.pretrained.hub import EXTRACTOR, TOKENISER, WEIGHTS, model_folder

VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
GREEDY = "--src-lang", "en", "--beam-size", 1
KEPT = CTRANSLATE2 / "made"
_READ_AGAIN = 7  # sentences, since the licence alone takes nine minutes


def sentences() -> list[str]:
    """Numbers, list marks and the appendix are left out, since they have no one spelling."""
    terms = (CHECKOUT / "LICENSE").read_text().partition("Definitions.")[2].partition("END OF")[0]
    plain = re.sub(r"\(\w{1,3}\)|\d+[.%]?|[^\w\s.,;]", " ", terms).lower()
    found = [" ".join(own.split()) + "." for own in plain.split(".") if own.strip()]
    return found + found[:_READ_AGAIN]


def speech() -> tuple[Path, Path]:
    """Return the recording and its first two seconds. They are made once."""
    whole, clip, text = KEPT / "speech.wav", KEPT / "clip.wav", KEPT / "speech.txt"
    lines = "\n".join(sentences())
    if not clip.exists() or text.read_text() != lines:
        KEPT.mkdir(exist_ok=True)
        text.write_text(lines)
        voice, _ = (hf_hub_download(VOICE[0], VOICE[1] + end) for end in ("", ".json"))
        flags = ["--model", voice, "--input-file", text, "--output-file", whole]
        run(CTRANSLATE2 / "bin/piper", *flags, "--sentence-silence", 0.6)
        samples, rate = soundfile.read(whole)
        soundfile.write(clip, samples[: 2 * rate], rate)
    return whole, clip


def converted(model: str) -> Path:
    if not (folder := KEPT / model).exists():
        converter = import_ctranslate2().converters.TransformersConverter
        source = model_folder(model, WEIGHTS, TOKENISER, EXTRACTOR)
        with tempfile.TemporaryDirectory() as made:
            converter(str(source), copy_files=["tokenizer.json"]).convert(made, None, "int8", True)
            shutil.copytree(made, folder)
    return folder


def transcribe(system: str, model: str, recording: Path, device: str) -> Run:
    if system.startswith("espst"):
        flags = ["--model", model, *GREEDY, *system.split()[1:]]
        return run(*PRODUCTS["espst"], "transcribe", *flags, "--device", device, recording)
    program = CTRANSLATE2 / "bin/python", CHECKOUT / "references/faster_whisper_transcribe.py"
    return run(*program, converted(model), device, recording, 8 * ("batched" in system))


def first_release(model: str) -> Run:
    """Its errors are the most that a faster espst may make."""
    with checked_out(FIRST_RELEASE) as copy:
        program = "/usr/bin/env", f"PYTHONPATH={copy}", sys.executable, "-P", "-m", "espst"
        return run(*program, "transcribe", "--model", model, *GREEDY, speech()[0])


def word_error_rate(printed: str) -> str:
    text = re.sub(r".* of audio took .*", "", printed)  # espst's log, which is no transcript
    said, heard = (re.findall(r"[a-z]+", own.lower()) for own in (" ".join(sentences()), text))
    return f"{100 * kaldialign.edit_distance(said, heard)['err_rate']:.1f}"


def compare(model: str, systems: list[str], repeats: int, device: str) -> None:
    """Start-up is the time for the short clip. Ratios are to the faster of the peer's settings."""
    runs = [
        [[transcribe(system, model, own, device) for own in speech()] for system in systems]
        for _ in range(repeats)
    ]
    seconds = np.array([[[own.seconds for own in pair] for pair in row] for row in runs])
    whole, steady = seconds[..., 0].T, (seconds[..., 0] - seconds[..., 1]).T
    peers = [index for index, name in enumerate(systems) if not name.startswith("espst")]
    best = min(peers, key=lambda index: median(whole[index]))
    for index, system in enumerate(systems):
        speeds = ratio(whole[best], whole[index]), ratio(steady[best], steady[index])
        errors = word_error_rate(runs[0][index][0].printed)
        print_row(model, system, f"{median(whole[index]):.1f} s", *speeds, errors)
    if device == "cpu":
        seconds, _, text = first_release(model)
        speed = f"{median(whole[best]) / seconds:.2f}x"
        print_row(model, FIRST_RELEASE, f"{seconds:.1f} s", speed, "", word_error_rate(text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--models", nargs="+", default=["openai/whisper-base", "openai/whisper-small"]
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    arguments = parser.parse_args()
    fastest = "--quantize int8" if arguments.device == "cpu" else "--dtype float16"
    systems = ["faster-whisper", "faster-whisper, batched", "espst", f"espst {fastest}"]
    print(f"{soundfile.info(speech()[0]).duration:.0f} s of speech")
    print_heading("Model", "System", "Time", "Speed-up", "Without start-up", "WER")
    for model in arguments.models:
        compare(model, systems, arguments.repeats, arguments.device)


if __name__ == "__main__":
    main()
