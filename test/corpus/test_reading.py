"""Tables, subtitles and data directories, as people write them."""

import unicodedata
from dataclasses import replace

import pytest

import tones
from corpora import read_split
from espst.base.errors import InputError
from espst.corpus.entries import Entry
from espst.corpus.splits import with_splits
from espst.kaldi.datadir import DataDir
from espst.kaldi.tables import read_table
from espst.text.spelling import Spelling

TABLE = """\
audio,start,end,translation,transcript,speaker,split
in/é.wav,0,1.5,"Oui, ""bien"" sûr.",Ee,Ana,train
in/é.wav,61.25,3723,Non ; jamais.,Te,Ben,valid
b.wav,,,Peut-être.,,,test
"""
SEMICOLONS = """\
audio;start;end;translation;transcript;speaker;split
in/é.wav;0;1,5;"Oui, ""bien"" sûr.";Ee;Ana;train
in/é.wav;01:01,25;1:02:03;"Non ; jamais.";Te;Ben;Dev
b.wav;;;Peut-être.;;;TEST
"""
TABS = """\
audio\tstart\tend\ttranslation\ttranscript\tspeaker\tsplit
in\\é.wav\t0\t1.5\tOui, "bien" sûr.\tEe\tAna\ttrain
in/é.wav\t1:01.250\t62:03\tNon ; jamais.\tTe\tBen\tvalid
b.wav\t\t\tPeut-être.\t\t\ttest
"""
SUBTITLES = """\
1
00:00:00,000 --> 00:00:01,500
<i>Oui,</i>
bien sûr.

2
00:00:02,000 --> 00:00:03,000
{\\an8}Non <rires>.

3
00:00:04,000 --> 00:00:05,000
Peut-être.
"""


@pytest.fixture
def folder(tmp_path):
    for name in ("in/é.wav", "b.wav"):
        tones.write(tmp_path / name, tones.hiss(6))
    return tmp_path


def read(path, text=None, encoding="utf-8", asked=(None, None)):
    if text is not None:
        path.write_bytes(text.encode(encoding))
    return [replace(entry, where="") for entry in read_split(path, asked).entries]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TABLE, "utf-8"),
        (SEMICOLONS.replace("\n", "\r\n"), "utf-8-sig"),
        (TABS.replace("1.5", "1.5E+00"), "utf-16"),
        ("sep=;\nMy corpus, 2024;;;\n;;;\n" + SEMICOLONS.replace("\n", "\n;;;;;;\n\n"), "utf-8"),
        (
            TABLE.replace("audio,start,end", '" Audio ",Start (s),END').replace("\n", ",,\r"),
            "utf-8",
        ),
        (TABLE.replace("transcript", "Transcription").replace(",Ee,", ", Ee ,"), "utf-8"),
        (TABLE.replace("Oui, ", "Oui,\n") + TABLE, "utf-8"),
        (unicodedata.normalize("NFD", TABLE), "utf-8"),
    ],
)
def test_spreadsheet_habits_change_nothing(folder, text, encoding):
    long = Entry(where="", audio=str(folder / "in/é.wav"), translation="")
    assert read(folder / "table.csv", text, encoding) == [
        replace(
            long,
            translation='Oui, "bien" sûr.',
            transcript="Ee",
            speaker="Ana",
            end=1.5,
            split="train",
        ),
        replace(
            long,
            translation="Non ; jamais.",
            transcript="Te",
            speaker="Ben",
            start=61.25,
            end=3723,
            split="valid",
        ),
        Entry(where="", audio=str(folder / "b.wav"), translation="Peut-être.", split="test"),
    ]


def test_stray_quotation_marks_in_a_tsv_are_text(folder):
    text = TABS.replace('Oui, "bien" sûr.', '"Oui').replace("jamais.", 'jamais"')
    assert [e.translation for e in read(folder / "t.tsv", text)][:2] == ['"Oui', 'Non ; jamais"']


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("translation", "french", "t.csv: has no column translation, while french may be one"),
        ("audio,start,end,translation,", "", "has no column audio, only transcript"),
        ("speaker", "Translation", "t.csv:1: two columns are named translation"),
        ("Non ;", "Non,", "t.csv:3: has 8 cells, but the header 7"),
        ("Non ;", '"Non', "t.csv:3: a quotation mark is not closed"),
        ("Peut-être.,,,test", "Oui, peut-être.,,,", "t.csv:4: has 8 cells"),
        (
            "Non ; jamais.,Te,Ben,valid\nb.wav,,,P",
            '"Non,Te,Ben,valid\nb.wav,,,P"\nb.wav,,,P',
            "t.csv:3: a quotation mark opens here",
        ),
        ("start,", "Debut,", "t.csv:1: has no column start; give both"),
        ("61.25", "1:75", "t.csv:3: the start '1:75' is no time"),
        ("3723", "6", "t.csv:3: it ends at 6 s, and starts at 61.25"),
        ("valid", "spare", "t.csv:3: 'spare' is no split"),
        ("b.wav", "", "t.csv:4: its audio cell is empty"),
        ("b.wav", "touch x |", "t.csv:4: there is no file"),
        ("in/", "out/", "the corpus has 2 problems"),
        ("train", "test", "no translation for the set train"),
    ],
)
def test_a_faulty_table_is_refused_by_its_line(folder, old, new, expected):
    with pytest.raises(InputError) as refusal:
        read(folder / "t.csv", TABLE.replace(old, new))
    assert expected in str(refusal.value)


def test_a_file_whose_name_would_be_a_command_is_refused(folder):
    (folder / "b.wav").rename(folder / "b; touch x |")
    with pytest.raises(InputError, match="rename the file"):
        read(folder / "t.csv", TABLE.replace("b.wav", "b; touch x |"))


def test_what_is_left_out_is_said(folder, caplog):
    more = "b.wav,1,2,,,,train\nb.wav,2,3,,,,test\n"
    entries = read(folder / "t.csv", TABLE.replace("speaker", "speakers") + more)
    assert [(entry.translation, entry.split) for entry in entries[3:]] == [("", "test")]
    assert f"have no text, and are left out: {folder}/t.csv:5" in caplog.text
    assert "did you mean speaker?" in caplog.text


def test_subtitles(folder, caplog):
    (folder / "in/é.fr.srt").write_text(SUBTITLES.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert read_split(folder).languages == (None, "fr")
    assert "b.wav" in caplog.text
    spoken = SUBTITLES.replace("02,000", "00,900").replace("03,000", "01,600")
    (folder / "in/é.mdw.srt").write_text(spoken, encoding="utf-8")
    with pytest.raises(InputError, match="has texts in fr, mdw; to say which"):
        read(folder)
    with pytest.raises(InputError, match="but not mbo; correct --src-lang"):
        read(folder, asked=("mbo", "fr"))
    assert [
        (e.start, e.end, e.translation, e.transcript) for e in read(folder, asked=(None, "fr"))
    ] == [
        (0, 1.5, "Oui, bien sûr.", "Oui, bien sûr. Non <rires>."),
        (2, 3, "Non <rires>.", ""),
        (4, 5, "Peut-être.", "Peut-être."),
    ]


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("b.srt", "00:00:03,000", "00:00:01,000", "b.srt:7: the cue ends before it starts"),
        ("b.srt", "00:00:02,000 --> 00:00:03,000", "2 --> 3", "b.srt:7: this is not a cue"),
        ("b.srt", "1\n00", "A title\n1\n00", "b.srt:1: this is not a cue"),
        ("c.srt", "", "", "no subtitles have a recording"),
        ("b.csv", "", "", "give a table, such as"),
    ],
)
def test_faulty_subtitles_are_refused(folder, name, old, new, expected):
    (folder / name).write_text(SUBTITLES.replace(old, new, 1), encoding="utf-8")
    with pytest.raises(InputError, match=expected):
        read(folder)


def test_a_data_directory_keeps_its_ids_and_loses_its_tokenisation(espst, folder):
    french = {"u1": "L&apos; eau , ici .", "u2": "Non .", "u3": "Oui ."}
    tables = {"wav.scp": {"u1": "b.wav", "u2": "in/é.wav", "u3": "cat b.wav |"}, "text": french}
    tables |= {"text.tc.fr": french, "text.lc.fr": {}, "text.lc.mb": {"u1": "maa"}}
    DataDir(folder, tables | {"utt2spk": dict.fromkeys(french, "ana")}).write(folder / "data/all")
    flags = ["--corpus", folder / "data/all", "--tgt-lang", "fr"]
    assert "vocabulary" in espst("new", folder / "recipe", *flags, "--pipes", "true")
    espst("make_data", folder / "new", *flags)
    texts = {k: v for path in folder.glob("new/*/text.tc.fr") for k, v in read_table(path).items()}
    assert texts == {"u1": "L'eau, ici.", "u2": "Non.", "u3": "Oui."}


def test_a_transcript_that_is_cut_elsewhere_is_not_used(folder, caplog):
    (folder / "b.srt").write_text(SUBTITLES, encoding="utf-8")
    (folder / "b.mdw.srt").write_text("1\n00:00:00,000 --> 00:00:03,000\nEe te\n", encoding="utf-8")
    with pytest.raises(InputError, match="give --src-lang mdw"):
        read(folder, asked=(None, "fr"))
    assert [entry.transcript for entry in read(folder, asked=("mdw", None))] == [""] * 3
    assert "2 cues get no transcript" in caplog.text


def test_sentences_that_lack_their_times_are_refused(folder):
    rows = [
        f"b.wav,{n},{n + 1},Phrase {n},{split}" for n, split in enumerate(["train", "dev", "test"])
    ]
    with pytest.raises(InputError, match="onset, offset may be times"):
        read(folder / "t.csv", "\n".join(["audio,onset,offset,translation,split", *rows]))
    with pytest.raises(InputError, match="one sound but different texts"):
        read(folder / "t.csv", "\n".join(["audio,a,transcript,translation,split", *rows]))
    header = "audio,Begin Time - ss.msec,End time,translation,split"
    assert [entry.end for entry in read(folder / "t.csv", "\n".join([header, *rows]))] == [1, 2, 3]


def test_a_corpus_is_not_overwritten_by_its_own_sets(refused, folder):
    assert "would be overwritten" in refused("make_data", folder, "--corpus", folder / "train")


def test_validation_gets_transcripts(tmp_path):
    entries = entries_of(map(str, range(40)))
    entries[:10] = [replace(entry, transcript=entry.translation) for entry in entries[:10]]
    assert [bool(e.transcript) for e in with_splits(entries, tmp_path) if e.split == "valid"] == [
        True
    ] * 2


def test_ids_are_distinct_and_harmless(espst, folder):
    tones.write(folder / "in/b.wav", tones.hiss(1))
    rows = ["b.wav,un,../x $(y)", "b.wav,une,", "in/b.wav,deux,", "in/é.wav,trois,"]
    (folder / "t.csv").write_text("\n".join(["audio,translation,speaker", *rows]), encoding="utf-8")
    espst("make_data", folder / "data", "--corpus", folder / "t.csv")
    speakers = {k: v for path in folder.glob("data/*/utt2spk") for k, v in read_table(path).items()}
    assert len(speakers) == 4
    assert speakers["b"] == ".._x_y_"


def entries_of(texts):
    return [Entry(where="", audio=f"{n}.wav", translation=text) for n, text in enumerate(texts)]


def test_a_held_out_sentence_is_not_trained_on(tmp_path):
    entries = entries_of(
        [*(f"Phrase {n}." for n in range(100)), *(f"phrase {n}" for n in range(100))]
    )
    splits = [entry.split for entry in with_splits(entries, tmp_path)]
    assert splits[:100] == splits[100:]
    assert [splits.count(name) for name in ("valid", "test")] == [10, 10]
    assert [entry.split for entry in with_splits(entries[::-1], tmp_path)] == splits[::-1]


def test_a_list_of_words_is_tested_on_the_same_words(tmp_path):
    divided = with_splits(entries_of(["un", "deux"] * 50), tmp_path)
    assert sum(entry.split == "test" for entry in divided) == 5


def test_a_missing_set_comes_out_of_training(tmp_path):
    entries = entries_of(map(str, range(40)))
    given = [replace(e, split="test" if n < 10 else "train") for n, e in enumerate(entries)]
    splits = [entry.split for entry in with_splits(given, tmp_path)]
    assert splits[:10] == ["test"] * 10
    assert sorted(splits[10:]) == ["train"] * 28 + ["valid"] * 2


def test_marks_within_words_may_be_letters():
    assert Spelling("lc.rm")("« Ba:na, l'a-ɓe ’ka ? »") == "ba:na l'a-ɓe ’ka"  # noqa: RUF001
