"""Drafts in ELAN, Praat and spreadsheets, on the user's own segments or on those of VAD."""

import csv
import gzip
import json
import shutil
from xml.etree import ElementTree

import pytest
from praatio import textgrid
from python_calamine import CalamineWorkbook

import tones
from annotation_files import Eaf, correct, values, write_story, write_textgrid
from corpora import rows_of
from espst.annotations.formats import render
from espst.annotations.result import Result
from espst.annotations.segments import Segment
from espst.annotations.tiers import Annotation, NewTier
from espst.corpus.folders import TierFileReader
from tones import PACK, say, talk, translation

SENTENCES = ["abc", "dbad", "cadbc"]
SPELT, MEANT = [" ".join(own) for own in SENTENCES], list(map(translation, SENTENCES))


@pytest.fixture
def run(espst, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command, *words: espst(command, "--model", PACK, *words)


@pytest.fixture
def recording(tmp_path):
    return tones.write(tmp_path / "talk #1.wav", talk(SENTENCES)[0])


@pytest.fixture
def story(tmp_path):
    """Its segments are marked, but only the first is transcribed."""
    rows = zip(map(say, SENTENCES), "ABA", ["a b c", "", ""], [""] * 3, strict=True)
    return write_story(tmp_path / "texts/story.eaf", rows, translated=False)


def elements(path):
    """All but the counter of ids, which must go up."""
    every = ElementTree.parse(path).iter()
    kept = (own for own in every if own.get("NAME") != "lastUsedAnnotationId")
    return [
        (own.tag, own.attrib, own.text if own.text and own.text.strip() else "") for own in kept
    ]


def keeps_all_of(copy, original):
    remaining = iter(elements(copy))
    return all(own in remaining for own in elements(original))


def test_a_recording_becomes_an_elan_file_that_finds_it(run, recording, tmp_path):
    run("translate", recording, "--output", "out/talk.eaf")
    tiers = values(path := tmp_path / "out/talk.eaf")
    assert (tiers["draft-transcript"], tiers["draft-translation"]) == (SPELT, MEANT)
    assert tiers["draft-words"] == [*"".join(SENTENCES)]
    assert all(0.5 < float(own.split()[0]) <= 1 for own in tiers["draft-confidence"])
    assert TierFileReader().read(path).recording.samefile(recording)


def test_what_is_written_is_valid(run, recording, story, validate, tmp_path):
    silence = tones.write(tmp_path / "100% [silent].wav", tones.hiss(1))
    run("translate", recording, silence, story, "--format", "eaf", "--output", "out/")
    (tmp_path / "lines.txt").write_text("a b c\nd d d d d d d d\nd b a d")
    run("align", recording, "lines.txt", "--output", "out/aligned.eaf")
    assert len([validate(path) for path in tmp_path.glob("out/*.eaf")]) == 4


def test_a_textgrid_is_read_by_praatio(run, recording):
    run("transcribe", recording, "--output", "talk.TextGrid")
    found = textgrid.openTextgrid("talk.TextGrid", False).getTier("draft-transcript").entries
    assert [own.label for own in found] == SPELT
    assert [own.start for own in found] == pytest.approx(
        [t for t, _ in talk(SENTENCES)[1]], abs=0.1
    )


@pytest.mark.parametrize("name", ["out/drafts.tsv", "out/drafts.xlsx"])
def test_a_table_can_be_trained_on(run, story, name, tmp_path):
    run("translate", story, "--output", name)
    assert [row[2:] for row in rows_of(tmp_path / name)] == [*zip("ABA", SPELT, MEANT, strict=True)]


def test_a_text_is_never_a_formula(recording, tmp_path):
    texts = ["=ni na", "-ni", "+a", "@a", 'a\t"b']
    segments = tuple(Segment(n, n + 1, text, 1) for n, text in enumerate(texts))
    for name in ("tsv", "xlsx"):
        path = tmp_path / f"t.{name}"
        path.write_bytes(
            render(name, [Result(str(recording), 5, segments, "transcribe")], tmp_path)
        )
        assert [row[3] for row in rows_of(path)] == [" ".join(own.split()) for own in texts]
    assert [row[3] for row in CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()][
        1:
    ] == texts
    with (tmp_path / "t.tsv").open(encoding="utf-8-sig") as file:
        assert not any(
            c.startswith((*"=+-@",)) for row in csv.reader(file, "excel-tab") for c in row
        )


def test_drafts_are_added_on_the_user_s_own_segments(run, story):
    before = story.read_bytes()
    run("transcribe", story, "--output", new := story.with_name("new.eaf"))
    tiers = {tier.name: tier for tier in TierFileReader().read(new).tiers}
    for name, expected in {"A": SPELT[::2], "B": SPELT[1:2]}.items():
        drafts, own = tiers[f"draft-transcript@{name}"], tiers[f"ref@{name}"]
        assert (drafts.texts, drafts.speaker) == (expected, name)
        assert [a[:2] for a in drafts.annotations] == [a[:2] for a in own.annotations]
    assert keeps_all_of(new, story)
    assert story.read_bytes() == before


def test_the_input_is_never_overwritten(refused, story):
    for output in (story, f"{story.parent}/"):
        assert "is an input" in refused("transcribe", "--model", PACK, story, "--output", output)


def test_the_time_origin_holds_for_the_drafts(run, recording, tmp_path):
    start, end = talk(SENTENCES)[1][1]
    (eaf := Eaf(recording.name, origin=2000)).aligned("tx", [(start - 2.1, end - 1.9, "")])
    run("transcribe", eaf.write(tmp_path / "a.eaf"), "--output", "b.eaf")
    own, drafts, *_ = TierFileReader().read(tmp_path / "b.eaf").tiers
    assert drafts.annotations == [own.annotations[0]._replace(text=SPELT[1])]


def test_the_tier_of_segments_is_asked_for(run, refused, recording):
    times = [(start - 0.1, end + 0.1, "x y") for start, end in talk(SENTENCES)[1]]
    grid = write_textgrid(recording.with_suffix(".TextGrid"), {"p": times[:1], "q": times[1:]}, 8)
    assert "give --segments-tier" in refused("transcribe", "--model", PACK, grid)
    run("transcribe", grid, "--segments-tier", "q", "--output", "new.TextGrid")
    tiers = {t.name: t.texts for t in TierFileReader().read(grid.with_stem("new")).tiers}
    assert (tiers["p"], tiers["q"], tiers["draft-transcript"]) == (["x y"], ["x y"] * 2, SPELT[1:])


def test_only_drafts_that_a_person_has_checked_are_trained_on(run, story):
    def transcripts():
        return [row[3] for row in rows_of(story.parent)]

    run("transcribe", story, "--output", new := story.with_name("new.eaf"))
    assert transcripts() == ["a b c"]
    correct(new, "draft-transcript@A", 1, "c a d")
    assert transcripts() == ["a b c", "c a d"]
    correct(new, "draft-confidence@B", 0, "")
    assert transcripts() == ["a b c", "d b a d", "c a d"]
    run("transcribe", new, "--output", newer := story.with_name("newer.eaf"))
    correct(newer, "draft2-transcript@A", 0, "a b")
    assert transcripts() == ["a b", "d b a d", "c a d"]


def test_real_files_are_written_back_with_nothing_lost(shared, validate, tmp_path):
    paths = [path for path in shared.glob("annotations/*/*") if path.suffix != ".xsd"]
    assert len(paths) == 9
    for stored in paths:
        path, content = tmp_path / stored.name.removesuffix(".gz"), stored.read_bytes()
        path.write_bytes(gzip.decompress(content) if stored.suffix == ".gz" else content)
        file, copy = TierFileReader().read(path), path.with_stem("copy")
        added = NewTier("added", [Annotation(0.3, 0.4, '<&"\u014b')])
        copy.write_text(file.with_tiers([added], tmp_path), "utf-8")
        *same, last = TierFileReader().read(copy).tiers
        assert (same, last.annotations) == (file.tiers, added.annotations)
        assert all(tier.texts for tier in same)
        if path.suffix == ".eaf":
            if "2.7" not in path.name:  # whose vocabularies are of a form that 3.0 lacks
                validate(copy)
            assert keeps_all_of(copy, path)
        else:
            assert TierFileReader().read(copy)._grid["tiers"][:-1] == file._grid["tiers"]


LISTS = {
    "list.csv": ("audio,start,end,speaker\n", "{name}.wav,{start},{end},Ana\n"),
    "list.yaml": (
        "",
        "- {{wav: {name}.wav, offset: {start}, duration: {seconds}, speaker_id: Ana}}\n",
    ),
    "segments": ("", "u{start} {name} {start} {end}\n"),
}


@pytest.mark.parametrize("form", LISTS)
def test_a_list_of_segments_gives_a_line_for_each_in_its_order(run, form, tmp_path):
    samples, times = talk(SENTENCES)
    for name in ("x", "y"):
        tones.write(tmp_path / f"wav/{name}.wav", samples)
    silence, (header, row) = (times[0][1] + 0.5, times[1][0] - 0.5), LISTS[form]
    wanted = [
        ("y", *times[2]),
        ("x", *times[1]),
        ("y", silence[0], silence[0] - 0.19),
        ("y", *times[0]),
    ]
    rows = (
        row.format(name=n, start=a - 0.1, end=b + 0.1, seconds=b - a + 0.2) for n, a, b in wanted
    )
    (tmp_path / form).write_text(header + "".join(rows))
    run("translate", "wav", "--segments", form, "--output", "submission.txt")
    assert (tmp_path / "submission.txt").read_text("utf-8").split("\n") == [
        MEANT[2],
        MEANT[1],
        "",
        MEANT[0],
        "",
    ]
    run("translate", "wav", "--segments", form, "--output", "all.json")
    speakers = {
        s["speaker"]
        for own in json.loads((tmp_path / "all.json").read_bytes())
        for s in own["segments"]
    }
    assert speakers == {None if form == "segments" else "Ana"}


def test_a_segment_beyond_its_recording_stops_the_submission(refused, recording, tmp_path):
    (listing := tmp_path / "t.csv").write_text("start,end\n0,1\n50,52\n")
    words = "translate", "--model", PACK, recording, "--segments", listing, "-o", tmp_path / "a.txt"
    assert "t.csv:3: it ends at 52 s" in refused(*words)
    assert not (tmp_path / "a.txt").exists()


def test_a_folder_stands_for_its_recordings(run, recording, tmp_path):
    (tmp_path / "day/two").mkdir(parents=True)
    for name in ("day/a.wav", "day/two/b.WAV", "day/._a.wav"):
        shutil.copy(recording, name)
    run("transcribe", "day", "--output", "out/")
    assert {path.name: path.read_text().splitlines() for path in tmp_path.glob("out/*")} == {
        "a.txt": SPELT,
        "b.txt": SPELT,
    }


def test_typed_text_is_translated_line_for_line(run, tmp_path):
    (tmp_path / "typed.txt").write_text("A b c.\r\n\r\nd b a d\r\n", "utf-8-sig")
    run("translate", "--text", "typed.txt", "--output", "out.txt")
    assert (tmp_path / "out.txt").read_text("utf-8").splitlines() == [MEANT[0], "", MEANT[1]]
