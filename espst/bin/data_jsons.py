"""Commands that make, join and split data.json files."""

import sys
from dataclasses import dataclass
from pathlib import Path

from espst.audio.preprocess import Preprocess
from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.base.reading import read_symbols
from espst.base.writing import to_json, write_text
from espst.data import json_files
from espst.devices.options import DeviceOptions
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

    def texts(self) -> json_files.TextTable:
        symbols = read_symbols(self.nlsyms)
        tokenise = tokenisers.load_tokeniser(self.bpecode, symbols, self.trans_type)
        dictionary = Dictionary.read(self.dict)
        if self.oov not in dictionary.ids:
            raise InputError(f"{self.dict}: lacks {self.oov}; add it, or give another --oov")
        path = self.text or self.datadir / "text"
        return json_files.TextTable(path, tokenise, dictionary, self.oov, self.multilingual)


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
        features = json_files.FeatureTable(
            options.feat, options.filetype, Preprocess.read(options.preprocess_conf)
        )
    labels = {"lang": source.lang, "category": options.category}
    if options.untranscribed and not features:
        raise InputError("--untranscribed leaves only the speech; give --feat")
    texts = None if options.untranscribed else source.texts()
    utts = json_files.make_utts(source.datadir / "utt2spk", features, texts, labels)
    if options.out:
        write_text(options.out, to_json({"utts": utts}))
    else:
        sys.stdout.write(to_json({"utts": utts}))


@dataclass(frozen=True, kw_only=True)
class UpdateOptions:
    json: Path = argument("the data.json to change; a copy goes into .backup/ beside it")
    source: TextOptions


def update_json(options: UpdateOptions) -> None:
    json_files.add_transcripts(options.json, options.source.texts())


@dataclass(frozen=True, kw_only=True)
class SetOptions:
    """A set"""

    datadir: Path = argument("the data directory")
    out: Path = argument("the data.json to write")
    text: Path | None = option("the table of translations", None)
    src_text: Path | None = option("the table of transcripts, if there are any", None)

    def sides(self, task: str | None) -> list[tuple[Path, bool]]:
        """Return the tables of a task's outputs, and whether each is of transcripts."""
        first = self.src_text if task == "asr" else self.text
        if first is None:
            raise InputError(
                f"give --{'src-' * (task == 'asr')}text, or the recipe's language for it"
            )
        has_second = task != "asr" and self.src_text and self.src_text.is_file()
        return [
            (first, task == "asr"),
            *([(self.src_text, True)] if has_second and self.src_text else []),
        ]


@dataclass(frozen=True, kw_only=True)
class WholeJsonOptions:
    """Features and units"""

    task: str = option("what the JSON is for", "st", choices=("st", "asr", "mt"))
    feat: Path | None = option("the feats.scp of the dump, which MT does not read", None)
    tgt_lang: str | None = option("the translations' language", None)
    dict: Path = option("their dictionary")
    bpemodel: Path | None = option(
        "their SentencePiece model, unless the units are characters", None
    )
    nlsyms: Path | None = option("their symbols that are not split into characters", None)
    src_lang: str | None = option("the transcripts' language", None)
    src_dict: Path | None = option("their dictionary; by default the translations'", None)
    src_bpemodel: Path | None = option("their SentencePiece model", None)
    src_nlsyms: Path | None = option("their symbols", None)
    pairs: Path | None = option("in MT: a data directory with tables of these names, to add", None)
    maxchars: int | None = option("in MT: take only pairs whose texts are shorter", None, low=1)
    untranscribed: bool = option("there is no text, so the entries get no output", False)
    set: SetOptions


def make_json(options: WholeJsonOptions) -> None:
    def table(text: Path, is_source: bool) -> json_files.TextTable:
        units = options.dict, options.bpemodel, options.nlsyms
        if is_source and options.src_dict:
            units = options.src_dict, options.src_bpemodel, options.src_nlsyms
        tokenise = tokenisers.load_tokeniser(units[1], read_symbols(units[2]))
        return json_files.TextTable(text, tokenise, Dictionary.read(units[0]))

    task, own = options.task, options.set
    texts = [] if options.untranscribed else [table(*side) for side in own.sides(task)]
    language = options.src_lang if task == "asr" else options.tgt_lang
    if task == "mt" and options.maxchars and texts[1:]:
        folders = [own.datadir, *filter(None, [options.pairs])]
        json_files.write_pairs(own.out, folders, texts, language, options.maxchars)
    else:
        feats = None if task == "mt" else options.feat
        json_files.write_whole(own.out, own.datadir, feats, texts, language)


@dataclass(frozen=True, kw_only=True)
class ModelDumpOptions(DeviceOptions):
    model: Path = argument("a model in a run's folder")
    nj: int = option("number of archives, which go beside the data.json", 4, low=1)
    set: SetOptions


def dump_for_model(options: ModelDumpOptions) -> None:
    from espst.kaldi.datadir import DataDir
    from espst.models.loading import read_model_config
    from espst.packs import dumping

    model, own = options.model, options.set
    config, data = read_model_config(model)[0], DataDir.read(own.datadir)
    texts = [dumping.text_table(model, config, *side) for side in own.sides(config.task)]
    feats = None
    if config.task != "mt":
        feats = dumping.dump_features(model, data, own.out.parent, options.nj, options)
    json_files.write_whole(own.out, own.datadir, feats, texts, None)


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    json: Path = argument("the data.json; the parts go into splitNutt/ beside it")
    parts: int = option("how many parts", low=1, high=10_000, aliases=("-p",))


def splitjson(options: SplitOptions) -> None:
    json_files.split_json(options.json, options.parts)


@dataclass(frozen=True, kw_only=True)
class JoinOptions:
    jsons: list[Path] = argument("the files to join, onto standard output")


def concatjson(options: JoinOptions) -> None:
    sys.stdout.write(to_json({"utts": json_files.join_utts(options.jsons, numbered=False)}))


def concat_json_multiref(options: JoinOptions) -> None:
    sys.stdout.write(to_json({"utts": json_files.join_utts(options.jsons, numbered=True)}))
