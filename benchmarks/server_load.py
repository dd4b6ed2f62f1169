"""Measure `espst serve`: throughput, a short request beside a long one, and memory under abuse.

python server_load.py exp/model.espst MBOSHI_CORPUS
"""

import argparse
import http.client
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from joined_speech import joined, mboshi_recordings, write_wav
from measuring import print_heading, print_row, ratio

from espst.audio.recordings import read_source

MEGABYTES, CLIENTS = 150, 8
HEAD = (
    b'--x\r\nContent-Disposition: form-data; name="model"\r\n\r\nwhisper-1\r\n'
    b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
)


@contextmanager
def serving(model: Path) -> Iterator[tuple[str, psutil.Process]]:
    """Yield the address and the process."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--model", model, "--folder", folder, "--port", 0, "--max-megabytes", MEGABYTES]
        command = [sys.executable, "-m", "espst", "serve", *map(str, flags)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().split()[1], psutil.Process(process.pid)
            finally:
                process.terminate()


def post(address: str, sound: bytes, fault: str = "") -> tuple[int, str]:
    """Return the status and the text. The status is 0 if the client has left."""
    body = HEAD + (sound[::-1] if fault == "not sound" else sound) + b"\r\n--x--\r\n"
    length = 10**6 * (MEGABYTES + 1) if fault == "oversize" else len(body)
    headers = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": str(length)}
    sent = {"oversize": b"", "cut off": body[: len(body) // 2], "not a form": body[::-1]}
    with closing(http.client.HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.request("POST", "/v1/audio/translations", sent.get(fault, body), headers)
        if fault in ("cut off", "leaves"):
            return 0, ""
        response = connection.getresponse()
        return response.status, json.load(response).get("text", "")


def timed(address: str, sounds: Sequence[bytes], clients: int) -> tuple[float, list]:
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers = list(pool.map(lambda own: post(address, own), sounds))
    return len(sounds) / (time.perf_counter() - started), answers


def throughput(address: str, sounds: Sequence[bytes], repeats: int) -> None:
    timed(address, sounds[:16], CLIENTS)
    runs = [[timed(address, sounds, n) for n in (1, CLIENTS)] for _ in range(repeats)]
    one, many = ([run[side][0] for run in runs] for side in (0, 1))
    same = min(sum(a == b for a, b in zip(x[1], y[1], strict=True)) for x, y in runs)
    print_heading("One client", "Eight clients", "Ratio", "Same texts")
    rates = (f"{statistics.median(own):.1f} clips a second" for own in (one, many))
    print_row(*rates, ratio(many, one), f"{same} of {len(sounds)}")


def beside_a_long_request(address: str, sounds: Sequence[bytes], hour: bytes) -> None:
    with ThreadPoolExecutor(1) as pool:
        long, waits = pool.submit(post, address, hour), []
        for sound in itertools.takewhile(lambda _: not long.done(), itertools.cycle(sounds)):
            waits.append(1 / timed(address, [sound], 1)[0])
            with suppress(TimeoutError):
                long.result(timeout=1)
    assert long.result()[0] == 200
    middle = statistics.median(waits)
    print(f"\nBeside an hour's request, a clip took {middle:.2f} s, and {max(waits):.2f} s at most")


def soak(address: str, process: psutil.Process, sounds: Sequence[bytes], count: int) -> None:
    """Memory is counted from after a first round of the sounds, which loads what is lazy."""
    rng, kinds = random.Random(0), ["not sound", "not a form", "oversize", "cut off", "leaves"]
    faults = [kinds[n // 10 % len(kinds)] * (n % 10 == 0) for n in range(count)]
    timed(address, sounds, CLIENTS)
    before = process.memory_info().rss
    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = pool.map(post, [address] * count, rng.choices(sounds, k=count), faults)
        counts = Counter(
            (fault or "sound", own[0]) for fault, own in zip(faults, answers, strict=True)
        )
    assert post(address, sounds[0])[0] == 200
    after = process.memory_info().rss
    print(f"\nStatuses: {dict(counts)}")
    print(f"Memory went from {before / 1e6:.0f} to {after / 1e6:.0f} MB: {after / before - 1:+.1%}")


def an_hour_of(recordings: Sequence[Path], path: Path) -> Path:
    samples, _ = joined(read_source(str(own)) for own in recordings[:1000])
    return write_wav(path, samples[: 3600 * 16_000])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--requests", type=int, default=2000)
    arguments = parser.parse_args()
    sounds = [own.read_bytes() for own in mboshi_recordings(arguments.corpus, "dev")[::4]]
    with serving(arguments.model) as (address, process), tempfile.TemporaryDirectory() as folder:
        throughput(address, sounds, arguments.repeats)
        soak(address, process, sounds, arguments.requests)
        hour = an_hour_of(mboshi_recordings(arguments.corpus, "train"), Path(folder, "hour.wav"))
        beside_a_long_request(address, sounds, hour.read_bytes())


if __name__ == "__main__":
    main()
