"""Commands that tokenise a table of text, and make a dictionary or an n-gram model from some."""

import bisect
import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from espst.base.errors import InputError
from espst.base.options import argument, option
from espst.base.writing import atomic_open, write_text
from espst.kaldi.tables import read_table, write_table
from espst.text import moses, tokenisers
from espst.text.dictionary import Dictionary
from espst.text.normalise import is_unspaced, normalise

logger = logging.getLogger(__name__)

_MOST_LM_CHARACTERS = 5_000_000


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
    pretrained: str | None = option("a model on the hub or in a folder, whose pieces to take", None)
    nlsyms: Path | None = option("file to list Moses's escapes in, and keep them whole", None)
    reuse: Path | None = option("a model whose dictionary and tokeniser to extend", None)
    side: str = option("which of that model's", "both", choices=("source", "target", "both"))
    tgt_lang: str | None = option("the translations' language; another's units are not taken", None)


def make_dict(options: DictOptions) -> None:
    texts = _texts(options.texts)
    symbols = {s for text in texts for s in moses.escapes_in(text)} if options.nlsyms else set()
    if options.bpemode != "char" and options.bpemodel is None:
        raise InputError(f"--bpemode {options.bpemode} needs --bpemodel, the model to write")
    bpemodel = None if options.bpemode == "char" else options.bpemodel
    known = _given_units(options, bpemodel)
    if known is None and bpemodel:
        with atomic_open(bpemodel) as file:
            file.write(tokenisers.train_pieces(texts, options.bpemode, options.nbpe, symbols))
    if known and not options.pretrained:
        symbols |= {own for token in known.tokens for own in moses.escapes_in(token)}
    if options.nlsyms:
        write_text(options.nlsyms, "".join(f"{symbol}\n" for symbol in sorted(symbols)))
    tokenise = tokenisers.load_tokeniser(bpemodel, symbols)
    units = (token for text in texts for token in tokenise(text))
    (known.extended(units) if known else Dictionary.from_units(units)).write(options.out)


def _texts(tables: Sequence[Path]) -> list[str]:
    if not (texts := [normalise(t) for path in tables for t in read_table(path).values() if t]):
        raise InputError(f"{tables[0]}: holds no text; write `id text` lines")
    return texts


def _given_units(options: DictOptions, bpemodel: Path | None) -> Dictionary | None:
    """Return another model's dictionary, having written its tokeniser to `bpemodel`."""
    if options.pretrained and bpemodel:
        from espst.pretrained.vocabulary import copy_vocabulary

        return copy_vocabulary(options.pretrained, bpemodel)
    if options.reuse:
        from espst.packs.reuse import copy_units

        return copy_units(options.reuse, options.side, bpemodel, options.tgt_lang)
    return None


@dataclass(frozen=True, kw_only=True)
class NgramOptions:
    dict: Path = argument("the model's dictionary")
    out: Path = argument("the ARPA file to write")
    texts: list[Path] = argument("tables of `id text` lines; the earlier ones count first")
    bpemodel: Path | None = option("its tokeniser, unless the units are characters", None)
    order: int = option("tokens in the longest n-grams", 7, low=1, high=20, aliases=("-n",))


def make_ngram_lm(options: NgramOptions) -> None:
    from espst.text.kneser_ney import estimate

    dictionary, texts = Dictionary.read(options.dict), [*dict.fromkeys(_texts(options.texts))]
    symbols = {own for token in dictionary.tokens for own in moses.escapes_in(token)}
    tokenise = tokenisers.load_tokeniser(options.bpemodel, symbols)
    # The words of a list must also be known between spaces, as they are in a sentence.
    words = [] if is_unspaced(texts[:1000]) else [own for own in texts if " " not in own]
    texts += [" ".join(words)] * bool(words[1:])
    kept = bisect.bisect([*itertools.accumulate(map(len, texts))], _MOST_LM_CHARACTERS) + 1
    if texts[kept:]:
        logger.warning("only the first %d of the %d texts are used", kept, len(texts))
    longest_single = 2 if options.bpemodel else 5  # tokens, which make about a word
    sentences = (dictionary.encode(tokenise(text)) for text in texts[:kept])
    estimate(sentences, len(dictionary), options.order, longest_single).write(
        options.out, dictionary
    )
