"""Give the words and characters of a text the times of the tokens that stand for them."""

import difflib
import itertools
import unicodedata
from collections.abc import Iterator, Sequence

from espst.annotations.segments import Word
from espst.kaldi.matrices import Matrix
from espst.text import moses
from espst.text.dictionary import SPACE, UNKNOWN, WORD_START, with_bytes_decoded
from espst.text.normalise import is_wide

_SHORTEST = 0.04  # seconds, as a frame of the encoder
_MOST_BYTES = 12  # in tokens, beyond which bytes are no characters
_LINGER = 0.3  # seconds by which a word may outlast its last CTC spike


def base_letter(character: str) -> str:
    return unicodedata.normalize("NFD", character.lower())[0]


def timed_words(tokens: Sequence[str], times: Matrix, text: str) -> list[tuple[Word, list[Word]]]:
    """Return the words of `text`, each with its characters, given the tokens' times (tokens, 2).

    The text may have case, accents and marks that the tokens lack. A character with no token of
    its own joins its neighbour. One lasts until the next begins.
    """
    words = [[*own] for own in _words(_matched(tokens, times, text), text)]
    limits = [*(word[0].start for word in words[1:]), float("inf")]
    timed = []
    for word, limit in zip(words, limits, strict=False):
        ends = [*(own.start for own in word[1:]), min(word[-1].end + _LINGER, limit)]
        parts = [Word(own.start, end, own.text) for own, end in zip(word, ends, strict=True)]
        timed.append((Word(parts[0].start, ends[-1], "".join(own.text for own in parts)), parts))
    return timed


def fitted(parts: Sequence[Word], start: float, end: float) -> tuple[Word, ...]:
    """Move words or characters between these times, and leave each of them some time of its own.

    CTC often puts its first and last spikes in the silence around the speech.
    """
    least = min(_SHORTEST, (end - start) / max(len(parts), 1))
    starts, earliest = [], start
    for own in parts:
        starts.append(max(own.start, earliest))
        earliest = starts[-1] + least
    moved, limit = [], end
    for own, first in zip(parts[::-1], starts[::-1], strict=True):
        first = max(min(first, limit - least), start)
        last = min(max(own.end, first + max(own.end - own.start, least)), limit)
        moved.append(Word(round(first, 3), round(last, 3), own.text))
        limit = first
    return tuple(moved[::-1])


def _matched(
    tokens: Sequence[str], times: Matrix, text: str
) -> dict[int, tuple[float, float, bool]]:
    """Return the times of the text's characters by position, and whether each starts a token."""
    spelt, own_times = list[str](), []
    for token, start, end in _whole_characters(tokens, times):
        piece = "" if token in (SPACE, UNKNOWN) else token.replace(WORD_START, "")
        piece = piece if piece in text else moses.unescape(piece)
        step = (end - start) / max(len(piece), 1)
        spelt += piece
        own_times += [(start + step * n, start + step * (n + 1), not n) for n in range(len(piece))]
    places = [at for at, character in enumerate(text) if not character.isspace()]
    sides = [*map(base_letter, spelt)], [base_letter(text[at]) for at in places]
    blocks = difflib.SequenceMatcher(None, *sides, autojunk=False).get_matching_blocks()
    return {places[b + n]: own_times[a + n] for a, b, size in blocks for n in range(size)}


def _whole_characters(tokens: Sequence[str], times: Matrix) -> Iterator[tuple[str, float, float]]:
    """Join the tokens that share a character's bytes."""
    first = 0
    for last in range(len(tokens)):
        text = with_bytes_decoded(tokens[first : last + 1])
        if not text.endswith("\ufffd") or last - first >= _MOST_BYTES:
            yield text, float(times[first, 0]), float(times[last, 1])
            first = last + 1


def _words(timed: dict[int, tuple[float, float, bool]], text: str) -> Iterator[list[Word]]:
    """In Chinese and Japanese, each token is a word."""
    for is_space, places in itertools.groupby(range(len(text)), lambda at: text[at].isspace()):
        word, waiting = list[Word](), ""
        for at in () if is_space else places:
            if at not in timed or (word and unicodedata.combining(text[at])):
                if word:
                    end = timed[at][1] if at in timed else word[-1].end
                    word[-1] = Word(word[-1].start, end, word[-1].text + text[at])
                waiting += text[at] * (not word)
                continue
            if word and timed[at][2] and is_wide(text[at]):
                yield word
                word = []
            word.append(Word(*timed[at][:2], waiting + text[at]))
            waiting = ""
        yield from [word] if word else []
