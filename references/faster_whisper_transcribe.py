"""Transcribe a recording with faster-whisper, with the Python of its own venv.

usage: faster_whisper_transcribe.py MODEL DEVICE RECORDING BATCH_SIZE

It is greedy and in int8, and prints the text. A batch size of 0 means its sequential decoder.
"""

import os
import sys

from faster_whisper import BatchedInferencePipeline, WhisperModel


def main() -> None:
    folder, device, recording, size = sys.argv[1:]
    model = WhisperModel(
        folder, device, compute_type="int8", cpu_threads=len(os.sched_getaffinity(0))
    )
    options = {"language": "en", "beam_size": 1}
    if int(size):
        pipeline = BatchedInferencePipeline(model)
        segments, _ = pipeline.transcribe(recording, batch_size=int(size), **options)
    else:
        segments, _ = model.transcribe(recording, **options)
    print(*(own.text for own in segments))


if __name__ == "__main__":
    main()
