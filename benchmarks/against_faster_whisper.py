"""Compare `espst transcribe` on Whisper with faster-whisper, both greedy, in time and word errors.

The speech is that of a synthetic voice, which reads the Apache licence for ten minutes. That is
too little to tell two releases' errors apart, so those are counted for two more voices.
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

VOICES = TIMED, *_ = "en_US-ljspeech-medium", "en_US-norman-medium", "en_GB-cori-high"
GREEDY = "--src-lang", "en", "--beam-size", 1
KEPT = CTRANSLATE2 / "made"
_READ_AGAIN = 7  # sentences, since the licence alone takes nine minutes


def sentences() -> list[str]:
    """Numbers, list marks and the appendix are left out, since they have no one spelling."""
    terms = (CHECKOUT / "LICENSE").read_text().partition("Definitions.")[2].partition("END OF")[0]
    plain = re.sub(r"\(\w{1,3}\)|\d+[.%]?|[^\w\s.,;]", " ", terms).lower()
    found = [" ".join(own.split()) + "." for own in plain.split(".") if own.strip()]
    return found + found[:_READ_AGAIN]


def speech(voice: str) -> tuple[Path, Path]:
    """Return the recording and its first two seconds. They are made once."""
    whole, clip, text = (KEPT / voice / own for own in ("speech.wav", "clip.wav", "speech.txt"))
    lines = "\n".join(sentences())
    if not clip.exists() or text.read_text() != lines:
        text.parent.mkdir(parents=True, exist_ok=True)
        text.write_text(lines)
        name = f"en/{voice.replace('-', '/')}/{voice}.onnx"
        model, _ = (hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json"))
        flags = ["--model", model, "--input-file", text, "--output-file", whole]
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
    if system == FIRST_RELEASE:
        with checked_out(FIRST_RELEASE) as copy:
            espst = "/usr/bin/env", f"PYTHONPATH={copy}", sys.executable, "-P", "-m", "espst"
            return run(*espst, "transcribe", "--model", model, *GREEDY, recording)
    if system.startswith("espst"):
        flags = ["--model", model, *GREEDY, *system.split()[1:]]
        return run(*PRODUCTS["espst"], "transcribe", *flags, "--device", device, recording)
    program = CTRANSLATE2 / "bin/python", CHECKOUT / "references/faster_whisper_transcribe.py"
    return run(*program, converted(model), device, recording, 8 * ("batched" in system))


def words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


def word_errors(printed: str) -> int:
    text = re.sub(r".* of audio took .*", "", printed)  # espst's log, which is no transcript
    return int(kaldialign.edit_distance(words(" ".join(sentences())), words(text))["total"])


def compare_speed(model: str, systems: list[str], repeats: int, device: str) -> None:
    """Start-up is the time for the short clip. Ratios are to the faster of the peer's settings."""
    runs = [
        [[transcribe(system, model, own, device) for own in speech(TIMED)] for system in systems]
        for _ in range(repeats)
    ]
    seconds = np.array([[[own.seconds for own in pair] for pair in row] for row in runs])
    whole, steady = seconds[..., 0].T, (seconds[..., 0] - seconds[..., 1]).T
    peers = [index for index, name in enumerate(systems) if not name.startswith("espst")]
    best = min(peers, key=lambda index: median(whole[index]))
    for index, system in enumerate(systems):
        speeds = ratio(whole[best], whole[index]), ratio(steady[best], steady[index])
        errors = word_errors(runs[0][index][0].printed)
        print_row(model, system, f"{median(whole[index]):.1f} s", *speeds, errors)


def compare_errors(model: str, system: str) -> None:
    """The first release's errors are the most that a faster espst may make."""
    for name in FIRST_RELEASE, system:
        runs = [transcribe(name, model, speech(voice)[0], "cpu") for voice in VOICES]
        errors = [word_errors(own.printed) for own in runs]
        print_row(model, name, f"{sum(own.seconds for own in runs):.0f} s", *errors, sum(errors))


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
    seconds, said = soundfile.info(speech(TIMED)[0]).duration, words(" ".join(sentences()))
    print(f"{len(said)} words in {seconds:.0f} s of speech")
    print_heading("Model", "System", "Time", "Speed-up", "Without start-up", "Word errors")
    for model in arguments.models:
        compare_speed(model, systems, arguments.repeats, arguments.device)
    if arguments.device == "cpu":
        print_heading("Model", "System", "Time", *VOICES, "All word errors")
        for model in arguments.models:
            compare_errors(model, systems[-1])


if __name__ == "__main__":
    main()
