"""Make, extend and split data.json files."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from espst.audio.preprocess import Preprocess
from espst.audio.recordings import Recording
from espst.base.errors import InputError, first_few
from espst.base.parallel import split_evenly
from espst.base.writing import back_up, write_json
from espst.data.data_json import SHARD, SHARD_FORMAT, read_utts
from espst.data.inputs import NO_FEATURES, read_input
from espst.kaldi.matrices import filetype_of
from espst.kaldi.tables import read_table
from espst.text.dictionary import UNKNOWN, WORD_START, Dictionary
from espst.text.normalise import normalise
from espst.text.tokenisers import Tokeniser

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextTable:
    """A text table, with what turns its lines into elements of `output`."""

    path: Path
    tokenise: Tokeniser
    dictionary: Dictionary
    oov: str = UNKNOWN
    tagged: bool = False  # the first word is a language's token

    def outputs(self, name: str) -> dict[str, dict[str, Any]]:
        texts = read_table(self.path).items()
        return {key: self._output(name, normalise(text)) for key, text in texts}

    def _output(self, name: str, text: str) -> dict[str, Any]:
        tokens = self.tokenise(text)
        if self.tagged and tokens[:1] == [WORD_START]:
            del tokens[0]  # SentencePiece's space before the language
        known = (token if token in self.dictionary.ids else self.oov for token in tokens)
        return {
            "name": name,
            "shape": [len(tokens), len(self.dictionary)],
            "text": text,
            "token": " ".join(tokens),
            "tokenid": " ".join(map(str, self.dictionary.encode(known))),
        }


@dataclass(frozen=True)
class FeatureTable:
    """A feats.scp, with what turns its lines into elements of `input`."""

    path: Path
    filetype: str | None
    preprocess: Preprocess

    def input(self, key: str, location: str) -> dict[str, Any]:
        filetype = self.filetype or filetype_of(location)
        try:
            data = read_input(location, filetype)
            data = self.preprocess(data) if self.preprocess.steps else data
        except InputError as error:
            raise InputError(f"{self.path}: {key}: {error}") from None
        shape = data.samples.shape if isinstance(data, Recording) else data.shape
        entry = {"feat": location, "name": "input1", "shape": list(shape)}
        return entry if filetype == "mat" else entry | {"filetype": filetype}


def make_utts(
    utt2spk: Path,
    features: FeatureTable | None,
    texts: TextTable | None,
    labels: Mapping[str, str | None],
) -> dict[str, Any]:
    """Describe each utterance of `utt2spk`, with those `labels` that are set."""
    speakers, outputs = read_table(utt2spk), texts.outputs("target1") if texts else {}
    if texts and (untranslated := sorted(speakers.keys() - outputs.keys())):
        raise InputError(f"{texts.path} lacks {first_few(untranslated)}; add the lines")
    inputs = _inputs(features, speakers, utt2spk) if features else {key: [] for key in speakers}
    utts = {}
    for key in inputs:
        # A multilingual corpus's ids end in the language, as in `ted_0001-de`.
        own = {"lang": key.rpartition("-")[2]} if texts and texts.tagged else {}
        output = [outputs[key]] if texts else []
        utts[key] = {"input": inputs[key], "output": output, "utt2spk": speakers[key]}
        utts[key] |= {name: value for name, value in labels.items() if value} | own
    return utts


def _inputs(
    features: FeatureTable, speakers: Mapping[str, str], utt2spk: Path
) -> dict[str, list[Any]]:
    """An utterance that has no features is named. It stays, so that a test set is scored whole."""
    locations = read_table(features.path)
    if not speakers.keys() & locations.keys():
        raise InputError(
            f"{features.path} has none of the utterances in {utt2spk}; give this set's features"
        )
    if silent := sorted(speakers.keys() - locations.keys()):
        effect = "training skips them, and decoding gives them no text"
        logger.warning("%s lacks %s; %s", features.path, first_few(silent), effect)
    inputs = {key: features.input(key, locations[key]) for key in speakers if key in locations}
    shape = [0, *next(iter(inputs.values()))["shape"][1:]]
    nothing = {"feat": NO_FEATURES, "filetype": NO_FEATURES, "name": "input1", "shape": shape}
    return {key: [inputs.get(key, nothing)] for key in speakers}


def add_transcripts(path: Path, texts: TextTable) -> None:
    """Set each utterance's second output. Doing so again replaces it."""
    content = read_utts(path)
    _set_transcripts(content["utts"], texts, path)
    back_up([path])
    write_json(path, content)


def _set_transcripts(utts: Mapping[str, dict[str, Any]], texts: TextTable, path: Path) -> None:
    outputs = texts.outputs("target2")
    if not utts.keys() & outputs.keys():
        raise InputError(f"{texts.path} has none of the utterances in {path}; give this set's text")
    if lacking := sorted(utts.keys() - outputs.keys()):
        logger.warning("%s lacks %s; kept with no transcript", texts.path, first_few(lacking))
    for key, entry in utts.items():
        if not (isinstance(entry.get("output"), list) and entry["output"]):
            raise InputError(f"{path}: {key} has no translation; make the file with data2json.sh")
        entry["output"][1:] = [outputs[key]] if key in outputs else []


def write_whole(
    path: Path, data: Path, feats: Path | None, texts: Sequence[TextTable], language: str | None
) -> None:
    """Do the work of data2json.sh and update_json.sh in one step, so that no reader sees half.

    Args:
        texts: any outputs, and perhaps then the transcripts.
    """
    features = FeatureTable(feats, None, Preprocess()) if feats else None
    utts = make_utts(data / "utt2spk", features, next(iter(texts), None), {"lang": language})
    for transcripts in texts[1:]:
        _set_transcripts(utts, transcripts, path)
    write_json(path, {"utts": utts})


def write_pairs(
    path: Path,
    folders: Sequence[Path],
    texts: Sequence[TextTable],
    language: str | None,
    limit: int,
) -> None:
    """Write what has both texts in the folders' tables, each under `limit` characters."""
    utts, too_long = {}, []
    for folder in folders:
        target, source = (replace(own, path=folder / own.path.name) for own in texts)
        sources = source.outputs("target2")
        for key, entry in make_utts(folder / "utt2spk", None, target, {"lang": language}).items():
            entry["output"].append(sources.get(key, {"text": ""}))
            shorter, longer = sorted(len(own["text"]) for own in entry["output"])
            if shorter and longer < limit:
                utts[key] = entry
            elif shorter:
                too_long.append(key)
    if too_long:
        logger.warning(
            "%d pairs have %d characters or more, and are left out: %s",
            *(len(too_long), limit, first_few(too_long, 3)),
        )
    write_json(path, {"utts": utts})


def split_json(path: Path, parts: int) -> None:
    """Write `splitNutt/STEM.1.json` and so on. Some are empty if there are too few utterances.

    ESPnet1's recipes look for the name cut at its first dot, so each part has that name too.
    """
    utts = read_utts(path)["utts"]
    for index, keys in enumerate(split_evenly(sorted(utts), parts), 1):
        shard = {"format": SHARD_FORMAT, "index": index, "count": parts}
        content = {SHARD: shard, "utts": {key: utts[key] for key in keys}}
        for stem in {path.stem, path.name.partition(".")[0]}:
            write_json(path.parent / f"split{parts}utt" / f"{stem}.{index}.json", content)


def join_utts(paths: Sequence[Path], numbered: bool) -> dict[str, Any]:
    """If `numbered`, the ids of the second file end in `.1`, and so on; else none may repeat."""
    utts: dict[str, Any] = {}
    for index, path in enumerate(paths):
        suffix = f".{index}" if numbered and index else ""
        own = {key + suffix: entry for key, entry in read_utts(path)["utts"].items()}
        if repeated := sorted(utts.keys() & own.keys()):
            raise InputError(
                f"{path}: repeats {first_few(repeated, 2)}; remove it if an earlier run left it, "
                "or for several references use concat_json_multiref.py"
            )
        utts |= own
    return utts
