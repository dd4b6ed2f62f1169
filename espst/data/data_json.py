"""ESPnet1's data.json: for each utterance, where its features are and what was said."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from espst.base.errors import InputError
from espst.base.reading import read_json
from espst.text.dictionary import Dictionary

# The optional top-level key by which a part of a split file, and its result, says which it is.
SHARD = "shard"


@dataclass(frozen=True, slots=True)
class Text:
    """One element of `output`: its token ids, and the element as it was written."""

    ids: Sequence[int]
    entry: Mapping[str, Any]

    def words(self, dictionary: Dictionary) -> str:
        """The text itself where it is given, since the ids may hold unknown tokens."""
        return str(self.entry["text"]) if "text" in self.entry else dictionary.text(self.ids)


NO_TEXT = Text((), {})


@dataclass(frozen=True, slots=True)
class Utterance:
    """`target` and `source` are the first and second output; either may be NO_TEXT.

    In ST they are the translation and the transcript. An utterance of text alone has no
    `location`, and its `frames` are the tokens that the model reads.
    """

    id: str
    location: str
    filetype: str
    shape: Sequence[int]
    target: Text = NO_TEXT
    source: Text = NO_TEXT
    speaker: str | None = None
    category: str = ""

    @property
    def frames(self) -> int:
        return self.shape[0]


@dataclass(frozen=True)
class DataJson:
    path: Path
    utterances: list[Utterance]
    shard: Any = None

    @classmethod
    def read(cls, path: Path, speech: bool = True) -> "DataJson":
        """Without `speech`, the input is the second output, as in MT."""
        content = read_utts(path)
        utterances = []
        for key, entry in content["utts"].items():
            try:
                utterances.append(_utterance(key, entry, speech))
            except ValueError as error:
                raise InputError(
                    f"{path}: {key}: {error}; make the file with data2json.sh"
                ) from None
        return cls(path, utterances, content.get(SHARD))

    def check_dictionary(self, dictionary: Dictionary, name: object) -> None:
        """Refuse a dictionary other than the one that made the token ids."""
        for utterance in self.utterances:
            # MT's source may have a dictionary of its own.
            for text in (utterance.target, utterance.source if utterance.location else NO_TEXT):
                if reason := _mismatch(text, dictionary):
                    raise InputError(
                        f"{self.path}: {utterance.id} does not fit the dictionary {name}: "
                        f"{reason}; give the dictionary that made this file, or make the file again"
                    )


def read_utts(path: Path) -> dict[str, Any]:
    """Read a data or result file, checking only its outer form."""
    content = read_json(path)
    utts = content.get("utts") if isinstance(content, dict) else None
    if not isinstance(utts, dict) or not all(isinstance(entry, dict) for entry in utts.values()):
        raise InputError(f'{path}: expected {{"utts": {{ID: {{...}}}}}}, as data2json.sh writes it')
    return dict(content)


def _elements(entry: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    elements = entry.get(key, [])
    if not isinstance(elements, list) or not all(isinstance(item, dict) for item in elements):
        raise ValueError(f"`{key}` must be a list of objects")
    return elements


def _utterance(key: str, entry: Mapping[str, Any], speech: bool) -> Utterance:
    target, source, *_ = [*map(_text, _elements(entry, "output")), NO_TEXT, NO_TEXT]
    location, filetype, shape = _input(entry) if speech else ("", "", _source_shape(source))
    category = str(entry.get("category", ""))
    return Utterance(key, location, filetype, shape, target, source, entry.get("utt2spk"), category)


def _source_shape(source: Text) -> list[int]:
    match source.entry.get("shape"):
        case [_, int(vocabulary)]:
            return [len(source.ids), vocabulary]
    raise ValueError("the source text must be the second output, as update_json.sh adds it")


def _input(entry: Mapping[str, Any]) -> tuple[str, str, list[int]]:
    inputs = _elements(entry, "input")
    if len(inputs) != 1 or not isinstance(inputs[0].get("feat"), str) or not inputs[0]["feat"]:
        raise ValueError("`input` must hold one object, with the features' location as `feat`")
    shape = inputs[0].get("shape")
    if not (isinstance(shape, list) and shape and all(type(n) is int and n >= 0 for n in shape)):
        raise ValueError("the input's `shape` must be [frames, dimensions]")
    return inputs[0]["feat"], str(inputs[0].get("filetype", "mat")), shape


def _text(entry: Mapping[str, Any]) -> Text:
    ids = entry.get("tokenid")
    if not isinstance(ids, str) or not all(word.isdecimal() for word in ids.split()):
        raise ValueError('each output needs `tokenid`, a string of ids such as "51 907 12"')
    return Text([int(word) for word in ids.split()], entry)


def _mismatch(text: Text, dictionary: Dictionary) -> str | None:
    shape = text.entry.get("shape")
    if isinstance(shape, list) and len(shape) == 2 and shape[1] != len(dictionary):
        return f"it was made for {shape[1]} tokens, not {len(dictionary)}"
    if bad := [index for index in text.ids if not 0 < index < dictionary.end]:
        return f"there is no token {bad[0]}"
    tokens = str(text.entry.get("token", "")).split(" ")
    if len(tokens) == len(text.ids) and tokens != [""]:
        for token, given, expected in zip(tokens, text.ids, dictionary.encode(tokens), strict=True):
            if given != expected:
                return f"{token!r} has the id {given} here and {expected} there"
    return None
