"""Moses's truecaser, which gives each word the case that it has inside sentences.

sacremoses has one too, but its models and its output differ from Moses's.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import dropwhile, pairwise

_ENDS = {*".:?!"}
_OPENINGS = {*"([\"'", "&apos;", "&quot;", "&#91;", "&#93;"}


def model_lines(sentences: Iterable[str]) -> Iterator[str]:
    """Yield a line such as `us (7/9) US (2)` for each word, with its commonest form first."""
    forms: dict[str, Counter[str]] = {}
    for sentence in sentences:
        words = list(dropwhile(_OPENINGS.__contains__, sentence.split()))
        for before, word in pairwise(words):
            if before not in _ENDS and any(c.islower() or c.istitle() for c in word):
                forms.setdefault(word.lower(), Counter())[word] += 1
    for counts in forms.values():
        (best, most), *others = counts.most_common()
        yield " ".join([f"{best} ({most}/{counts.total()})", *(f"{w} ({n})" for w, n in others)])


def truecased(sentences: Iterable[str], model: Iterable[str]) -> Iterator[str]:
    forms = [line.split()[::2] for line in model if line.strip()]
    usual = {own[0].lower(): own[0] for own in forms}
    known = {form for own in forms for form in own}
    for sentence in sentences:
        words, starts = [], True
        for word in sentence.split():
            words.append(word if word in known and not starts else usual.get(word.lower(), word))
            starts = word in _ENDS or (starts and word in _OPENINGS)
        yield " ".join(words)
