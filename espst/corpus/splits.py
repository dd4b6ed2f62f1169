"""Hold out validation and test sets, where a corpus has none."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from espst.base.errors import InputError
from espst.corpus.entries import TEST, TRAIN, VALID, Entry
from espst.text import moses

_SHARE, _MOST = 0.05, 1000  # of the utterances, for each set that is held out


def with_splits(entries: Sequence[Entry], corpus: Path) -> list[Entry]:
    """Take each missing set from the entries that have no split, or else from training."""
    given = {entry.split for entry in entries}
    free = [entry for entry in entries if entry.split == ("" if "" in given else TRAIN)]
    groups, held = _groups(free), dict[Entry, str]()
    quota = min(max(round(_SHARE * len(entries)), 1), _MOST)
    for name in (name for name in (TEST, VALID) if name not in given):
        if name == VALID:  # a recogniser and a text translator cannot validate on the others
            groups.sort(key=lambda group: bool(group[0].transcript))
        goal = len(held) + quota
        while groups and len(held) < goal:
            held |= dict.fromkeys(groups.pop(), name)
    divided = [replace(entry, split=held.get(entry, entry.split or TRAIN)) for entry in entries]
    for name in (TRAIN, VALID, TEST):
        if not any(entry.split == name and entry.translation for entry in divided):
            raise InputError(
                f"{corpus}: its {len(entries)} utterances leave no translation for the set {name}; "
                "add more, or change their splits"
            )
    return divided


def wording(text: str) -> str:
    return moses.remove_punctuation(text.casefold())


def is_word_list(entries: Sequence[Entry]) -> bool:
    """A list of words, each said many times, is not meant to be tested on other words."""
    return 4 * len({wording(entry.translation) for entry in entries}) <= len(entries)


def _groups(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Keep a sentence's repetitions together, or remembering it would pass for translating.

    The order is by hash, so that neither sorting the corpus nor adding to it changes much.
    """
    sameness: list[Callable[[Entry], Hashable]] = [lambda entry: entry.clip]
    if not is_word_list(entries):
        sameness += [lambda e: wording(e.translation), lambda e: wording(e.transcript)]
    groups: list[list[Entry]] = []
    known: dict[Hashable, list[Entry]] = {}
    for entry in sorted(entries, key=_rank):
        keys = [(kind, key) for kind, of in enumerate(sameness) if (key := of(entry))]
        if (group := next((known[key] for key in keys if key in known), None)) is None:
            groups.append(group := [])
        group.append(entry)
        known.update({key: group for key in keys if key not in known})
    return groups


def _rank(entry: Entry) -> bytes:
    """Leave out the recording's folder, so that a corpus may move."""
    name = entry.id or f"{Path(entry.audio).name} {entry.start}"
    return hashlib.sha256(f"{name} {entry.translation}".encode()).digest()
