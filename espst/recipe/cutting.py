"""Cut a set's long clips for training: speech by forced alignment, translations by their words."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from espst.data.batch import BatchReader
from espst.data.batching import decoding_groups
from espst.data.data_json import DataJson
from espst.decoding.pieces import Cutter
from espst.devices.precision import Precision
from espst.devices.selection import choose_device
from espst.kaldi.datadir import DataDir
from espst.kaldi.tables import Table, read_table, write_table
from espst.models.loading import load_model, read_model_config
from espst.recipe.cutting_options import CutOptions
from espst.search.forced_alignment import force_align
from espst.text.dictionary import join_tokens
from espst.text.normalise import is_unspaced, split_at_spaces
from espst.text.word_alignment import Pair, align_words

logger = logging.getLogger(__name__)

_MOST_PAIRS = 30_000  # that help to align the words


class _Piece(NamedTuple):
    location: str
    transcript: str


def cut_clips(options: CutOptions) -> None:
    data, pieces = DataDir.read(options.datadir), dict(_cut_speech(options))
    texts = {options.src_text: {k: [own.transcript for own in v] for k, v in pieces.items()}}
    if options.text:
        known = [own for folder in options.pairs or () for own in _pairs_in(folder, options)]
        translations = data.table(options.text)
        texts[options.text] = _split_translations(texts[options.src_text], translations, known)
        pieces = {key: own for key, own in pieces.items() if key in texts[options.text]}
    whole = {u.id: u.location for u in DataJson.read(options.json).utterances if u.frames}

    def table(uncut: Table, parts: dict[str, list[str]]) -> Table:
        cut = {f"{key}-{n:03}": own for key in pieces for n, own in enumerate(parts[key], 1)}
        return {key: uncut.get(key, "") for key in whole if key not in pieces} | cut

    speakers = data.table("utt2spk")
    tables = {name: table(data.table(name), own) for name, own in texts.items()}
    tables["utt2spk"] = table(speakers, {k: [speakers[k]] * len(v) for k, v in pieces.items()})
    DataDir(options.out, tables).write(options.out)
    write_table(
        options.dump / "feats.scp",
        table(whole, {k: [p.location for p in v] for k, v in pieces.items()}),
    )
    counts = len(pieces), len(whole), sum(map(len, pieces.values()))
    logger.info("%s: %d of %d utterances are cut, into %d pieces", options.out, *counts)


def _cut_speech(options: CutOptions) -> Iterator[tuple[str, list[_Piece]]]:
    """Yield the utterances that are long, and whose transcripts fit their speech."""
    own_class = read_model_config(options.model)[0].arguments.get("model_module")
    model, config, path = load_model(options.model, "asr", allowed=own_class)
    (precision := Precision(choose_device(options))).prepare(model)
    cutter = Cutter(model, config.dictionary, precision, options.seconds)
    reader = BatchReader(
        options.json, config.preprocess(path), None, model.parts.encoder.min_frames
    )
    utterances = DataJson.read(options.json).utterances
    for group in decoding_groups(utterances, 0, 1, precision.device.type != "cpu"):
        if (batch := reader.read(group).batch) is None:
            continue
        found = dict(zip(batch.ids, cutter.boundaries(batch, batch.target), strict=True))
        for u in (u for u in group if found.get(u.id, [])[2:]):
            tokens = str(u.target.entry["token"]).split(" ")
            yield (
                u.id,
                [
                    _Piece(
                        f"{u.location}[{a.frame}:{b.frame - 1}]",
                        join_tokens(tokens[a.token : b.token]),
                    )
                    for a, b in itertools.pairwise(found[u.id])
                ],
            )


def _units(text: str) -> list[str]:
    return [*text] if is_unspaced([text]) else split_at_spaces(text)


def _pairs_in(folder: Path, options: CutOptions) -> Iterator[Pair]:
    source, target = (read_table(folder / str(name)) for name in (options.src_text, options.text))
    return (
        (_units(own), _units(target[key])) for key, own in source.items() if own and target.get(key)
    )


def _split_translations(
    transcripts: dict[str, list[str]], translations: Table, known: Sequence[Pair]
) -> dict[str, list[str]]:
    """Give each piece a run of words, in order. A translation with too few words is left out."""

    sources = {
        key: list(map(_units, own)) for key, own in transcripts.items() if translations.get(key)
    }
    pairs = [([*itertools.chain(*own)], _units(translations[key])) for key, own in sources.items()]
    split = {key: [""] * len(own) for key, own in transcripts.items() if key not in sources}
    aligned = align_words([*pairs, *known[:_MOST_PAIRS]]) if pairs else []
    for (key, own), (_, words), chances in zip(sources.items(), pairs, aligned, strict=False):
        by_piece = np.add.reduceat(chances, np.cumsum([0, *map(len, own[:-1])]), axis=1)
        scores = np.pad(np.log(by_piece + 0.02), ((0, 0), (1, 0)), constant_values=-np.inf)
        if (spans := force_align(scores, range(1, len(own) + 1))) is not None:
            gap = "" if is_unspaced([translations[key]]) else " "
            split[key] = [gap.join(words[start:end]) for start, end in spans.tolist()]
    return split
