"""ESPnet1's data.json: for each utterance, where its features are and what was said."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from espst.base.errors import ErrorHandler, InputError, refuse
from espst.base.formats import check_version
from espst.base.json_stream import JsonStream
from espst.base.paths import locator
from espst.base.writing import to_json
from espst.data.inputs import NO_FEATURES
from espst.data.parallel_json import read_in_parts
from espst.data.utterances import NO_TEXT, Text, Utterance, Utterances
from espst.text.dictionary import Dictionary

# The optional top-level key by which a part of a split file, and its result, says which it is.
SHARD = "shard"
SHARD_FORMAT = 1

_ALL_COMPARED, _STEP_COMPARED = 10_000, 50
_FORM = 'expected {"utts": {ID: {...}}}, as data2json.sh writes it'
_IDS = re.compile(r"[0-9 \t]*")
_HUGE_ID = re.compile(r"[0-9]{1000}")


@dataclass(frozen=True)
class DataJson:
    path: Path
    utterances: Utterances
    shard: dict[str, Any] | None = None

    @classmethod
    def read(
        cls,
        path: Path,
        speech: bool = True,
        check: Callable[[Utterance], None] | None = None,
        ids_only: bool = False,
    ) -> "DataJson":
        """Without `speech`, the input is the second output, as in MT.

        Args:
            check: sees each utterance, and may refuse the file by raising ValueError.
            ids_only: keep no more of each text than training needs.
        """

        def checked(key: str, entry: Mapping[str, Any]) -> Utterance:
            try:
                utterance = parse_utterance(key, entry, speech)
                utterance.location = locate(utterance.location)
                if check:
                    check(utterance)
            except ValueError as error:
                raise InputError(f"{path}: {key}: {error}") from None
            for text in (utterance.target, utterance.source) if ids_only else ():
                text.entry = text.entry and {"tokenid": text.tokenid}
            return utterance

        def read(stream: JsonStream, others: dict[str, Any]) -> Utterances:
            return Utterances.of(checked(*item) for item in stream_utts(stream, others))

        def read_part(stream: JsonStream) -> Utterances:
            part = read(stream, others)
            if others:  # a cut may then have fallen outside `utts`
                stream.refuse(_FORM)
            return part

        others: dict[str, Any] = {}
        locate = locator(path)
        utterances = read_in_parts(path, read_part) or read(JsonStream(path), others)
        return cls(path, utterances, upgrade(others.get(SHARD), path))

    def some_locations(self) -> list[str]:
        """Return the locations of enough features to reach every archive that holds many."""
        step = len(self.utterances) // _ALL_COMPARED + 1
        sample = self.utterances.take(slice(0, None, step))
        return [u.location for u in sample if u.location and u.filetype != NO_FEATURES]


def upgrade(shard: object, path: Path) -> dict[str, Any] | None:
    """Return the value of SHARD in any version as today's. ESPnet1's parts have none."""
    if not isinstance(shard, dict):
        return None
    check_version(shard.get("format"), SHARD_FORMAT, path)
    return shard


def stream_utts(
    stream: JsonStream, others: dict[str, Any], report: ErrorHandler = refuse
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the entries of a data or result file, and put its other keys into `others`."""
    found = False
    if stream.peek() == "[":
        stream.refuse(_FORM)
    for name in stream.keys():  # noqa: SIM118
        if name == "utts" and not found and stream.peek() == "{":
            found = True
            yield from _entries(stream, report)
        elif name == "utts":
            stream.refuse(_FORM)
        else:
            others[name] = stream.value()
    stream.end()
    if not found:
        stream.refuse(_FORM)


def _entries(stream: JsonStream, report: ErrorHandler) -> Iterator[tuple[str, dict[str, Any]]]:
    seen = set()
    for key in stream.keys():  # noqa: SIM118
        if key in seen:
            report(f"{stream.place()}: the id {key} is repeated; keep one of its entries")
        seen.add(key)
        if isinstance(entry := stream.value(), dict):
            yield key, entry
        else:
            report(f"{stream.place()}: {key}: {_FORM}")


def read_utts(path: Path) -> dict[str, Any]:
    """Read a whole data or result file, checking only its outer form."""
    content: dict[str, Any] = {}
    content["utts"] = dict(stream_utts(JsonStream(path), content))
    return content


def write_utts(
    file: BinaryIO, entries: Iterable[tuple[str, Any]], others: Mapping[str, Any]
) -> None:
    """Write in ESPnet1's layout, an entry at a time. They should come in the order of their ids."""
    opening, _, closing = to_json({**others, "utts": {}}).partition('"utts": {')
    file.write(f'{opening}"utts": {{'.encode())
    for index, (key, entry) in enumerate(entries):
        member = to_json({key: entry})[1:-3].replace("\n", "\n    ")
        file.write(f"{',' * bool(index)}{member}".encode())
    file.write(f"\n    {closing}".encode())


def parse_utterance(key: str, entry: Mapping[str, Any], speech: bool) -> Utterance:
    """Raises ValueError."""
    target, source, *_ = [*map(_text, _elements(entry, "output")), NO_TEXT, NO_TEXT]
    location, filetype, shape = _input(entry) if speech else ("", "", _source_shape(source))
    category = str(entry.get("category", ""))
    return Utterance(key, location, filetype, shape, target, source, entry.get("utt2spk"), category)


def _malformed(problem: str) -> ValueError:
    return ValueError(f"{problem}; make the file with data2json.sh")


def _elements(entry: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    elements = entry.get(key, [])
    if not isinstance(elements, list) or not set(map(type, elements)) <= {dict}:
        raise _malformed(f"`{key}` must be a list of objects")
    return elements


def _source_shape(source: Text) -> list[int]:
    match source.entry.get("shape"):
        case [_, int(vocabulary)] if 0 < vocabulary < 1 << 31:
            return [len(source.ids), vocabulary]
    raise ValueError("the source text must be the second output; add it with update_json.sh")


def _input(entry: Mapping[str, Any]) -> tuple[str, str, list[int]]:
    inputs = _elements(entry, "input")
    if len(inputs) != 1 or not isinstance(inputs[0].get("feat"), str) or not inputs[0]["feat"]:
        raise _malformed("`input` must hold one object, with the features' location as `feat`")
    shape = inputs[0].get("shape")
    counts = isinstance(shape, list) and set(map(type, shape)) == {int}
    if not (shape and counts and min(shape) >= 0 and max(shape) < 1 << 40):
        raise _malformed("the input's `shape` must be [frames, dimensions]")
    return inputs[0]["feat"], str(inputs[0].get("filetype", "mat")), shape


def _text(entry: Mapping[str, Any]) -> Text:
    ids = entry.get("tokenid")
    is_valid = isinstance(ids, str) and _IDS.fullmatch(ids)
    if not is_valid or (len(str(ids)) >= 1000 and _HUGE_ID.search(str(ids))):
        raise _malformed('each output needs `tokenid`, a string of ids such as "51 907 12"')
    return Text(entry)


class DictionaryCheck:
    """Raises ValueError for a text whose token ids another dictionary made.

    Every id must exist. Comparing ids with their tokens is slower, and one dictionary makes a whole
    file, so a large file is sampled for that.
    """

    def __init__(self, dictionary: Dictionary, name: object) -> None:
        self._dictionary = dictionary
        self._name = name
        self._spelt = {token: str(dictionary.ids[token]) for token in dictionary.tokens[1:-1]}
        self._ids = set(self._spelt.values())
        self._seen = 0

    def __call__(self, text: Text) -> None:
        self._seen += 1
        if reason := self._mismatch(text):
            raise ValueError(
                f"does not fit the dictionary {self._name}: {reason}; "
                "give the dictionary that made this file, or make the file again"
            )

    def _mismatch(self, text: Text) -> str | None:
        dictionary, shape = self._dictionary, text.entry.get("shape")
        if isinstance(shape, list) and len(shape) == 2 and shape[1] != len(dictionary):
            return f"it was made for {shape[1]} tokens, not {len(dictionary)}"
        sampled = self._seen <= _ALL_COMPARED or self._seen % _STEP_COMPARED == 0
        if not sampled and self._ids.issuperset(text.tokenid.split()):
            return None
        tokens = str(text.entry.get("token", "")).split(" ")
        if list(map(self._spelt.get, tokens)) == text.tokenid.split():
            return None
        if bad := [index for index in text.ids if not 0 < index < dictionary.end]:
            return f"there is no token {bad[0]}"
        if len(tokens) != len(text.ids) or tokens == [""]:
            return None
        for token, given in zip(tokens, text.ids, strict=True):
            # The recipe's --oov may have given an unknown token any id.
            if given != dictionary.ids.get(token, given):
                return f"{token!r} has the id {given} here and {dictionary.ids[token]} there"
        return None
