"""Make the data directories train, valid and test from the corpus's metadata.csv.

usage: data_prep.py CORPUS DATA HELD_OUT
"""

import shutil
import sys
from pathlib import Path


def read_texts(path: Path) -> dict[str, str]:
    """The third column has the numbers spelt out. Its quotes are text, so this is not CSV."""
    if not path.is_file():
        sys.exit(f"{path}: no such file; give --corpus the folder LJSpeech-1.1")
    texts = {}
    for number, line in enumerate(path.read_text("utf-8-sig").rstrip().split("\n"), 1):
        if len(fields := line.split("|")) != 3:
            sys.exit(f"{path}:{number}: expected `id|text|normalised text`; get the corpus again")
        texts[fields[0]] = fields[2].lower()
    return texts


def main(corpus: Path, data: Path, held_out: int) -> None:
    texts = read_texts(corpus / "metadata.csv")
    if not 0 < 2 * held_out < len(ids := sorted(texts)):
        sys.exit(f"--n-held-out must be from 1 to below half of the {len(ids)} utterances")
    sets = {
        "train": ids[: -2 * held_out],
        "valid": ids[-2 * held_out : -held_out],
        "test": ids[-held_out:],
    }
    for name, own in sets.items():
        shutil.rmtree(data / name, ignore_errors=True)
        (data / name).mkdir(parents=True)
        tables = {
            "wav.scp": [f"{key} {corpus}/wavs/{key}.wav\n" for key in own],
            "utt2spk": [f"{key} LJ\n" for key in own],
            "text.lc.en": [f"{key} {texts[key]}\n" for key in own],
        }
        for table, lines in tables.items():
            (data / name / table).write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
