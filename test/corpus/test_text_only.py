"""Text with no speech, and speech with no text."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

import tones
from espst import InputError
from espst.corpus.entries import Corpus, Entry, Languages
from espst.corpus.text_only import read_text_only, usable_text
from espst.corpus.untranscribed import utterances_in, whole_recordings
from espst.kaldi.tables import read_table
from toy import CHECKOUT

SPOKEN = [
    ("wa ámituungá obia itsωω s éléngé", "Il a flanqué des coups de poing à son ami."),
    ("ngá atúe ábhi la lebhínyá", "Il y a du pus dans mes oreilles."),
    ("mwána ádze ngá ibhóó", "L'enfant est parti au village avec sa mère."),
]
ENTRIES = [
    Entry(where="", audio="a", transcript=a, translation=b, split="train") for a, b in SPOKEN
]
CORPUS = Corpus(ENTRIES, Languages("mdw", "fr"))
PAIRS = [("ngá ádze lá mwána", "Je suis parti avec l'enfant."), ("wa ábhi", "Il est des amis.")]
SOURCES, TARGETS = ("".join(f"{own}\n" for own in side) for side in zip(*PAIRS, strict=True))


def rows(mark, pairs=PAIRS):
    return "".join(f"{first}{mark}{second}\n" for first, second in pairs)


def read(folder, files, encoding="utf-8"):
    for name, text in files.items():
        (folder / name).write_text(text, encoding)
    return [(own.transcript, own.translation) for own in read_text_only([folder], CORPUS, None)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "files",
    [
        {"a.tsv": "transcript\ttranslation\n" + rows("\t")},
        {"a.csv": "Word;Gloss\r\n" + rows(";").replace("\n", "\r\n")},
        {"a.csv": "fr,mdw\n" + rows(",", [pair[::-1] for pair in PAIRS])},
        {"a.csv": "translation,gloss,transcript\n" + rows(",x,", [pair[::-1] for pair in PAIRS])},
        {"a.txt": rows("\t", [pair[::-1] for pair in PAIRS])},
        {"a.tsv": "".join(f"{n}\t{line}\n" for n, line in enumerate(rows("\t").splitlines()))},
        {"a.tsv": "My notes\n\nfrom May\ntranscript;translation\n" + rows(";")},
        {"a.mdw": SOURCES.replace("\n", "\r"), "a.fr": TARGETS},
        {"a.mdw": SOURCES, "a.fra": TARGETS + "\n"},
        {"a.one.txt": TARGETS, "a.other.txt": SOURCES},
    ],
)
def test_pairs_in_any_form(tmp_path, files, encoding):
    assert read(tmp_path, files, encoding) == PAIRS


def test_each_language_alone(tmp_path):
    found = read(tmp_path, {"stories.txt": SOURCES, "news.txt": TARGETS})
    assert sorted(found) == sorted([*((a, "") for a, _ in PAIRS), *(("", b) for _, b in PAIRS)])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.txt": SOURCES + TARGETS}, "a.txt: is not plainly in the language"),
        ({"a.txt": "\u043f\u0440\u0438\u0432\u0435\u0442\n"}, "is not plainly in the language"),
        ({"a.mdw": SOURCES + "wa\n", "a.fr": TARGETS}, "have 2 and 3 lines"),
        ({"a.csv": rows(",")}, "head its columns transcript and translation"),
        ({"a.txt": rows("\t", [(a, a) for a, _ in PAIRS])}, "which column is in which language"),
        ({"a.txt": "\n"}, "holds no text"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, files, expected):
    with pytest.raises(InputError, match=expected):
        read(tmp_path, files)


def test_no_held_out_sentence_gets_in_even_within_a_paragraph():
    spoken = [ENTRIES[0], replace(ENTRIES[1], split="test"), replace(ENTRIES[2], split="valid")]
    texts = [
        ("Wa ábhi. Ngá atúe ábhi, la lebhínyá! Mwána.", ""),
        ("other words", SPOKEN[2][1].upper()),
        SPOKEN[0],
        ("ngá atúe", "mes oreilles"),
        SPOKEN[0],
    ]
    entries = [Entry(where="", audio="", transcript=a, translation=b) for a, b in texts]
    assert sorted((e.transcript, e.translation) for e in usable_text(entries, spoken)) == sorted(
        texts[2:4]
    )


def test_rows_without_audio_are_text_and_rows_without_text_are_speech(espst, refused, tmp_path):
    table = tones.write_table(tmp_path / "table.csv", 10)
    tones.write(tmp_path / "more.wav", tones.say("dddddddd"))
    table.write_text(table.read_text("utf-8") + ",Mauve.,e e\nmore.wav,,\n", "utf-8")
    command = ["make_data", data := tmp_path / "data", "--corpus", table, "--tasks", "asr,st"]
    assert "table.csv:12: this recipe has no place" in refused(*command, "--src-lang", "x")
    espst(*command, "--src-lang", "x", "--text-set", "text", "--unpaired-set", "speech")
    assert [*read_table(data / "text/text.lc.rm.x").values()] == ["e e"]
    assert [*read_table(data / "speech/wav.scp")] == ["more"]


def test_a_long_recording_is_cut_and_its_annotated_speech_is_left_out(tmp_path):
    speech, rate = soundfile.read(CHECKOUT / "egs/demo/st1/corpus/test_voice1.opus")
    tones.write(
        tmp_path / "story.wav", np.tile(np.r_[speech[: 3 * rate], np.zeros(3 * rate)], 3), rate
    )
    known = Entry(where="", audio="/elsewhere/STORY.flac", start=6, end=7, split="test")
    found = utterances_in(whole_recordings([tmp_path]), [known])
    assert [own.start // 6 + (own.start % 6 > 5) for own in found] == [0, 2]
