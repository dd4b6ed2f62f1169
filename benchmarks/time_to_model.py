"""Compare the CPU time that the Mboshi recipe takes for one model, now and in the first release.

python time_to_model.py --corpus DIR

The releases run side by side, so that both meet the same state of the machine.
"""

import argparse
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import FIRST_RELEASE, checked_out, print_heading, print_row

from espst.base.json_stream import read_json

RECIPE = "egs/mboshi_french/st1"
COMMANDS = {FIRST_RELEASE: "./run.sh --n-models 1", "HEAD": "./run_quick.sh"}


def measure(revision: str, command: str, corpus: Path) -> tuple[float, float]:
    """Return the minutes and the BLEU. Each job has one thread, so none is counted while idle."""
    with checked_out(revision) as copy:
        settings = os.environ | {"PYTHONPATH": copy, "OMP_NUM_THREADS": "1"}
        # The first release's recogniser is the longest job, so it should never wait for a core.
        words = [*["nice"] * (revision != FIRST_RELEASE), *command.split(), "--corpus", str(corpus)]
        with subprocess.Popen(words, cwd=Path(copy, RECIPE), env=settings, stdout=2) as recipe:
            _, status, usage = os.wait4(recipe.pid, 0)
        if status:
            raise SystemExit(f"{command} failed at {revision}")
        summary = read_json(Path(copy, RECIPE, "exp/summary.json"))
        return (usage.ru_utime + usage.ru_stime) / 60, summary["dev"]["bleu"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    corpus = parser.parse_args().corpus.absolute()
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda own: measure(*own, corpus), COMMANDS.items()))
    print_heading("Revision", "Command", "CPU time", "Speed-up", "BLEU on `dev`")
    for (revision, command), (minutes, bleu) in zip(COMMANDS.items(), found, strict=True):
        speed_up = f"{found[0][0] / minutes:.2f}x"
        print_row(revision, f"`{command}`", f"{minutes:.1f} min", speed_up, f"{bleu:.1f}")


if __name__ == "__main__":
    main()
