"""A pretrained model's tokens as one of our dictionaries, and new tokens beside its own."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from espst.base.errors import InputError, first_few
from espst.base.writing import atomic_open
from espst.pretrained.hub import TOKENISER, Part, file_of
from espst.pretrained.loading import KINDS, TEXT_KINDS, import_transformers, load, read_settings
from espst.text.dictionary import BLANK, END, SPACE, UNKNOWN, Dictionary
from espst.text.hub_pieces import respelt
from espst.text.languages import base_language

_TAG = re.compile(r">>\w+<<|<\|[\w.]+\|>")
_MARIAN = Part(
    ("vocab.json",), {"vocab.json": ("tokenizer_config.json", "source.spm", "target.spm")}
)


class Vocabulary(NamedTuple):
    """A model's ids for its tokens of text and for its special ones, and its tokenisers' files."""

    text: Mapping[str, int]
    special: Mapping[str, int]
    source_tokeniser: bytes
    target_tokeniser: bytes
    style: str  # the name of the tokeniser's class

    def dictionary(self) -> Dictionary:
        return Dictionary([BLANK, UNKNOWN, *self.text, END])

    def special_id(self, token: str, name: str) -> int:
        if token not in self.special:
            raise InputError(f"{name}: its tokeniser lacks {token}; give it the base model's files")
        return self.special[token]


@functools.lru_cache(1)
def read_vocabulary(name: str) -> Vocabulary:
    kind = read_settings(name, KINDS)["model_type"]
    if kind not in ("whisper", *TEXT_KINDS):
        raise InputError(f"{name}: is for CTC, and has no pieces to take; give --bpemode char")
    tokenizer = load(
        import_transformers().AutoTokenizer, name, _MARIAN if kind == "marian" else TOKENISER
    )
    if kind == "marian":
        files = [file_of(name, f"{side}.spm").read_bytes() for side in ("source", "target")]
    elif backend := getattr(tokenizer, "backend_tokenizer", None):
        files = [backend.to_str().encode()] * 2
    else:
        raise InputError(f"{name}: has no tokenizer.json; give a model that has one")
    ids = dict(sorted(tokenizer.get_vocab().items(), key=lambda own: own[1]))
    marked = {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab(), BLANK, END, SPACE, ""}
    special = {k: v for k, v in ids.items() if k in marked or _TAG.fullmatch(k)}
    spell = respelt if kind == "whisper" else str
    text = {spell(token): index for token, index in ids.items() if token not in special}
    text = {token: index for token, index in text.items() if token.split() == [token]}
    return Vocabulary(text, special, files[0], files[1], type(tokenizer).__name__)


def copy_vocabulary(name: str, tokeniser: Path) -> Dictionary:
    """Return the dictionary of a model's output, and write its tokeniser."""
    vocabulary = read_vocabulary(name)
    with atomic_open(tokeniser) as file:
        file.write(vocabulary.target_tokeniser)
    return vocabulary.dictionary()


def find_language(code: str, known: Iterable[str], name: str) -> str | None:
    """Return which of a model's codes, such as `fra_Latn` or `fr_XX`, means this language."""
    if code in (known := list(known)):
        return code
    same = [own for own in known if _base(own) == _base(code)]
    same = [own for own in same if own == _base(code)] or same
    if same[1:]:
        raise InputError(
            f"{name}: has several codes for {code}; give {first_few(same, 20, ' or ')}"
        )
    return same[0] if same else None


def _base(code: str) -> str:
    return base_language(code.replace("-", "_").partition("_")[0])


class RowPlan:
    """Gives tokens their rows in a model's tables of `size` rows, and plans any new ones.

    Attributes:
        added: for each new row, the old ones whose mean it starts from.
    """

    def __init__(self, size: int, vocabulary: Vocabulary, unknown: int) -> None:
        self._size, self._ids, self._unknown = size, dict(vocabulary.text), unknown
        self._own = vocabulary.text
        self.added: list[list[int]] = []

    def add(self, like: Sequence[int]) -> int:
        self.added.append([*like])
        return self._size + len(self.added) - 1

    def row(self, token: str) -> int:
        """A new letter starts as the same letter without its accents, if the model has that."""
        if token not in self._ids:
            plain = unicodedata.normalize("NFD", token)[0]
            self._ids[token] = self.add([self._own.get(plain, self._unknown)])
        return self._ids[token]

    def rows_of(self, dictionary: Dictionary, blank: int, end: int, name: str) -> list[int]:
        """Return the row for each id of our dictionary."""
        tokens = dictionary.tokens[2:-1]
        if 2 * sum(token in self._ids for token in tokens) < len(tokens) or SPACE in tokens:
            raise InputError(
                f"the dictionary is not of {name}'s pieces; give a recipe --bpemode bpe, or make "
                f"it and the data.json with `espst make_dict --bpemode bpe --pretrained {name}`"
            )
        return [blank, self._unknown, *map(self.row, tokens), end]


def _start_rows(weight: Tensor, added: Sequence[Sequence[int]]) -> nn.Parameter:
    rows = [weight.detach()[[*own]].mean(dim=0, keepdim=True) for own in added]
    return nn.Parameter(torch.cat([weight.detach()[:0], *rows]), requires_grad=bool(added))


class ExtendedEmbedding(nn.Module):
    """A model's embedding, with further rows for the ids beyond its own."""

    def __init__(self, table: Any, added: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.table, self.added = table, _start_rows(table.weight, added)

    def forward(self, ids: Tensor) -> Tensor:
        size = self.table.num_embeddings
        old: Tensor = self.table(ids.clamp(max=size - 1))
        if not len(self.added):
            return old
        new = F.embedding((ids - size).clamp(min=0), self.added)
        return old.where(ids[..., None] < size, new * getattr(self.table, "embed_scale", 1.0))


class DictionaryOutput(nn.Module):
    """A model's output layer, with further rows, giving logits in our dictionary's order."""

    rows: Tensor

    def __init__(
        self, layer: nn.Linear, added: Sequence[Sequence[int]], rows: Sequence[int]
    ) -> None:
        super().__init__()
        self.layer, self.added = layer, _start_rows(layer.weight, added)
        self.register_buffer("rows", torch.tensor(rows), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.layer(x)
        if len(self.added):
            logits = torch.cat([logits, F.linear(x, self.added)], dim=-1)
        return logits.gather(-1, self.rows.expand(*logits.shape[:-1], -1))
