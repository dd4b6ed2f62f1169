"""Spell numbers out in words, by ICU's rules for a language."""

import re
from collections.abc import Callable
from decimal import Decimal

from icu4py.locale import Locale
from icu4py.messageformat import MessageFormat

# For any other language ICU would use the words of the machine's own.
_LANGUAGES = re.compile(
    "af|ak|am|ar|az|be|bg|bs|ca|ccp|chr|cs|cy|da|de|ee|el|en|eo|es|et|fa|ff|fi|fil|fo|fr|ga|gu|he|"
    "hi|hr|hu|hy|id|is|it|ja|ka|kk|kl|km|ko|ky|lb|lo|lrc|lt|lv|mk|ms|mt|my|nb|ne|nl|nn|no|pl|pt|"
    "qu|ro|ru|se|sk|sl|sq|sr|su|sv|sw|ta|th|tr|uk|vec|vi|yue|zh"
)
_NUMBER = re.compile(
    r"(?P<sign>(?<!\S)[-\u2212])?"
    r"(?P<digits>\d+(?:[.,\u066b\u066c]\d+|[\u00a0\u202f\u2009'\u2019]\d{3}(?!\d))*)"
)
_SPACE_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?: \d{3})+(?!\d)")
_MOST_DIGITS = 15  # ICU spells a double


def has_number_words(language: str) -> bool:
    return bool(_LANGUAGES.fullmatch(Locale(language).language))


def spell_numbers(text: str, language: str, is_readable: Callable[[str], bool]) -> str:
    """Replace each number with its words. One whose reading is unsure, such as 21st, stays,
    and so does one whose digits are readable as they are.

    A whole number goes digit by digit if it starts with 0, or if its words are not readable.
    """
    words = MessageFormat("{n, spellout}", language)
    sample = MessageFormat("{n, number}", language).format({"n": 0.5})
    has_comma = "," in sample  # as its decimal mark

    def spelt(number: re.Match[str]) -> str:
        whole, digits, readings = number.string, number["digits"], []
        around = whole[: number.start()][-1:] + whole[number.end() :][:1]
        touches_a_word = around.lower() != around.upper()  # Chinese and Thai have no cases
        if touches_a_word or is_readable(number[0]):
            return number[0]
        if (value := _value(digits, has_comma)) is not None:
            readings.append(words.format({"n": float(-value if number["sign"] else value)}))
        if digits.isdecimal() and not number["sign"]:
            readings.append(" ".join(words.format({"n": int(digit)}) for digit in digits))
        plain = [re.sub("[\u00ad\u200b]", "", reading) for reading in readings]
        return next(filter(is_readable, plain), plain[0] if plain else number[0])

    if has_comma:  # such languages group digits by spaces
        text = _SPACE_GROUPED.sub(lambda number: number[0].replace(" ", "\u00a0"), text)
    return _NUMBER.sub(spelt, text)


def _value(digits: str, has_comma: bool) -> Decimal | None:
    point, group = (",", ".") if has_comma else (".", ",")
    marks = dict.fromkeys(f"{group}\u066c\u00a0\u202f\u2009'\u2019", "_")
    plain = digits.translate(str.maketrans(marks | {point: ".", "\u066b": "."}))
    form = re.fullmatch(r"(\d+|\d{1,3}(?:_\d{2,3})*_\d{3})(\.\d+)?", plain)
    if not form or (len(form[1]) > 1 and int(plain[0]) == 0):
        return None
    return Decimal(plain) if sum(map(str.isdecimal, plain)) <= _MOST_DIGITS else None
