"""Write a decoding's source, reference and hypothesis as plain files, for other tools to score."""

import contextlib
import os
from collections.abc import Collection, Mapping
from pathlib import Path

from espst.base.errors import InputError
from espst.corpus.data_directory import plain_text
from espst.evaluation.score_files import write_lines
from espst.kaldi.datadir import ORDER_TABLE, DataDir


def data_of(decoding: Path, ids: Collection[str]) -> DataDir | None:
    """Find the recipe's data directory that was decoded.

    Ids may recur between sets, so the one in the name `decode_SET_CONFIG` comes first.
    """
    above = Path(os.path.abspath(decoding)).parents  # noqa: PTH100, which follows no link
    recipe = next((folder for folder in above if (folder / "data").is_dir()), None)
    folders = sorted(path.parent for path in recipe.glob("data/*/utt2spk")) if recipe else []
    folders.sort(key=lambda own: -len(own.name) * (f"_{own.name}_" in f"{decoding.name}_"))
    for folder in folders:
        with contextlib.suppress(InputError):
            if {*(data := DataDir.read(folder)).utterances} >= {*ids}:
                return data
    return None


def write_plain_texts(
    folder: Path, texts: Mapping[str, tuple[str, str]], source_language: str | None = None
) -> None:
    """Write a line for every utterance, in the corpus's order if its data directory has that.

    Args:
        texts: each id's reference and hypothesis.
    """
    data = data_of(folder, texts)
    lines = data.tables.get(ORDER_TABLE, {}) if data else {}
    ids = sorted(texts, key=lambda key: (lines.get(key, "").zfill(20), key))
    write_lines(folder / "id.txt", ids)
    for index, name in enumerate(("reference", "hypothesis")):
        write_lines(folder / f"{name}.txt", [texts[key][index] for key in ids])
    if sources := plain_text(data, source_language) if data and source_language else {}:
        write_lines(folder / "source.txt", [sources.get(key, "") for key in ids])
