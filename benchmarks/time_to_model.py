"""Run the Mboshi recipe for one model, here and at an earlier revision, and compare their CPU time.

python time_to_model.py --corpus DIR
"""

import argparse
import os
import resource
import subprocess
import tempfile
from pathlib import Path

from measuring import CHECKOUT, print_heading, print_row

from espst.base.json_stream import read_json

RECIPE = "egs/mboshi_french/st1"
FIRST_RELEASE = "e56a18e"


def cpu_minutes() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) / 60


def measure(revision: str, corpus: Path) -> tuple[float, float]:
    """Return the minutes and the BLEU. Each job has one thread, so none is counted while idle."""
    with tempfile.TemporaryDirectory() as copy:
        tree = subprocess.check_output(["git", "archive", revision], cwd=CHECKOUT)
        subprocess.run(["tar", "x"], input=tree, cwd=copy, check=True)
        settings = os.environ | {"PYTHONPATH": copy, "OMP_NUM_THREADS": "1"}
        command, started = ["./run.sh", "--corpus", str(corpus), "--n-models", "1"], cpu_minutes()
        subprocess.run(command, cwd=Path(copy, RECIPE), env=settings, check=True, stdout=2)
        summary = read_json(Path(copy, RECIPE, "exp/summary.json"))
        return cpu_minutes() - started, summary["dev"]["bleu"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--revisions", nargs="+", default=[FIRST_RELEASE, "HEAD"])
    arguments = parser.parse_args()
    found = {own: measure(own, arguments.corpus.absolute()) for own in arguments.revisions}
    print_heading("Revision", "CPU time", "Speed-up", "BLEU on `dev`")
    for revision, (minutes, bleu) in found.items():
        speed_up = found[arguments.revisions[0]][0] / minutes
        print_row(revision, f"{minutes:.1f} min", f"{speed_up:.2f}x", f"{bleu:.1f}")


if __name__ == "__main__":
    main()
