"""Make, extend and split data.json files."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espst.base.errors import InputError, first_few
from espst.base.parallel import split_evenly
from espst.base.writing import write_json
from espst.data.data_json import SHARD, read_utts
from espst.kaldi.matrices import filetype_of, read_matrix
from espst.kaldi.tables import read_table
from espst.text.dictionary import Dictionary
from espst.text.normalise import normalise
from espst.text.tokenisers import Tokeniser

logger = logging.getLogger(__name__)

SHARD_FORMAT = 1


@dataclass(frozen=True)
class Texts:
    """A text table, with what turns its lines into elements of `output`."""

    path: Path
    tokenise: Tokeniser
    dictionary: Dictionary

    def outputs(self, name: str) -> dict[str, dict[str, Any]]:
        texts = read_table(self.path).items()
        return {key: self._output(name, normalise(text)) for key, text in texts}

    def _output(self, name: str, text: str) -> dict[str, Any]:
        tokens = self.tokenise(text)
        return {
            "name": name,
            "shape": [len(tokens), len(self.dictionary)],
            "text": text,
            "token": " ".join(tokens),
            "tokenid": " ".join(map(str, self.dictionary.encode(tokens))),
        }


def make_utts(utt2spk: Path, feats: Path, texts: Texts, language: str | None) -> dict[str, Any]:
    """Describe each utterance of `utt2spk`. One that has no features is named and left out."""
    speakers, locations, outputs = read_table(utt2spk), read_table(feats), texts.outputs("target1")
    if untranslated := sorted(speakers.keys() - outputs.keys()):
        raise InputError(f"{texts.path} lacks {first_few(untranslated)}; add the lines")
    if not speakers.keys() & locations.keys():
        raise InputError(
            f"{feats} has none of the utterances in {utt2spk}; give this set's features"
        )
    if silent := sorted(speakers.keys() - locations.keys()):
        logger.warning("%s lacks %s; left out", feats, first_few(silent))
    return {
        key: {"input": [_input(locations[key])], "output": [outputs[key]], "utt2spk": speaker}
        | ({"lang": language} if language else {})
        for key, speaker in speakers.items()
        if key in locations
    }


def _input(location: str) -> dict[str, Any]:
    entry = {"feat": location, "name": "input1", "shape": list(read_matrix(location).shape)}
    filetype = filetype_of(location)
    return entry if filetype == "mat" else entry | {"filetype": filetype}


def add_transcripts(path: Path, texts: Texts) -> None:
    """Set each utterance's second output. Doing so again replaces it."""
    content = read_utts(path)
    utts: Mapping[str, dict[str, Any]] = content["utts"]
    outputs = texts.outputs("target2")
    if not utts.keys() & outputs.keys():
        raise InputError(f"{texts.path} has none of the utterances in {path}; give this set's text")
    if lacking := sorted(utts.keys() - outputs.keys()):
        logger.warning("%s lacks %s; kept with no transcript", texts.path, first_few(lacking))
    for key, entry in utts.items():
        if not (isinstance(entry.get("output"), list) and entry["output"]):
            raise InputError(f"{path}: {key} has no translation; make the file with data2json.sh")
        entry["output"][1:] = [outputs[key]] if key in outputs else []
    write_json(path, content)


def split_json(path: Path, parts: int) -> None:
    """Write `splitNutt/STEM.1.json` and so on. Some are empty if there are too few utterances."""
    utts = read_utts(path)["utts"]
    for index, keys in enumerate(split_evenly(sorted(utts), parts), 1):
        shard = {"format": SHARD_FORMAT, "index": index, "count": parts}
        content = {SHARD: shard, "utts": {key: utts[key] for key in keys}}
        write_json(path.parent / f"split{parts}utt" / f"{path.stem}.{index}.json", content)
