"""ELAN files and TextGrids as a corpus, as linguists really keep them."""

import codecs
import os
import re
import shutil

import pytest

import tones
from annotation_files import Eaf, write_textgrid
from corpora import read_whole, rows_of
from espst.annotations import tiers
from espst.base.errors import InputError


@pytest.fixture
def story(tmp_path):
    """The path for an ELAN file, beside its recording."""
    return tones.write(tmp_path / "story.wav", tones.hiss(9)).with_suffix(".eaf")


def two_speakers(**media):
    eaf = Eaf(**media)
    for name, rows in {"A": [(1, 2, "na ku", "un")], "B": [(1.5, 3, "ba", "deux")]}.items():
        ids = eaf.aligned(f"ref@{name}", [(*row[:2], "story.1") for row in rows], name)
        ids = eaf.labels(f"tx@{name}", f"ref@{name}", ids, [row[2] for row in rows])
        eaf.labels(f"ft@{name}", f"tx@{name}", ids, [row[3] for row in rows])
        eaf.labels(f"nt@{name}", f"tx@{name}", ids, ["a note"])
    return eaf


BOTH = [(1, 2, "A", "na ku", "un"), (1.5, 3, "B", "ba", "deux")]


def test_each_speaker_has_a_set_of_tiers(story):
    assert rows_of(two_speakers().write(story)) == rows_of(story.parent) == BOTH


@pytest.mark.parametrize(
    ("transcripts", "expected"),
    [("tx@*", ["na ku", "ba"]), ("tx@B", ["", "ba"]), ("nt@A, tx@B", ["a note", "ba"])],
)
def test_tiers_by_name_or_pattern(story, transcripts, expected):
    rows = rows_of(two_speakers().write(story), transcript_tier=transcripts)
    assert [row[3] for row in rows if row[4]] == expected


def test_a_transcript_that_exists_only_as_words(story):
    eaf = Eaf()
    ids = eaf.aligned("ref", [(1, 2, "1"), (3, 4, "2")])
    ids = eaf.parts("parts", "ref", ids, ["na ku ba", "lo mi"])
    eaf.labels("ge", "parts", ids, list("vwxyz"))
    expected = [(1, 2, "", "na ku ba", ""), (3, 4, "", "lo mi", "")]
    assert rows_of(eaf.write(story)) == rows_of(story, transcript_tier="many") == expected


def test_slots_with_no_time_and_empty_annotations(story):
    eaf = Eaf()
    start, middle, end = (eaf.slot(time) for time in (1, None, 2))
    eaf.aligned("ref", [(start, end, ""), (3, 4, "")])
    eaf.aligned("words", [(start, middle, "na"), (middle, end, "ku")], parent="ref")
    assert rows_of(eaf.write(story)) == [(1, 2, "", "na ku", "")]


def test_text_with_no_time_at_all_is_counted(story, caplog):
    (eaf := Eaf()).aligned("tx", [(1, 2, "na"), (None, None, "ku")])
    assert rows_of(eaf.write(story)) == [(1, 2, "", "na", "")]
    assert "1 annotations have no times" in caplog.text


def test_the_time_origin_is_added(story):
    rows = rows_of(two_speakers(origin=2500).write(story))
    assert [row[:2] for row in rows] == [(3.5, 4.5), (4, 5.5)]


@pytest.mark.parametrize(
    ("media", "relative", "stored"),
    [
        ("take 1.wav", None, "texts/take 1.wav"),
        ("take%201.WAV", None, "texts/Take 1.wav"),
        ("take.wav", "..\\sound\\take.wav", "sound/take.wav"),
        ("take.wav", "../moved/take.wav", "sound/take.wav"),
        ("take.mp4", None, "texts/take.flac"),
        ("gone.wav", None, "texts/story.wav"),
        ("\u00e9.wav", None, "texts/e\u0301.wav"),
    ],
)
def test_media_paths_from_another_computer(tmp_path, media, relative, stored):
    sound = tones.write(tmp_path / stored, tones.hiss(4))
    tones.write(tmp_path / "texts/other.wav", tones.hiss(4))
    two_speakers(media=media, relative=relative).write(tmp_path / "texts/story.eaf")
    assert all(sound.samefile(entry.audio) for entry in read_whole(tmp_path).entries)


def test_a_missing_recording_is_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.eaf: its recording is not .* take\.wav"):
        read_whole(two_speakers(media="take.wav").write(tmp_path / "a.eaf"))


def test_tiers_that_are_not_plain_are_listed(story):
    eaf = Eaf()
    eaf.labels("Français", "Mbochi", eaf.aligned("Mbochi", [(1, 3, "na ku")]), ["un mot"])
    with pytest.raises(InputError, match="give --transcript-tier") as caught:
        read_whole(eaf.write(story))
    assert "'Mbochi' (type 'aligned'): 1 annotations, 1 with text, such as 'na ku'" in str(
        caught.value
    )
    flags = {"transcript_tier": "mbochi", "translation_tier": "Franc\u0327ais"}
    assert rows_of(story, **flags) == [(1, 3, "", "na ku", "un mot")]
    with pytest.raises(InputError, match="no tier is named tx"):
        read_whole(story, transcript_tier="tx")


def test_translations_with_their_own_times(story):
    eaf = Eaf()
    eaf.aligned("transcription", [(1, 2, "na ku"), (2, 3, "ba lo"), (5, 6, "mi sa")])
    eaf.aligned("translation", [(0.9, 3, "un"), (7, 8, "deux")])
    expected = [(0.9, 3, "", "na ku ba lo", "un"), (5, 6, "", "mi sa", ""), (7, 8, "", "", "deux")]
    assert rows_of(eaf.write(story)) == expected


SAVED = {
    "windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "notepad's unicode": lambda text: text.encode("utf-16"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "blank lines around": lambda text: f"\n{text}\n\n".encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_other_programs_save_them(story, form):
    grid = {"transcript": [(0, 1, ""), (1, 2, 'ŋa "ku"'), (2, 9, "")]}
    for path in (
        two_speakers().write(story),
        write_textgrid(story.with_suffix(".TextGrid"), grid, 9),
    ):
        clean = rows_of(path)
        path.write_bytes(SAVED[form](path.read_text("utf-8")))
        assert rows_of(path) == clean != []


def test_a_textgrid_s_words_form_phrases(story):
    words = [(0, 1, "sil"), (1, 1.4, "na"), (1.4, 2, "item [1]:"), (2, 3, ""), (3, 3.5, "ba")]
    words += [(3.5, 4, "lo"), (4, 4.5, "mi")]
    path = write_textgrid(story.with_suffix(".textgrid"), {"Ana - words": words}, 4.5)
    assert rows_of(path) == [(1, 2, "Ana", "na item [1]:", ""), (3, 4.5, "Ana", "ba lo mi", "")]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-8], "ends too early"),
        (lambda text: text.replace("1.5", "1,5"), r"TextGrid:\d+: expected a number"),
        (lambda text: "ooBinaryFile" + text, "is binary"),
    ],
)
def test_a_damaged_textgrid_is_refused(story, damage, message):
    path = write_textgrid(story.with_suffix(".TextGrid"), {"tx": [(0, 1.5, "na ku")]}, 2)
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=message):
        read_whole(path)


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<ANNOTATION_D", f'<!DOCTYPE a [<!ENTITY e0 "a">{ENTITIES}]><ANNOTATION_D', "DOCTYPE"),
        ("</ANNOTATION_DOCUMENT>", "", "cannot be read .*line"),
        ('TIER_ID="ref@A"', 'TIER_ID="ref@A" PARENT_REF="ft@A"', "depends on itself"),
        ('TIME_VALUE="1000"', 'TIME_VALUE="1,0"', "the time slot ts1 is at '1,0'"),
    ],
)
def test_a_damaged_elan_file_is_refused(story, old, new, message):
    text = two_speakers().write(story).read_text("utf-8")
    story.write_text(text.replace(old, new).replace("a note", "&e12;" * ("ENTITY" in new)), "utf-8")
    with pytest.raises(InputError, match=rf"story\.eaf: .*{message}"):
        read_whole(story)


def test_an_oversize_file_is_refused_unread(story):
    os.truncate(two_speakers().write(story), tiers.MOST_BYTES + 1)
    with pytest.raises(InputError, match="has over 100,000,000 bytes"):
        read_whole(story)


def test_a_copy_counts_once_unless_it_differs(story):
    copy = shutil.copy(two_speakers().write(story), story.with_name("story copy.eaf"))
    assert rows_of(story.parent) == BOTH
    copy.write_text(copy.read_text("utf-8").replace("na ku", "na ki"), "utf-8")
    with pytest.raises(InputError, match=re.escape("has another text for this speech")):
        read_whole(story.parent)


def test_a_text_beside_each_recording(tmp_path):
    for name in ("a", "b"):
        tones.write(tmp_path / f"{name}.wav", tones.hiss(1))
    (tmp_path / "a.lab").write_text("na ku\n")
    (tmp_path / "b.txt").write_text("ba\r\nlo", "utf-16")
    (tmp_path / "README.txt").write_text("about them")
    assert [row[3:] for row in rows_of(tmp_path)] == [("na ku", ""), ("ba lo", "")]
    (tmp_path / "b.fr.txt").write_text("deux")
    assert [row[3:] for row in rows_of(tmp_path)] == [("na ku", ""), ("ba lo", "deux")]
