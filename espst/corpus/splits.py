"""Hold out validation and test sets, where a corpus has none."""

import hashlib
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from espst.base.errors import InputError
from espst.corpus.entries import TEST, TRAIN, VALID, Entry
from espst.text import moses
from espst.text.normalise import is_unspaced

_SHARE, _MOST = 0.05, 1000  # of the utterances, for each set that is held out
_WORD_LENGTH = 16  # characters


def with_splits(entries: Sequence[Entry], corpus: Path) -> list[Entry]:
    """Take each missing set from the entries that have no split, or else from training."""
    given = {entry.split for entry in entries}
    translated = sum(bool(entry.translation) for entry in entries)
    quota = min(max(round(_SHARE * (translated or len(entries))), 1), _MOST)
    groups, held = _free_groups(entries, given), dict[Entry, str]()
    for name in (name for name in (TEST, VALID) if name not in given):
        if name == VALID:  # a recogniser and a text translator cannot validate on the others
            groups.sort(key=lambda group: bool(group[0].transcript))
        groups.sort(key=lambda group: any(entry.translation for entry in group))
        groups.sort(key=lambda group: len(group) <= max(len(entries) // 5, 2))  # or it takes all
        goal = len(held) + quota
        while groups and len(held) < goal:
            held |= dict.fromkeys(groups.pop(), name)
    divided = [replace(entry, split=held.get(entry, entry.split or TRAIN)) for entry in entries]
    for name in (TRAIN, VALID, TEST):
        own = (entry for entry in divided if entry.split == name)
        if not any(entry.translation or not translated or name == TEST for entry in own):
            raise InputError(
                f"{corpus}: its {len(entries)} utterances leave no "
                f"{'translation' if translated else 'transcript'} for the set {name}, "
                "once repeated sentences are kept together; add more, or give their splits"
            )
    return divided


def wording(text: str) -> str:
    return moses.remove_punctuation(text.casefold())


def is_word_list(entries: Sequence[Entry]) -> bool:
    """A list of words, each said many times, is not meant to be tested on other words."""
    items = {wording(entry.output) for entry in entries}
    longest = _WORD_LENGTH // 4 if is_unspaced(items) else _WORD_LENGTH
    short = sum(len(item.split()) <= 2 and len(item) <= longest for item in items)
    return 4 * len(items) <= len(entries) and short >= 0.8 * len(items)


def _free_groups(entries: Sequence[Entry], given: Collection[str]) -> list[list[Entry]]:
    """Return the groups that may be held out, the last first.

    They are those of entries with no split or, where such are too few, those of training as well.
    """
    groups, needed = _groups(entries), len({TEST, VALID} - {*given})
    unmarked = [own for own in groups if not any(entry.split for entry in own)]
    trained = [own for own in groups if {entry.split for entry in own} in ({TRAIN}, {TRAIN, ""})]
    return unmarked if len(unmarked) >= needed else trained + unmarked


def _groups(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Join entries that share their sound or a text, directly or through others.

    Otherwise remembering a sentence would pass for translating it. The order is by hash, so that
    neither sorting the corpus nor adding to it changes much.
    """
    sameness: list[Callable[[Entry], Hashable]] = [lambda entry: entry.clip]
    if not is_word_list(entries):
        sameness += [lambda e: wording(e.translation), lambda e: wording(e.transcript)]
    ranked = sorted(entries, key=_rank)
    parents, first = list(range(len(ranked))), dict[Hashable, int]()

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for index, entry in enumerate(ranked):
        for key in ((kind, key) for kind, of in enumerate(sameness) if (key := of(entry))):
            low, high = sorted((root(index), root(first.setdefault(key, index))))
            parents[high] = low
    groups: dict[int, list[Entry]] = {}
    for index, entry in enumerate(ranked):
        groups.setdefault(root(index), []).append(entry)
    return list(groups.values())


def _rank(entry: Entry) -> bytes:
    """Leave out the recording's folder, so that a corpus may move."""
    name = entry.id or f"{Path(entry.audio).name} {entry.start}"
    return hashlib.sha256(f"{name} {entry.translation}".encode()).digest()
