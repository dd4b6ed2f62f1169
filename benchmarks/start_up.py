"""Time `espst translate` on five seconds of speech, against importing PyTorch and nothing else.

After `make demo`:  python start_up.py
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

from joined_speech import RATE, write_wav
from measuring import CHECKOUT, PRODUCTS, print_heading, print_row, ratio, run

from espst.audio.recordings import read_file, resample

DEMO = CHECKOUT / "egs/demo/st1"
SECONDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=DEMO / "exp/model.espst")
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    samples = resample(*read_file(min(DEMO.glob("corpus/test*.opus"))), RATE)
    with tempfile.TemporaryDirectory() as folder:
        clip = write_wav(Path(folder, "clip.wav"), samples[: SECONDS * RATE])
        ours = [*PRODUCTS["espst"], "translate", "--model", arguments.model, clip]
        commands = ours, [sys.executable, "-c", "import torch"]
        rounds = [[run(*own).seconds for own in commands] for _ in range(arguments.repeats + 1)]
    times = [*zip(*rounds[1:], strict=True)]  # the first round fills the disk's cache
    print_heading("`espst translate`", "`import torch`", "Ratio")
    print_row(*(f"{median(own):.2f} s" for own in times), ratio(*times))


if __name__ == "__main__":
    main()
