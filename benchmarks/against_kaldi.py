"""Compare espst's filterbanks and pitch with Kaldi's, on one core.

After `make references`:  python against_kaldi.py
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import kaldiio
import numpy as np
from joined_speech import RATE, write_wav
from measuring import CHECKOUT, PRODUCTS, REFERENCES, print_heading, print_row, ratio, run

from espst.audio.recordings import read_file, resample

CLIP_SECONDS = 6
KALDI = {
    "make_fbank.sh": "compute-fbank-feats --config={conf} scp:{data}/wav.scp ark:-",
    "make_fbank_pitch.sh": "paste-feats --length-tolerance=2 "
    "'ark:compute-fbank-feats --config={conf} scp:{data}/wav.scp ark:- |' "
    "'ark:compute-kaldi-pitch-feats scp:{data}/wav.scp ark:- | "
    "process-kaldi-pitch-feats ark:- ark:- |' ark:-",
}


def write_data(folder: Path, minutes: float) -> Path:
    """Cut the demo's speech into clips, as many times over as it takes."""
    sounds = (read_file(own) for own in sorted(CHECKOUT.glob("egs/demo/st1/corpus/test*.opus")))
    samples = np.concatenate([resample(*own, RATE) for own in sounds])
    count = max(round(60 * minutes / CLIP_SECONDS), 1)
    clips = np.resize(samples, (count, CLIP_SECONDS * RATE))
    folder.mkdir()
    paths = {f"u{n:05}": write_wav(folder / f"{n}.wav", own) for n, own in enumerate(clips)}
    (folder / "wav.scp").write_text("".join(f"{key} {own}\n" for key, own in paths.items()))
    (folder / "utt2spk").write_text("".join(f"{key} {key}\n" for key in paths))
    (folder / "fbank.conf").write_text("--num-mel-bins=80\n")
    return folder


def times(command: str, data: Path) -> tuple[float, float]:
    """Return the seconds of Kaldi and of espst. Both write compressed archives, as recipes do."""
    conf = data / "fbank.conf"
    pipeline = KALDI[command].format(conf=conf, data=data)
    copying = f"copy-feats --compress=true ark:- ark:{data}/kaldi.ark"
    kaldi = run("/bin/sh", "-c", f"PATH={REFERENCES}/kaldi/bin; {pipeline} | {copying}")
    with tempfile.TemporaryDirectory() as out:
        flags = ["--nj", 1, "--fbank-config", conf]
        flags += ["--pitch-config", os.devnull] * ("pitch" in command)
        ours = run(*PRODUCTS["espst"], command, *flags, data, f"{out}/log", out)
        theirs, own = kaldiio.load_ark(f"{data}/kaldi.ark"), kaldiio.load_scp(f"{data}/feats.scp")
        assert all(own[key].shape == matrix.shape for key, matrix in theirs)
    return kaldi.seconds, ours.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print_heading("Features", "Kaldi", "espst", "Speed-up", "Speed-up without start-up")
    with tempfile.TemporaryDirectory() as folder:
        sets = (
            write_data(Path(folder, "all"), arguments.minutes),
            write_data(Path(folder, "one"), 0),
        )
        for command in KALDI:
            found = np.array(
                [[times(command, own) for own in sets] for _ in range(arguments.repeats)]
            )
            whole, steady = found[:, 0].T, (found[:, 0] - found[:, 1]).T
            seconds = (f"{statistics.median(own):.1f} s" for own in whole)
            print_row(f"`{command}`", *seconds, ratio(*whole), ratio(*steady))


if __name__ == "__main__":
    main()
