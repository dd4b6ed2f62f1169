"""Commands that tokenise text, and make dictionaries and data.json files."""

import sys
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, inert, option
from espst.base.reading import numbered_lines
from espst.base.writing import open_whole, to_json, write_text
from espst.data import make_json
from espst.kaldi.tables import read_table, write_table
from espst.text import moses, tokenisers
from espst.text.dictionary import Dictionary
from espst.text.normalise import normalise


@dataclass(frozen=True, kw_only=True)
class TokenizeOptions:
    """Arguments"""

    text: Path = argument("a table of `id text` lines")
    out: Path = argument("the table to write")
    lang: str = option("the language's code, such as de")
    case: str = option("lc is lower case; lc.rm also drops punctuation", "tc", choices=moses.CASES)


def tokenize_text(options: TokenizeOptions) -> None:
    texts = read_table(options.text).items()
    tokenised = {
        k: moses.tokenise(normalise(text), options.lang, options.case) for k, text in texts
    }
    write_table(options.out, tokenised)


@dataclass(frozen=True, kw_only=True)
class DictOptions:
    """Arguments"""

    texts: list[Path] = argument("tables of `id text` lines, in both languages")
    out: Path = option("the dictionary to write")
    bpemode: str = option("the units", "char", choices=("char", "bpe", "unigram"))
    nbpe: int = option("largest number of pieces", 1000, low=4)
    bpemodel: Path | None = option("the SentencePiece model to write, unless units are char", None)
    nlsyms: Path | None = option("file to list Moses's escapes in, and keep them whole", None)


def make_dict(options: DictOptions) -> None:
    texts = [
        normalise(text) for path in options.texts for text in read_table(path).values() if text
    ]
    if not texts:
        raise InputError(f"{options.texts[0]}: holds no text; write `id text` lines")
    symbols = {s for text in texts for s in moses.escapes_in(text)} if options.nlsyms else set()
    if options.bpemode == "char":
        tokenise = tokenisers.character_tokeniser(symbols)
    elif options.bpemodel is None:
        raise InputError(f"--bpemode {options.bpemode} needs --bpemodel, the model to write")
    else:
        model = tokenisers.train_pieces(texts, options.bpemode, options.nbpe, symbols)
        tokenise = tokenisers.piece_tokeniser(model, options.bpemodel)
        with open_whole(options.bpemodel) as file:
            file.write(model)
    if options.nlsyms:
        write_text(options.nlsyms, "".join(f"{symbol}\n" for symbol in sorted(symbols)))
    Dictionary.from_units(token for text in texts for token in tokenise(text)).write(options.out)


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """Text"""

    datadir: Path = argument("the data directory")
    dict: Path = argument("the dictionary")
    text: Path | None = option("the text table; by default DATADIR/text", None)
    bpecode: Path | None = option("a SentencePiece model; without one, units are characters", None)
    nlsyms: Path | None = option("symbols that are not split into characters, one a line", None)

    def texts(self) -> make_json.Texts:
        symbols = [line for _, line in numbered_lines(self.nlsyms)] if self.nlsyms else []
        tokenise = tokenisers.load_tokeniser(self.bpecode, symbols)
        return make_json.Texts(
            self.text or self.datadir / "text", tokenise, Dictionary.read(self.dict)
        )


@dataclass(frozen=True, kw_only=True)
class JsonOptions:
    """Features and output"""

    feat: Path = option("the feats.scp of the dump")
    lang: str | None = option("the target language, to record with each utterance", None)
    out: Path | None = option("the file to write; by default standard output", None)
    nj: int = inert(1)
    cmd: str = inert("run.pl")
    source: TextOptions


def data2json(options: JsonOptions) -> None:
    source = options.source
    utts = make_json.make_utts(
        source.datadir / "utt2spk", options.feat, source.texts(), options.lang
    )
    if options.out:
        write_text(options.out, to_json({"utts": utts}))
    else:
        sys.stdout.write(to_json({"utts": utts}))


@dataclass(frozen=True, kw_only=True)
class UpdateOptions:
    """Arguments"""

    json: Path = argument("the data.json to change")
    source: TextOptions


def update_json(options: UpdateOptions) -> None:
    make_json.add_transcripts(options.json, options.source.texts())


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """Arguments"""

    json: Path = argument("the data.json; the parts go into splitNutt/ beside it")
    parts: int = option("how many parts", low=1, high=10_000, aliases=("-p",))


def splitjson(options: SplitOptions) -> None:
    make_json.split_json(options.json, options.parts)
