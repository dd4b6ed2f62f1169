"""Count the characters of transcripts, and point out those that are likely to be slips."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping

# Characters that look alike, of which an orthography has only one.
_LOOKALIKES = {
    "apostrophe": "'\u2019\u2018\u02bc\u02bb\ua78c`\u00b4\u2032",
    "length mark": ":\u02d0\ua789",
    "hyphen": "-\u2010\u2011\u2013\u2014",
    "click": "!\u01c3",
    "dental click": "|\u01c0",
    "open e": "\u025b\u03b5\u0454",
    "schwa": "\u0259\u01dd\u04d9",
    "g": "g\u0261",
    "gamma": "\u0263\u03b3",
    "glottal stop": "\u0294\u0242\u02c0?",
}
_SCRIPTS = "LATIN", "GREEK", "CYRILLIC"  # which have letters of one shape
_STRAY, _RARE = 0.002, 0.0002  # shares of all the characters


def shown(character: str) -> str:
    """Put a combining mark on a dotted circle, and name an invisible character by its code."""
    kind = unicodedata.category(character)[0]
    return f"U+{ord(character):04X}" if kind in "CZ" else "\u25cc" * (kind == "M") + character


def _described(character: str) -> str:
    name = unicodedata.name(character, "unnamed").lower()
    return f"{shown(character)} (U+{ord(character):04X}, {name})"


def _script(character: str) -> str:
    word = unicodedata.name(character, "").partition(" ")[0]
    return word if word in _SCRIPTS and character.isalpha() else ""


class Inventory:
    """`texts` are by the places where they stand."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self.counts = Counter(c for text in texts.values() for c in text if c != " ")

    def slips(self) -> Iterator[str]:
        total, said = self.counts.total(), set()
        for name, alike in _LOOKALIKES.items():
            usual, *others = sorted(alike, key=lambda own: -self.counts[own])
            for own in (own for own in others if self.counts[own]):
                said.add(own)
                yield self._slip(own, f"is a second kind of {name} beside {_described(usual)}")
        scripts = Counter(_script(own) for own in self.counts.elements())
        main = max(_SCRIPTS, key=scripts.__getitem__)
        is_alphabet = len(self.counts) < 300
        for own, count in sorted(self.counts.items() - {(c, self.counts[c]) for c in said}):
            script = _script(own)
            if script not in ("", main) and scripts[script] <= max(_STRAY * total, 3):
                yield self._slip(own, f"is {script.title()} among {main.title()} letters")
            elif is_alphabet and count <= min(_RARE * total, 2):
                yield self._slip(own, "is very rare")

    def _slip(self, character: str, cause: str) -> str:
        place = next(where for where, text in self._texts.items() if character in text)
        count = self.counts[character]
        times = "once, in" if count == 1 else f"{count} times, first in"
        return f"{_described(character)} {cause}: {times} {place}"
