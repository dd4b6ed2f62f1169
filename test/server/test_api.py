"""OpenAI's audio API, through OpenAI's own client; and the server's limits and guards."""

import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
import srt

import espst
import tones
from espst.server import admission
from serving import MEANT, SENTENCES, SPELT, held, message, serving, until, wav

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # by OpenAI, its translations

TALK = wav(tones.talk(SENTENCES)[0])
JOINT = tones.PACK.with_name("joint.espst")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("kept"), "--model", JOINT) as client:
        yield client


@pytest.fixture
def small(tmp_path):
    with serving(tmp_path, "--max-megabytes", 1, "--max-minutes", 0.2, "--max-requests", 2) as own:
        yield own


def client_of(server, key="none"):
    return openai.OpenAI(base_url=f"{server.base_url}v1", api_key=key, max_retries=0)


def post(server, sound=TALK, route="translations", **fields):
    files = {"file": ("talk.wav", sound)}
    return server.post(f"v1/audio/{route}", data={"model": "tones", **fields}, files=files)


def connected(server, sound=TALK, share=1.0):
    """Return a socket on which that share of a request has been sent."""
    request = server.build_request(
        "POST", "v1/audio/translations", data={"model": "tones"}, files={"file": sound}
    )
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    own, body = socket.create_connection((request.url.host, request.url.port)), request.read()
    own.sendall(f"POST {request.url.path} HTTP/1.1\r\n{head}\r\n".encode())
    own.sendall(body[: round(share * len(body))])
    return own


def waiting(server):
    return server.get("health").json()["waiting"]


def test_every_format_has_the_texts_of_espst_translate(server):
    client, file = client_of(server), ("talk.wav", TALK)
    assert [model.id for model in client.models.list()] == ["tones", "joint"]
    assert client.models.retrieve("tones").characters["translate"] == ["é"]

    def ask(kind):
        return client.audio.translations.create(model="whisper-1", file=file, response_format=kind)

    assert ask("json").text == ask("text").strip() == " ".join(MEANT)
    assert [cue.content for cue in srt.parse(ask("srt"))] == MEANT
    assert ask("vtt").startswith("WEBVTT")
    verbose, expected = (
        ask("verbose_json"),
        espst.load(tones.PACK).translate(tones.talk(SENTENCES)[0]),
    )
    openai.types.audio.TranslationVerbose.model_validate(verbose.to_dict())
    assert [(s.start, s.end, s.text) for s in verbose.segments] == [
        (s.start, s.end, s.text) for s in expected.segments
    ]


def test_a_transcription_has_word_times(server):
    found = client_of(server).audio.transcriptions.create(
        model="tones",
        file=("film.ogg", TALK),
        response_format="verbose_json",
        timestamp_granularities=["word", "segment"],
        prompt="unused",
        temperature=0.2,
        language="fr",
    )
    openai.types.audio.TranscriptionVerbose.model_validate(found.to_dict())
    assert [own.text for own in found.segments] == SPELT
    assert [own.word for own in found.words] == [*"".join(SENTENCES)]
    assert found.words[3].start == pytest.approx(tones.talk(SENTENCES)[1][1][0], abs=0.25)


def test_silence_has_no_text(server):
    assert post(server, wav(np.zeros(8000))).json()["text"] == ""


@pytest.mark.parametrize(
    ("fields", "status", "expected"),
    [
        ({"model": "other"}, 404, "give tones or joint"),
        ({"model": "joint"}, 400, "cannot translate"),
        ({"response_format": "doc"}, 400, "response_format: Input should be 'json'"),
        ({"stream": "true"}, 400, "/v1/live"),
        ({"timestamp_granularities[]": "word"}, 400, "verbose_json"),
        ({"sound": b""}, 400, "talk.wav is empty"),
        ({"sound": b"no sound" * 99}, 400, "talk.wav is damaged"),
        ({"route": "speech"}, 405, "Method Not Allowed"),
    ],
)
def test_a_mistake_is_answered_in_openais_shape(server, fields, status, expected):
    assert expected in message(post(server, **fields), status)


def test_a_body_that_is_no_form(server):
    route, kind = "v1/audio/transcriptions", {"content-type": "multipart/form-data; boundary=x"}
    assert "file" in message(server.post(route, json={"model": "tones"}), 400)
    assert message(server.post(route, content=b"\xff--x\r\n" * 9, headers=kind), 400)
    with pytest.raises(openai.NotFoundError) as caught:
        client_of(server).audio.transcriptions.create(model="<b>", file=TALK)
    assert (caught.value.code, caught.value.param) == ("model_not_found", "model")


def test_requests_that_wait_share_a_batch_and_keep_their_own_texts(server, monkeypatch):
    sentences = tones.sentences(7)
    alone = [post(server, wav(tones.say(own))).json() for own in sentences]
    with ThreadPoolExecutor(7) as pool:
        with held(monkeypatch) as batches:
            first = pool.submit(post, server, wav(tones.say(sentences[0])))
            until(lambda: batches)
            others = [pool.submit(post, server, wav(tones.say(own))) for own in sentences[1:]]
            until(lambda: waiting(server) == 6)
        assert [own.result().json() for own in (first, *others)] == alone
    assert list(map(len, batches)) == [1, 6]


def test_a_client_that_leaves_takes_its_work_along(server, monkeypatch):
    with held(monkeypatch) as batches:
        with connected(server, wav(tones.talk(["ab"] * 150)[0])):
            until(lambda: waiting(server) > 30)
        until(lambda: not waiting(server))
    assert post(server).is_success
    assert sum(map(len, batches)) <= 32 + len(SENTENCES)


def test_size_and_length_have_limits(small):
    assert "over 1 MB" in message(post(small, bytes(1_100_000)), 413)
    kind = {"content-type": "multipart/form-data; boundary=x"}
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    chunks = iter([head, bytes(600_000), bytes(600_000)])
    assert message(small.post("v1/audio/translations", content=chunks, headers=kind), 413)
    assert "over 0.2 minutes" in message(post(small, wav(np.zeros(13 * 8000), 8000)), 413)
    assert post(small).json()["text"] == " ".join(MEANT)


def test_uploads_that_stall_or_break_off_give_up_their_places(small, monkeypatch):
    with connected(small, share=0.5), connected(small, share=0.5):
        busy = until(lambda: (own := post(small, b"")).status_code == 429 and own)
        assert "busy" in message(busy, 429)
        assert busy.headers["retry-after"] == "1"
        assert small.get("health").json()["status"] == "ok"
    until(lambda: post(small).is_success)
    monkeypatch.setattr(admission, "IDLE_SECONDS", 0.1)
    with connected(small, share=0.5) as stalled:
        assert stalled.recv(99).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "example.org"},
        {"host": "127.0.0.1.example.org"},
        {"host": "example.org@127.0.0.1"},
        {"origin": "https://example.org"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
    ],
)
def test_another_site_is_refused(server, headers):
    for route in ("", "documents", "v1/models"):
        assert message(server.get(route, headers=headers), 403)


def test_the_page_may_load_nothing_from_elsewhere(server):
    page = server.get("", headers={"host": "localhost:1", "origin": "http://localhost:1"})
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    assert message(server.get("docs"), 404)


def test_another_host_gets_a_token_which_every_route_but_health_needs(tmp_path, monkeypatch):
    monkeypatch.setattr("espst.server.app.is_loopback", lambda _: False)
    with serving(tmp_path) as server:
        token = server.address.partition("?token=")[2]
        for route in ("", "?token=é", "documents", "main.js", f"documents?token={token}"):
            assert "token" in message(server.get(route), 401)
        assert server.get("health").is_success
        with pytest.raises(openai.AuthenticationError):
            client_of(server).models.list()
        assert client_of(server, token).models.list().data
        assert server.get(server.address, follow_redirects=True).url == server.base_url
        assert server.get("documents", headers={"host": "lab.example.org"}).json() == []


def test_it_says_why_it_cannot_start(small, refused, tmp_path):
    serve = ["serve", "--model", tones.PACK, "--folder", tmp_path / "other", "--port"]
    assert "give another --port" in refused(*serve, small.base_url.port)
    assert "two models would be named tones" in refused(*serve, 0, "--model", tones.PACK)
