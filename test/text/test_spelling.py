"""A linguist's spelling is data."""

import pytest

from espst.text.inventory import Inventory
from espst.text.spelling import Spelling


@pytest.mark.parametrize(
    "text",
    [
        "\u2018ana ka: -ni na- ba=lo =mi",
        "\u02bbana ka\u02d0 ma\u02e5\u02e9 ma55 \u025b\u0303\u0301 t\u2019a t'",
        "\u01c3x\u00f3\u00f5 \u01c2a !ui /a //o |a",
        "aNa tSi Lo",
        "?a ka?u",
    ],
)
def test_whatever_works_as_a_letter_is_kept(text):
    assert Spelling.of([text])(text) == text


def test_punctuation_and_the_capitals_of_sentences_go():
    texts = ["Na ku, \u00ab ba \u00bb!", "Ana (lo) mi? \u2014 Sa - te\u2026"]
    assert list(map(Spelling.of(texts), texts)) == ["na ku ba", "ana lo mi sa te"]


def test_likely_slips_are_pointed_out():
    texts = {f"t.csv:{n}": "na'a ku" for n in range(50)} | {"x:1": "n\u0430 ku", "x:2": "na\u2019a"}
    inventory = Inventory(texts)
    assert (inventory.counts["'"], inventory.counts[" "]) == (50, 0)
    apostrophe, cyrillic = inventory.slips()
    assert "second kind of apostrophe" in apostrophe
    assert apostrophe.endswith("once, in x:2")
    assert cyrillic.endswith("is Cyrillic among Latin letters: once, in x:1")


def test_a_script_that_an_orthography_borrows_from_is_no_slip():
    assert not [*Inventory({str(n): "mw\u03c9 b\u03b5 na" for n in range(50)}).slips()]
