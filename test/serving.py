"""Run `espst serve` on a thread, on a free port of 127.0.0.1."""

import io
import threading
import time
from contextlib import contextmanager

import httpx
import soundfile

import tones
from espst.bin.dispatch import parse_command
from espst.server.app import prepared

SENTENCES = ["abc", "dbad", "cadbc"]
SPELT, MEANT = [" ".join(own) for own in SENTENCES], list(map(tones.translation, SENTENCES))


@contextmanager
def serving(folder, *flags, port=0):
    """Yield a client. Its `address` is what the server prints."""
    words = ["--model", tones.PACK, "--folder", folder, "--port", port, *flags]
    with prepared(parse_command("serve", list(map(str, words)))) as (server, listener, address):
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(
                base_url=address.partition("?")[0], timeout=60, trust_env=False
            ) as own:
                own.address = address
                yield own
        finally:
            server.should_exit = True
            thread.join()


def wav(samples, rate=tones.RATE):
    soundfile.write(file := io.BytesIO(), samples, rate, format="WAV")
    return file.getvalue()


def until(condition):
    """Return the condition's first true value."""
    deadline = time.monotonic() + 20
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def message(response, status):
    assert response.status_code == status, response.text
    assert response.json()["error"].keys() == {"message", "type", "param", "code"}
    return response.json()["error"]["message"]


@contextmanager
def held(monkeypatch):
    """Keep the model in its next batch until the block ends. Yield each batch's clips' lengths."""
    from espst.server import service

    decode, batches, released = service.decode_clips, [], threading.Event()

    def waiting(engine, clips, task):
        batches.append([round(own.recording.seconds, 1) for own in clips])
        released.wait()
        return decode(engine, clips, task)

    monkeypatch.setattr(service, "decode_clips", waiting)
    try:
        yield batches
    finally:
        released.set()
