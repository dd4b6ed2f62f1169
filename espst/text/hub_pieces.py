"""Split text by a pretrained model's tokenizer.json, into tokens spelt as SentencePiece's are."""

import functools
import json
import unicodedata
from collections.abc import Callable

from espst.base.errors import InputError
from espst.text.dictionary import WORD_START

# Byte-level BPE writes a printable byte as itself, and each other as a letter from U+0100 on.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {chr(own): own for own in _PRINTABLE} | {
    chr(0x100 + index): own for index, own in enumerate(sorted({*range(256)} - {*_PRINTABLE}))
}


def respelt(token: str) -> str:
    """Respell a byte-level token. What is no visible character is written as bytes, as `<0xCE>`."""
    return "".join(
        map(_shown, bytes(map(_BYTES.__getitem__, token)).decode(errors="surrogateescape"))
    )


@functools.cache
def _shown(character: str) -> str:
    if character == " ":
        return WORD_START
    if unicodedata.category(character)[0] in "CZ" or character == WORD_START:
        return "".join(f"<0x{own:02X}>" for own in character.encode(errors="surrogateescape"))
    return character


def is_byte_level(model: bytes) -> bool:
    return "ByteLevel" in str(json.loads(model).get("decoder"))


def hub_tokeniser(model: bytes, name: object) -> Callable[[str], list[str]]:
    """A letter that the model lacks is a token by itself."""
    try:
        import tokenizers
    except ImportError:
        raise InputError(f"{name}: is a pretrained tokeniser; install espst's extra `hf`") from None
    try:
        tokenizer = tokenizers.Tokenizer.from_buffer(model)
    except ValueError:
        raise InputError(f"{name}: is no tokeniser, or a damaged one; make it again") from None
    tokenizer.encode_special_tokens = True  # a user's `</s>` stays text
    tokenizer.no_truncation()
    tokenizer.no_padding()
    unknown, by_bytes = tokenizer.token_to_id("<unk>"), is_byte_level(model)

    def split(text: str) -> list[str]:
        found = tokenizer.encode(" " * (by_bytes and bool(text)) + text, add_special_tokens=False)
        if by_bytes:
            return list(map(respelt, found.tokens))
        parts = zip(found.ids, found.tokens, found.offsets, strict=True)
        pieces = (text[a:b].strip() if index == unknown else [own] for index, own, (a, b) in parts)
        return [piece.replace(" ", WORD_START) for own in pieces for piece in own]

    return split
