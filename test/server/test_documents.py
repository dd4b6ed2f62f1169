"""The page's routes: recordings, their drafts and edits, their downloads, and live sound."""

import json
import shutil

import numpy as np
import pytest
import srt
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import tones
from annotation_files import values, write_story, write_textgrid
from espst.corpus.entries import Languages
from espst.corpus.options import ReadingOptions
from espst.corpus.reading import read_corpus
from serving import MEANT, SENTENCES, SPELT, held, message, serving, until, wav
from toy import STORED

SAMPLES, TIMES = tones.talk(SENTENCES)
TALK = wav(SAMPLES)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("kept")) as client:
        yield client


@pytest.fixture
def story(tmp_path):
    """Its segments have both texts, a transcript unlike the sound, and no text."""
    rows = zip(
        map(tones.say, SENTENCES), "ABA", ["mine", "b d", ""], ["Mien.", "", ""], strict=True
    )
    return write_story(tmp_path / "story.eaf", rows)


def send(server, sound=TALK, name="talk.wav", annotations=None, **fields):
    files = {"recording": (name, sound)}
    files |= {"annotations": (annotations.name, annotations.read_bytes())} if annotations else {}
    return server.post("documents", files=files, data=fields)


def add(server, *details, **fields):
    response = send(server, *details, **fields)
    assert response.is_success, response.text
    return f"documents/{response.json()['id']}"


def rows_of(server, path, is_done=True):
    def state():
        found = server.get(path).json()
        return (
            found
            if found["document"]["is_segmented"] and not (is_done and found["drafting"])
            else None
        )

    found = until(state)
    assert not found["error"]
    return sorted(filter(None, found["rows"].values()), key=lambda row: row["start"])


def texts(rows):
    return [(row["transcript"], row["translation"]) for row in rows]


def edit(server, path, row, removed=(), **changes):
    checked = [role for role in ("transcript", "translation") if role in changes]
    edits = {"changed": [{**row, "checked": checked, **changes}], "removed": removed}
    server.patch(path, json=edits).raise_for_status()


def download(server, path, file, **query):
    response = server.get(f"{path}/download", params={"format": file.suffix[1:].lower(), **query})
    file.write_bytes(response.raise_for_status().content)
    return file


def learnt_from(path):
    corpus = read_corpus([path], Languages(None, None), ReadingOptions(), path.parent / "data")
    return [(own.transcript, own.translation) for own in corpus.entries]


def test_a_recording_gets_drafts_a_waveform_and_sound_to_seek_in(server):
    rows = rows_of(server, path := add(server))
    assert texts(rows) == [*zip(SPELT, MEANT, strict=True)]
    np.testing.assert_allclose([(row["start"], row["end"]) for row in rows], TIMES, atol=0.1)
    peaks = server.get(f"{path}/peaks").content
    assert len(peaks) == pytest.approx(len(SAMPLES) / 160, abs=2)
    assert peaks[10] < 10 < 200 < peaks[32]
    assert server.get(f"{path}/sound", headers={"range": "bytes=44-"}).content == TALK[44:]


@pytest.mark.parametrize("suffix", [".tsv", ".xlsx", ".eaf", ".TextGrid"])
def test_a_download_teaches_what_was_checked_and_no_draft(server, tmp_path, suffix):
    rows = rows_of(server, path := add(server, name="=ta<b>lk é.wav"))
    edit(server, path, rows[0], transcript='=a "b" <c>', translation="Un & deux")
    edit(server, path, rows[1], transcript=SPELT[1])
    (tmp_path / "=ta<b>lk é.wav").write_bytes(TALK)
    file = download(server, path, tmp_path / f"=ta<b>lk é{suffix}")
    assert learnt_from(file) == [('=a "b" <c>', "Un & deux"), (SPELT[1], "")]


def test_subtitles_are_of_either_text_and_a_table_needs_a_checked_one(server, tmp_path):
    rows_of(server, path := add(server, name='..\\a"b;é.mp4'))
    for role, expected in (("translation", MEANT), ("transcript", SPELT)):
        cues = srt.parse(
            download(server, path, tmp_path / "a.srt", subtitles=role).read_text("utf-8")
        )
        assert [cue.content for cue in cues] == expected
    header = server.get(f"{path}/download?format=vtt").headers["content-disposition"]
    assert header.endswith("b%3B%C3%A9.vtt")
    assert ".." not in header
    assert "no text is checked" in message(server.get(f"{path}/download?format=tsv"), 400)


def test_an_elan_file_gives_its_segments_and_texts_and_comes_back_whole(server, story):
    path = add(server, story.with_suffix(".wav").read_bytes(), "story.wav", story)
    rows = rows_of(server, path)
    assert texts(rows) == [
        ("mine", "Mien."),
        ("b d", tones.translation("bd")),
        (SPELT[2], MEANT[2]),
    ]
    assert [row["speaker"] for row in rows] == [*"ABA"]
    edit(server, path, rows[0], transcript="ours", translation="Mien.")
    copy = download(server, path, story.with_name("copy.eaf"))
    assert values(story).items() <= values(copy).items()
    assert learnt_from(copy) == [("ours", "Mien."), ("b d", "")]
    assert texts(rows_of(server, add(server, TALK, "story.wav", copy)))[0] == ("ours", "Mien.")


def test_elan_files_follow_the_schema_and_name_no_folder_of_the_server(
    server, shared, validate, tmp_path
):
    abui = shared / "annotations/elan/abui_1.eaf"
    for path in (add(server, name="a #1.wav"), add(server, wav(tones.hiss(9)), "1_1_1.wav", abui)):
        first, *_ = rows_of(server, path)
        edit(server, path, first, transcript="<&>\x0b", end=first["end"] + 0.1)
        validate(file := download(server, path, tmp_path / "out.eaf"))
        assert "kept" not in file.read_text("utf-8")


def test_subtitles_and_textgrids_give_segments_too(server, tmp_path):
    (cues := tmp_path / "a.SRT").write_text("1\n00:00:00,000 --> 00:00:01,150\n<i>Le\nmien</i>\n")
    path = add(server, annotations=cues, subtitles="translation")
    assert texts(rows_of(server, path)) == [(SPELT[0], "Le mien")]
    tiers = {name: [(0, 1.15, text)] for name, text in (("one", "b d"), ("two", "x y"))}
    grid = write_textgrid(tmp_path / "a.TextGrid", tiers, 5)
    refusal = message(send(server, annotations=grid), 400)
    assert refusal.startswith("a.TextGrid: it is not plain which tiers")
    assert "give the transcript tier" in refusal
    path = add(server, annotations=grid, transcript_tier="one", translation_tier="two")
    assert texts(rows_of(server, path)) == [("b d", "x y")]


def test_a_bad_upload_leaves_nothing_behind(tmp_path, story):
    (other := tmp_path / "notes.doc").write_text("x")
    with serving(tmp_path / "kept") as server:
        assert "damaged" in message(send(server, b"x" * 99), 400)
        assert "has no sound" in message(send(server, wav(np.zeros(0))), 400)
        assert "give the right recording" in message(
            send(server, wav(np.zeros(99)), annotations=story), 400
        )
        assert "no known kind" in message(send(server, annotations=other), 400)
        server.delete(path := add(server)).raise_for_status()
        assert "deleted" in message(server.get(f"{path}/sound"), 404)
        assert server.get("documents").json() == []
    assert [own.name for own in (tmp_path / "kept").iterdir()] == ["documents.sqlite"]


def test_a_draft_never_replaces_what_was_typed_meanwhile(server, monkeypatch):
    with held(monkeypatch) as batches:
        rows = rows_of(server, path := add(server), is_done=False)
        until(lambda: batches)
        edit(server, path, rows[0], [rows[1]["id"]], transcript="b d")
    expected = [("b d", tones.translation("bd")), (SPELT[2], MEANT[2])]
    assert texts(rows_of(server, path)) == expected


def test_a_row_that_an_edit_leaves_waiting_is_drafted_but_for_a_persons_text(server):
    first, second, _ = rows_of(server, path := add(server))
    waiting = {"transcript": "", "translation": "Mien.", "pending": [first["start"], first["end"]]}
    server.patch(path, json={"changed": [first | waiting | {"written": ["translation"]}]})
    assert texts(rows_of(server, path))[:2] == [(SPELT[0], "Mien."), *texts([second])]


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
def test_a_text_that_is_erased_on_the_page_is_not_learnt_from_its_old_tier(server, story, suffix):
    if suffix == ".TextGrid":
        tiers = {"transcript": [(0, 1.1, "mine"), (1.2, 2, "b d")], "translation": [(0, 1.1, "X")]}
        story = write_textgrid(story.with_suffix(suffix), tiers, 3)
    path = add(server, story.with_suffix(".wav").read_bytes(), "story.wav", story)
    edit(server, path, rows_of(server, path)[0], transcript="mine", translation="")
    assert learnt_from(download(server, path, story)) == [("mine", ""), ("b d", "")]


def test_edits_and_unfinished_drafts_outlast_the_server(tmp_path, monkeypatch):
    with serving(tmp_path) as server, held(monkeypatch):
        rows = rows_of(server, path := add(server), is_done=False)
        server.delete(f"{path}/drafting")
        edit(server, path, rows[0], transcript="d c")
        assert "end after" in message(
            server.patch(path, json={"changed": [rows[0] | {"end": 0}]}), 400
        )
    with serving(tmp_path) as server:
        assert texts(rows_of(server, path)) == [("d c", ""), ("", ""), ("", "")]
        server.put(f"{path}/drafting")
        assert [own for _, own in texts(rows_of(server, path))] == [
            tones.translation("dc"),
            *MEANT[1:],
        ]
        again = server.post(f"{path}/translation", json={"transcript": "b a d"})
        assert again.json()["translation"] == tones.translation("bad")


def test_the_recordings_of_format_1_open(tmp_path):
    with serving(shutil.copytree(STORED / "recordings", tmp_path / "kept")) as server:
        (document,) = server.get("documents").json()
        (row,) = rows_of(server, path := f"documents/{document['id']}")
        assert (row["transcript"], row["checked"]) == ("à b", ["transcript"])
        assert "Rouge vert." in server.get(f"{path}/download?format=textgrid").text


def live(server, query="", **details):
    return connect(
        f"{server.base_url.copy_with(scheme='ws')}v1/live?{query}", proxy=None, **details
    )


def test_live_sound_is_translated_and_kept_if_asked(server):
    samples, before = np.frombuffer(TALK[44:], "<i2"), server.get("documents").json()
    for query, expected in (("task=transcribe", SPELT), ("keep=true", MEANT)):
        assert server.get("documents").json() == before
        with live(server, query) as socket:
            for start in range(0, len(samples), 4000):
                socket.send(samples[start : start + 4000].tobytes())
            socket.send("end")
            updates = list(map(json.loads, socket))
        assert "".join(own.get("committed", "") for own in updates).splitlines() == expected
        assert updates[-1]["last"]
    path = f"documents/{updates[0]['document']}"
    assert texts(rows_of(server, path)) == [*zip(SPELT, MEANT, strict=True)]
    assert server.get(f"{path}/sound").content == TALK


def test_a_recording_whose_page_has_gone_is_kept(server):
    with live(server, "keep=true") as socket:
        path = f"documents/{json.loads(socket.recv())['document']}"
        socket.send(TALK[44:])
        socket.recv()
    assert len(rows_of(server, path)) == len(SENTENCES)


@pytest.mark.parametrize(
    ("query", "sent", "expected"),
    [("model=other", None, "no model"), ("sample_rate=5", None, "in Hz"), ("", b"odd", "16-bit")],
)
def test_a_live_mistake_is_named(server, query, sent, expected):
    with live(server, query) as socket:
        if sent:
            socket.send(sent)
        assert expected in json.loads(socket.recv())["error"]["message"]


def test_another_sites_page_gets_no_socket(server):
    with pytest.raises(InvalidStatus, match="403"), live(server, origin="https://example.org"):
        pass
