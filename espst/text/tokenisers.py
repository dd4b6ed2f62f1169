"""Cut text into characters or SentencePiece pieces."""

import io
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import sentencepiece

from espst.base.errors import InputError
from espst.text.dictionary import SPACE

Tokeniser = Callable[[str], list[str]]


def character_tokeniser(symbols: Collection[str] = ()) -> Tokeniser:
    """Split into characters, keeping each of `symbols` (such as `&apos;`) whole."""
    longest_first = sorted(symbols, key=len, reverse=True)
    pattern = re.compile("|".join([*map(re.escape, longest_first), "."]))
    return lambda text: [SPACE if token == " " else token for token in pattern.findall(text)]


def piece_tokeniser(model: bytes, name: object) -> Tokeniser:
    """Split by a serialised SentencePiece model; `name` is what an error calls it."""
    processor = sentencepiece.SentencePieceProcessor()
    try:
        processor.LoadFromSerializedProto(model)
    except RuntimeError:
        raise InputError(f"{name}: not a SentencePiece model; give the .model file") from None
    return lambda text: list(processor.encode(text, out_type=str))


def load_tokeniser(model: Path | None, symbols: Collection[str] = ()) -> Tokeniser:
    return piece_tokeniser(model.read_bytes(), model) if model else character_tokeniser(symbols)


def train_pieces(texts: Sequence[str], kind: str, size: int, symbols: Collection[str]) -> bytes:
    """Train a SentencePiece model of at most `size` pieces, and return it serialised."""
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type=kind,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            # The default, NFKC, would make hypotheses differ from their references.
            normalization_rule_name="identity",
            user_defined_symbols=sorted(symbols),
            minloglevel=2,
        )
    except RuntimeError as error:
        reason = str(error).rpartition("] ")[2].partition(" Increase ")[0]
        raise InputError(
            f"SentencePiece cannot make {size} pieces ({reason}); raise --nbpe"
        ) from None
    return model.getvalue()
