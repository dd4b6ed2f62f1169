"""Commands that tokenise a table of text, and make a dictionary from some."""

from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, option
from espst.base.writing import atomic_open, write_text
from espst.kaldi.tables import read_table, write_table
from espst.text import moses, tokenisers
from espst.text.dictionary import Dictionary
from espst.text.normalise import normalise


@dataclass(frozen=True, kw_only=True)
class TokenizeOptions:
    text: Path = argument("a table of `id text` lines")
    out: Path = argument("the table to write")
    lang: str = option("the language's code, such as de")
    case: str = option("lc is lower case; lc.rm also drops punctuation", "tc", choices=moses.CASES)


def tokenize_text(options: TokenizeOptions) -> None:
    texts = read_table(options.text).items()
    tokenised = {k: moses.tokenise(normalise(v), options.lang, options.case) for k, v in texts}
    write_table(options.out, tokenised)


@dataclass(frozen=True, kw_only=True)
class DictOptions:
    texts: list[Path] = argument("tables of `id text` lines, in both languages")
    out: Path = option("the dictionary to write")
    bpemode: str = option("the units", "char", choices=("char", "bpe", "unigram"))
    nbpe: int = option("largest number of pieces", 1000, low=4)
    bpemodel: Path | None = option("the SentencePiece model to write, unless units are char", None)
    nlsyms: Path | None = option("file to list Moses's escapes in, and keep them whole", None)
    reuse: Path | None = option("a model whose dictionary and tokeniser to take instead", None)
    side: str = option("which of that model's", "both", choices=("source", "target", "both"))


def _reused(options: DictOptions) -> bool:
    from espst.packs.reuse import copy_units

    assert options.reuse
    bpemodel = None if options.bpemode == "char" else options.bpemodel
    if dictionary := copy_units(options.reuse, options.side, bpemodel):
        dictionary.write(options.out)
        _write_symbols(
            options, {own for token in dictionary.tokens for own in moses.escapes_in(token)}
        )
    return dictionary is not None


def _write_symbols(options: DictOptions, symbols: set[str]) -> None:
    if options.nlsyms:
        write_text(options.nlsyms, "".join(f"{symbol}\n" for symbol in sorted(symbols)))


def make_dict(options: DictOptions) -> None:
    if options.reuse and _reused(options):
        return
    texts = [normalise(t) for path in options.texts for t in read_table(path).values() if t]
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
        with atomic_open(options.bpemodel) as file:
            file.write(model)
    _write_symbols(options, symbols)
    Dictionary.from_units(token for text in texts for token in tokenise(text)).write(options.out)
