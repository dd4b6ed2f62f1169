"""Commands that make, join and split data.json files."""

import sys
from dataclasses import dataclass
from pathlib import Path

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.base.reading import read_symbols
from espst.base.writing import to_json, write_text
from espst.data import make_json
from espst.text import tokenisers
from espst.text.dictionary import UNKNOWN, Dictionary


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """Text"""

    datadir: Path = argument("the data directory")
    dict: Path = argument("the dictionary")
    text: Path | None = option("the text table; by default DATADIR/text", None)
    bpecode: Path | None = option("a SentencePiece model; without one, units are characters", None)
    nlsyms: Path | None = option("symbols that are not split into characters, one a line", None)
    trans_type: str = option("phn splits at spaces instead", "char", choices=("char", "phn"))
    oov: str = option("the token for those that the dictionary lacks", UNKNOWN)
    multilingual: bool = option("each text starts with its language's token, such as <2de>", False)
    lang: str | None = option("the language, which data2json.sh records", None)
    allow_one_column: bool = inert(False)
    verbose: int = inert(0)

    def texts(self) -> make_json.TextTable:
        symbols = read_symbols(self.nlsyms)
        tokenise = tokenisers.load_tokeniser(self.bpecode, symbols, self.trans_type)
        dictionary = Dictionary.read(self.dict)
        if self.oov not in dictionary.ids:
            raise InputError(f"{self.dict}: lacks {self.oov}; add it, or give another --oov")
        path = self.text or self.datadir / "text"
        return make_json.TextTable(path, tokenise, dictionary, self.oov, self.multilingual)


@dataclass(frozen=True, kw_only=True)
class JsonOptions:
    """Features and output"""

    feat: Path | None = option("the feats.scp of the dump; text translation has none", None)
    filetype: str | None = option("the features' kind if not mat or hdf5, such as sound", None)
    preprocess_conf: Path | None = option("steps to apply before measuring their shapes", None)
    category: str | None = option("utterances of different categories never share a batch", None)
    untranscribed: bool = option("there is no text, so the entries get no output", False)
    out: Path | None = option("the file to write; by default standard output", None)
    nj: int = inert(1)
    cmd: str = inert("run.pl")
    source: TextOptions


def data2json(options: JsonOptions) -> None:
    source, features = options.source, None
    if options.feat:
        if "," in str(options.feat) and not options.feat.exists():
            raise InputError("--feat: espst does not have several encoders; give one feats.scp")
        features = make_json.FeatureTable(
            options.feat, options.filetype, Preprocess.read(options.preprocess_conf)
        )
    labels = {"lang": source.lang, "category": options.category}
    if options.untranscribed and not features:
        raise InputError("--untranscribed leaves only the speech; give --feat")
    texts = None if options.untranscribed else source.texts()
    utts = make_json.make_utts(source.datadir / "utt2spk", features, texts, labels)
    if options.out:
        write_text(options.out, to_json({"utts": utts}))
    else:
        sys.stdout.write(to_json({"utts": utts}))


@dataclass(frozen=True, kw_only=True)
class UpdateOptions:
    json: Path = argument("the data.json to change; a copy goes into .backup/ beside it")
    source: TextOptions


def update_json(options: UpdateOptions) -> None:
    make_json.add_transcripts(options.json, options.source.texts())


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    json: Path = argument("the data.json; the parts go into splitNutt/ beside it")
    parts: int = option("how many parts", low=1, high=10_000, aliases=("-p",))


def splitjson(options: SplitOptions) -> None:
    make_json.split_json(options.json, options.parts)


@dataclass(frozen=True, kw_only=True)
class JoinOptions:
    jsons: list[Path] = argument("the files to join, onto standard output")


def concatjson(options: JoinOptions) -> None:
    sys.stdout.write(to_json({"utts": make_json.join_utts(options.jsons, numbered=False)}))


def concat_json_multiref(options: JoinOptions) -> None:
    sys.stdout.write(to_json({"utts": make_json.join_utts(options.jsons, numbered=True)}))
