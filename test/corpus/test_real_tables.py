"""Tables as ELAN, Excel and people really write them, and splits that must not leak."""

import itertools

import pytest

import tones
from corpora import read_split
from espst.base.errors import InputError
from espst.corpus.entries import Entry
from espst.corpus.splits import with_splits
from espst.corpus.stored_splits import keep_splits
from espst.kaldi.tables import read_table, write_table
from running import run

WORDS = "un", "deux", "trois"


@pytest.fixture
def read(tmp_path):
    tones.write(tmp_path / "wav/a.wav", tones.hiss(6))

    def entries(*lines, encoding="utf-8", **options):
        (tmp_path / "t.csv").write_bytes("\n".join(lines).encode(encoding))
        return read_split(tmp_path / "t.csv", **options).entries

    return entries


def timed(audio="wav/a.wav", times=("0,1", "1,2", "2,3")):
    return [f"{audio},{span},{word}" for span, word in zip(times, WORDS, strict=True)]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms", "00:00:01.250,00:00:02.500"),
        ("Begin Time - msec,End Time - msec", "1250,2500"),
        ("start (ms),end (ms)", "1250,2500"),
        ("start_ms,END_MS", "1250,2500"),
        ("Start [s],Stop", "1.25,2500 ms"),
        ("Begin Time - PAL,Begin Time - ss.msec,End Time - msec", "0:0:1:06,1.25,2500"),
    ],
)
def test_times_are_read_in_their_unit(read, tmp_path, headings, cells):
    others = [f"{n}.wav{',' * cells.count(',')},,{word}" for n, word in enumerate(WORDS)]
    for number in range(len(WORDS)):
        tones.write(tmp_path / f"{number}.wav", tones.hiss(1))
    entries = read(f"audio,{headings},translation", f"wav/a.wav,{cells},tout", *others)
    assert (entries[0].start, entries[0].end) == (1.25, 2.5)


def test_times_under_unknown_headings_are_refused_until_they_are_named(read):
    lines = ["audio,von,bis,translation", *timed(times=("0,1.5", "1.5,2", "2,3"))]
    with pytest.raises(InputError, match="von, bis may be times; say which by --columns"):
        read(*lines)
    assert [entry.end for entry in read(*lines, columns=("start=von", "end=Bis"))] == [1.5, 2, 3]
    with pytest.raises(InputError, match=r"unit of Start \(frames\) is unknown"):
        read("audio,Start (frames),End (frames),translation", *timed())


def test_other_headings_are_known_or_listed(read):
    rows = [f"{row},ba {number}" for number, row in enumerate(timed())]
    (first, *_) = read("File,Start,End,Free translation,Transcription", *rows)
    assert (first.translation, first.transcript) == ("un", "ba 0")
    with pytest.raises(
        InputError,
        match="no column audio and translation or transcript, only Son, start, end, Sens",
    ):
        read("Son,start,end,Sens", *timed())
    assert len(read("Son,start,end,Sens", *timed(), columns=("audio=Son", "translation=Sens"))) == 3
    exact = read("audio,start,end,translation,file", *(f"{row},notes.txt" for row in timed()))
    assert exact[0].audio.endswith("a.wav")


@pytest.mark.parametrize("heading", ["set", "Teil"])
def test_a_column_of_splits_is_used_whatever_its_name(read, heading):
    rows = map(",".join, zip(timed(), ["test", "dev", "train"], strict=True))
    entries = read(f"audio,start,end,translation,{heading}", *rows)
    assert [entry.split for entry in entries] == ["test", "valid", "train"]


def test_a_typed_row_among_a_spreadsheet_s_quoted_ones(read):
    cells = ['"Oui, ""bien"" sûr"', '"Viens" dit-il', '"Non, merci"']
    rows = (f"wav/a.wav\t{n}\t{n + 1}\t{cell}" for n, cell in enumerate(cells))
    texts = [entry.translation for entry in read("audio\tstart\tend\ttranslation", *rows)]
    assert texts == ['Oui, "bien" sûr', '"Viens" dit-il', "Non, merci"]


@pytest.mark.parametrize(
    "cell",
    [
        "WAV/A.WAV",
        r"C:\Users\Ana\terrain\wav\a.wav",
        "file:///Users/ana/my%20work/wav/a.wav",
        "a.wav",
    ],
)
def test_a_recording_is_found_where_there_is_one_candidate(read, tmp_path, caplog, cell):
    caplog.set_level("INFO")
    (first, *_) = read("audio,start,end,translation", *timed(cell))
    assert first.audio == str(tmp_path / "wav/a.wav")
    assert "found under other paths" in caplog.text


def test_two_candidates_are_refused_and_a_merged_cell_is_not(read, tmp_path):
    merged = read("audio,start,end,translation", timed()[0], *timed("")[1:])
    assert len({entry.audio for entry in merged}) == 1
    tones.write(tmp_path / "old/a.wav", tones.hiss(1))
    with pytest.raises(InputError, match=r"may be .*old/a.wav or .*wav/a.wav"):
        read("audio,start,end,translation", *timed("a.wav"))


def test_a_code_page_is_asked_for_and_kept_in_the_recipe(espst, refused, tmp_path):
    table = tones.write_table(tmp_path / "t.csv", 8)
    table.write_bytes(table.read_text("utf-8").replace("audio", "l'écoute").encode("cp1252"))
    new = ["new", tmp_path / "recipe", "--corpus", table, "--columns", "audio=l'écoute"]
    assert "--encoding cp1252" in refused(*new)
    espst(*new, "--encoding", "cp1252")
    run(tmp_path / "recipe", "--stop-stage", 0)
    assert "doré" in str(read_table(tmp_path / "recipe/data/train/text"))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("t.xls", "", "save it as .xlsx"),
        ("t.csv", f"audio,translation\na.wav,{'a' * 140_000}\n", "t.csv:2: has over 131,072 char"),
    ],
    ids=["xls", "huge cell"],
)
def test_the_true_cause_is_given(refused, tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)
    assert expected in refused("new", tmp_path / "recipe", "--corpus", tmp_path / name)


def test_someone_s_commands_are_shown_and_run_only_if_asked(espst, refused, tmp_path):
    (data := tmp_path / "theirs").mkdir()
    sound, ran = tones.write(tmp_path / "a.wav", tones.hiss(1)), tmp_path / "ran"
    write_table(
        data / "wav.scp", {word: f"touch '{ran}'; : {word}; cat '{sound}' |" for word in WORDS}
    )
    for name in ("text", "utt2spk"):
        write_table(data / name, {word: word for word in WORDS})
    assert "touch" in espst("check", data)
    assert "touch" in refused("new", tmp_path / "recipe", "--corpus", data)
    assert not ran.exists()
    espst("new", tmp_path / "recipe", "--corpus", data, "--pipes", "true")
    assert ran.exists()


def entry(number, translation, transcript="", split=""):
    texts = {"translation": translation, "transcript": transcript, "split": split}
    return Entry(where=str(number), audio=f"{number}.wav", **texts)


def overlap(entries):
    held, trained = ([e for e in entries if (e.split == "train") == side] for side in (False, True))
    pairs = itertools.product(held, trained)
    return sum(
        a.translation == b.translation or "" != a.transcript == b.transcript for a, b in pairs
    )


def test_sentences_that_many_speakers_read_are_no_word_list(tmp_path):
    entries = with_splits([entry(n, f"Voici la phrase {n % 40}.") for n in range(200)], tmp_path)
    assert (overlap(entries), sum(own.split == "test" for own in entries)) == (0, 10)


def test_rows_that_are_linked_through_another_stay_together(tmp_path):
    linked = [("a", "x"), ("b", "y"), ("a", "y")]
    rows = [(f"dire {t} {n} fois", f"{s} {n}") for n in range(100) for s, t in linked]
    assert overlap(with_splits([entry(n, *row) for n, row in enumerate(rows)], tmp_path)) == 0


def test_unmarked_rows_never_join_the_user_s_splits_to_another(tmp_path):
    marked = [entry(n, f"la phrase numéro {n}", split="train") for n in range(60)]
    repeats = [entry(100 + n, f"La phrase numéro {n}.") for n in range(60)]
    entries, _ = keep_splits([*marked, *repeats], [], tmp_path)
    tested = {own.translation.lower().strip(".") for own in entries if own.split != "train"}
    assert tested
    assert not any(
        own.translation.lower().strip(".") in tested for own in entries if own.split == "train"
    )
    given = [
        *marked[:9],
        entry(70, "la phrase du test", split="test"),
        entry(71, "La phrase du test"),
    ]
    assert "71" not in [own.where for own in keep_splits(given, [], tmp_path)[0]]
