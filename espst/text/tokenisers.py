"""Character, phone and SentencePiece tokenisers, and the training of SentencePiece models."""

import io
import re
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import sentencepiece

from espst.base.errors import InputError
from espst.base.writing import atomic_open
from espst.text.dictionary import SPACE
from espst.text.hub_pieces import hub_tokeniser

Tokeniser = Callable[[str], list[str]]


def character_tokeniser(symbols: Collection[str] = ()) -> Tokeniser:
    """Split into characters, keeping each of `symbols` (such as `&apos;`) whole."""
    longest_first = sorted(symbols, key=len, reverse=True)
    pattern = re.compile("|".join([*map(re.escape, longest_first), "."]))
    return lambda text: [SPACE if token == " " else token for token in pattern.findall(text)]


def phone_tokeniser(text: str) -> list[str]:
    """Split at spaces. As in ESPnet1's TIMIT, `sil` is the space."""
    return [SPACE if phone == "sil" else phone for phone in text.split()]


def load_pieces(model: bytes, name: object) -> Any:
    """Load a serialised SentencePiece model; `name` is for error messages."""
    processor = sentencepiece.SentencePieceProcessor()
    try:
        processor.LoadFromSerializedProto(model)
    except RuntimeError:
        raise InputError(f"{name}: not a SentencePiece model; give the .model file") from None
    return processor


def piece_tokeniser(model: bytes, name: object) -> Tokeniser:
    """`model` is SentencePiece's, or a pretrained model's tokenizer.json."""
    if model.startswith(b"{"):
        return hub_tokeniser(model, name)
    processor = load_pieces(model, name)
    return lambda text: list(processor.encode(text, out_type=str))


def load_tokeniser(
    model: Path | None, symbols: Collection[str] = (), units: str = "char"
) -> Tokeniser:
    if model:
        return piece_tokeniser(model.read_bytes(), model)
    return phone_tokeniser if units == "phn" else character_tokeniser(symbols)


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


def train_piece_files(settings: Mapping[str, str]) -> None:
    """Train by SentencePiece's own options, and write `model_prefix`'s .model and .vocab."""
    with tempfile.TemporaryDirectory() as staging:
        staged: dict[str, Any] = {"minloglevel": 2, **settings, "model_prefix": f"{staging}/pieces"}
        try:
            sentencepiece.SentencePieceTrainer.train(**staged)
        except (RuntimeError, OSError, ValueError) as error:
            reason = str(error).rpartition("] ")[2]
            raise InputError(f"{settings['input']}: SentencePiece refuses: {reason}") from None
        for suffix in (".vocab", ".model"):
            with atomic_open(Path(settings["model_prefix"] + suffix)) as file:
                file.write(Path(staging, f"pieces{suffix}").read_bytes())
