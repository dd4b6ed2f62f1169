"""The page in Chromium, as a person uses it."""

import re
from contextlib import ExitStack, contextmanager, suppress

import pytest

import tones
from annotation_files import values, write_textgrid
from running import shell
from serving import MEANT, SENTENCES, SPELT, held, serving, until, wav
from toy import read_json

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("browser")]

MARKUP = "<img src=x onerror=alert(1)>"
NAME = f"{MARKUP} é.wav"
TALK = wav(tones.talk(SENTENCES)[0])
# The page's sound is no element of it, so each one that starts to play is noted.
LISTEN = """{
  const play = HTMLMediaElement.prototype.play;
  HTMLMediaElement.prototype.play = function () {
    window.heard = { from: this.currentTime, audio: this };
    return play.call(this);
  };
}"""


@pytest.fixture(scope="module")
def chromium(browser, tmp_path_factory):
    sound = tones.write(
        tmp_path_factory.mktemp("microphone") / "a.wav", tones.talk(["cadbc"], 9)[0]
    )
    microphone = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with browser(*microphone, f"--use-file-for-fake-audio-capture={sound}") as own:
        yield own


@contextmanager
def opened(chromium, server):
    """Yield a page, which must not complain, open a dialogue, or call any other address."""
    with chromium.new_context() as context:
        page, complaints, requests = context.new_page(), [], []
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda own: "Failed to load" in own.text or complaints.append(own.text))
        page.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))
        page.add_init_script(LISTEN)
        page.goto(server.address)
        page.locator("#library").wait_for()
        yield page
    assert complaints == []
    assert all(url.startswith(str(server.base_url)) for url in requests)


@pytest.fixture
def page(chromium, tmp_path):
    with serving(tmp_path / "kept") as server, opened(chromium, server) as own:
        yield own


def choose(page, *files):
    given = [{"name": name, "mimeType": "", "buffer": content} for name, content in files]
    page.locator("#files").set_input_files(given)


def texts(page, role):
    return page.locator(f"#rows [data-role={role}]").all_text_contents()


def expect(page, role, expected):
    with suppress(AssertionError):
        until(lambda: texts(page, role) == expected)
    assert texts(page, role) == expected


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def saved(page):
    """Return the times of the segments that the server has."""
    until(lambda: page.locator("#saved").text_content() == "Saved")
    rows = page.request.get(page.url.replace("#", "documents/")).json()["rows"].values()
    return sorted((row["start"], row["end"]) for row in rows if row)


def download(page, label, folder):
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as started:
        page.locator("#downloads").get_by_text(label, exact=True).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_upload_listen_edit_reload_and_download(page, tmp_path, request):
    choose(page, (NAME, TALK))
    expect(page, "translation", MEANT)
    assert page.locator("#name").text_content() == NAME
    start, end = saved(page)[1]
    page.locator("#rows time").nth(1).click()
    until(lambda: page.evaluate("heard.audio.paused"))
    assert page.evaluate("[heard.from, heard.audio.currentTime]") == pytest.approx(
        [start, end], abs=0.3
    )
    press(page, "Enter Control+A")
    page.keyboard.type("c a b")
    press(page, "Enter")
    expect(page, "translation", [MEANT[0], tones.translation("cab"), MEANT[2]])
    press(page, "Tab Control+A")
    page.keyboard.type(f"{MARKUP} caf")
    press(page, "Control+K Enter")
    page.reload()  # before the last letters are saved
    expect(page, "translation", [MEANT[0], tones.translation("cab"), f"{MARKUP} café"])
    tiers = values(eaf := download(page, "ELAN", tmp_path))
    assert tiers["draft-transcript"] == [SPELT[0], "c a b", SPELT[2]]
    assert tiers["draft-translation"][2] == f"{MARKUP} café"
    page.get_by_label("All recordings").click()
    assert page.locator("#documents a").text_content() == NAME
    assert not page.locator("img").count()
    request.getfixturevalue("validate")(eaf)


def test_segments_are_cut_joined_moved_and_restored_by_keys(page):
    choose(page, ("talk.wav", TALK))
    expect(page, "transcript", SPELT)
    before = saved(page)
    press(page, "ArrowDown Enter Home ArrowRight ArrowRight ArrowRight Shift+Enter")
    expect(page, "translation", [MEANT[0], *map(tones.translation, ["db", "ad"]), MEANT[2]])
    cut = saved(page)[2][0]
    press(page, "Escape ArrowRight ArrowRight Shift+ArrowLeft")
    assert [*saved(page)[1], *saved(page)[2]] == pytest.approx(
        [before[1][0], cut + 0.1, cut + 0.1, before[1][1] - 0.05]
    )
    press(page, "m ArrowUp Delete")
    expect(page, "transcript", [SPELT[0], "a d " + SPELT[2]])
    press(page, "ArrowUp i")
    assert len(saved(page)) == 3
    press(page, "Control+Z " * 6)
    expect(page, "translation", MEANT)
    assert saved(page) == before
    press(page, "Control+Shift+Z")
    expect(page, "transcript", [SPELT[0], "d b", "a d", SPELT[2]])


def test_a_persons_translation_outlasts_a_merge_and_redo_outlasts_a_new_translation(page):
    choose(page, ("talk.wav", TALK))
    expect(page, "transcript", SPELT)
    page.locator("[data-role=translation]").first.fill("Mien.")
    press(page, "Escape m Enter Control+A")
    page.keyboard.type("b d")
    press(page, "Escape ArrowDown Enter Control+A")
    page.keyboard.type("d c")
    press(page, "Control+Z Escape Control+Shift+Z Enter End")
    page.keyboard.type(" a")
    press(page, "Escape")
    expect(page, "translation", [f"Mien. {MEANT[1]}", tones.translation("dca")])


def test_a_boundary_is_dragged_and_a_segment_is_drafted_again(page):
    choose(page, ("talk.wav", TALK))
    expect(page, "transcript", SPELT)
    box, (start, end) = page.locator("#waveform").bounding_box(), saved(page)[2]
    scale, y = box["width"] / ((len(TALK) - 44) / 32_000), box["y"] + 30
    page.mouse.move(box["x"] + start * scale, y)
    page.mouse.down()
    page.mouse.move(box["x"] + (start + 2 * tones.TONE) * scale, y, steps=5)
    page.mouse.up()
    assert saved(page)[2] == pytest.approx((start + 2 * tones.TONE, end), abs=0.03)
    press(page, "r")
    until(lambda: texts(page, "transcript")[2].startswith("d b"))


def test_one_key_goes_to_the_doubtful_segment_and_accepting_clears_it(page):
    choose(page, ("talk.wav", wav(tones.talk(tones.sentences(5))[0])))
    until(lambda: all(own := texts(page, "translation")) and len(own) == 5)
    press(page, "n")
    assert page.locator("#rows [aria-current] .state").text_content() == "doubtful"
    press(page, "a")
    assert page.locator("#counts").text_content() == "5 segments · 1 checked · 0 doubtful"


def test_drafting_is_cancelled_and_edits_wait_for_a_server_that_has_stopped(
    chromium, tmp_path, monkeypatch
):
    with ExitStack() as pages:
        with serving(tmp_path) as server, held(monkeypatch):
            page = pages.enter_context(opened(chromium, server))
            choose(page, ("talk.wav", TALK))
            expect(page, "transcript", [""] * 3)
            press(page, "Enter Enter Escape c")  # a waiting row cannot be accepted
            page.locator("footer").get_by_text("Draft the rest").wait_for()
            assert "0 checked" in page.locator("#counts").text_content()
        page.locator("[data-role=transcript]").first.fill("b d")
        page.get_by_text("Not saved yet").wait_for()
        with serving(tmp_path, port=server.base_url.port):
            page.reload()
            page.locator("footer").get_by_text("Draft the rest").click()
            expect(page, "translation", [tones.translation("bd"), *MEANT[1:]])


def test_it_asks_what_it_cannot_know_of_a_file(page, tmp_path):
    tiers = {name: [(0, 1.15, text)] for name, text in ((MARKUP, "שָׁלוֹם עולם"), ("two", "x y"))}
    choose(page, ("a.TextGrid", write_textgrid(tmp_path / "a", tiers, 5).read_bytes()))
    choose(page, ("a.wav", TALK))
    page.get_by_label("Transcript tier").fill(MARKUP)
    assert MARKUP in page.locator("#reading").text_content()
    page.get_by_role("button", name="Open").click()
    expect(page, "transcript", ["שָׁלוֹם עולם"])
    assert page.locator("[data-role=transcript]").evaluate("own => own.matches(':dir(rtl)')")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.go_back()
    choose(page, ("notes.doc", b"no sound"))
    assert "notes.doc is damaged" in until(lambda: page.locator("#notice p").text_content())


def test_the_microphone_gives_captions_and_then_a_recording_to_correct(page, tmp_path):
    page.get_by_role("button", name="Record").click()
    until(lambda: re.search(r"doré vert bleu\.\n", page.locator("#committed").text_content()))
    page.get_by_text("Stop and correct").click()
    until(lambda: "".join(texts(page, "transcript")).endswith("d b c"))
    assert download(page, "WAV", tmp_path).name.startswith("recording 2")


@pytest.mark.usefixtures("forked")
def test_a_recipe_trains_on_the_downloaded_table(page, tmp_path):
    sentences = tones.sentences(24)
    choose(page, ("talk.wav", wav(tones.talk(sentences)[0])))
    until(lambda: all(own := texts(page, "translation")) and len(own) == len(sentences))
    press(page, "a " * 22)
    for label in ("TSV", "WAV"):
        download(page, label, tmp_path)
    said = shell("espst new model --corpus talk.tsv --pretrained none", tmp_path)
    shell("./run.sh --speeds '' --N 1", shrunk(tmp_path / "model"))
    counts = [
        len((tmp_path / f"model/data/{own}/utt2spk").read_text().splitlines())
        for own in ("train", "valid", "test")
    ]
    assert sum(counts) == 22, said
    assert "bleu" in read_json(tmp_path / "model/exp/summary.json")["test"]


def shrunk(recipe):
    for config in recipe.glob("conf/*.yaml"):
        config.write_text(re.sub(r"epochs: \d+", "epochs: 1", config.read_text()))
    return recipe
