"""Make the synthetic demo corpus: English spoken by eSpeak NG, with German translations.

Usage: python local/make_corpus.py corpus   (needs the espeak-ng program)

Each sentence comes from a template whose German needs reordering: units before tens, the day
before the month, "half past seven" as "halb acht", the verb at the end. No sentence occurs twice,
so the validation and test sentences are unseen in training.
"""

import io
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr

Pair = tuple[str, str]

RATE = 16000
SIZES = {"test": 100, "valid": 60, "train": 1800}
VOICES = ["en-us", "en-us+f3", "en-gb", "en-gb+f2", "en-us+m3"]
OPUS_COMPRESSION = 0.99  # about 8.5 kbit/s, which keeps the corpus under 5 MB


def pairs(english: str, german: str) -> list[Pair]:
    return list(zip(english.split(", "), german.split(", "), strict=True))


HOURS = pairs(
    "two, three, four, five, six, seven, eight, nine, ten, eleven, twelve",
    "zwei, drei, vier, fünf, sechs, sieben, acht, neun, zehn, elf, zwölf",
)
UNITS = HOURS[:8]
TENS = pairs("twenty, thirty, forty, fifty, sixty", "zwanzig, dreißig, vierzig, fünfzig, sechzig")
DAYS = pairs(
    "first, second, third, fourth, fifth, sixth, seventh, eighth",
    "ersten, zweiten, dritten, vierten, fünften, sechsten, siebten, achten",
)
MONTHS = pairs(
    "January, March, April, May, June, August, October, December",
    "Januar, März, April, Mai, Juni, August, Oktober, Dezember",
)
WEEKDAYS = pairs("Monday, Tuesday, Friday, Sunday", "Montag, Dienstag, Freitag, Sonntag")
PEOPLE = pairs("Anna, Peter, my sister, the teacher", "Anna, Peter, meine Schwester, der Lehrer")
VEHICLES = pairs("the train, the bus, the ship", "der Zug, der Bus, das Schiff")
THINGS = pairs("apples, books, tickets, chairs", "Äpfel, Bücher, Karten, Stühle")
DEEDS = pairs("bought, sold, found, lost", "gekauft, verkauft, gefunden, verloren")
PLANS = pairs("come, work, pay, call, travel", "kommen, arbeiten, zahlen, anrufen, reisen")


def number(rng: random.Random) -> Pair:
    (ten, zehner), (unit, einer) = rng.choice(TENS), rng.choice(UNITS)
    return f"{ten} {unit}", f"{einer}und{zehner}"


def clock(rng: random.Random) -> Pair:
    index = rng.randrange(len(HOURS) - 1)
    (hour, stunde), (_, naechste) = HOURS[index], HOURS[index + 1]
    forms = [
        (f"{hour} o'clock", f"{stunde} Uhr"),
        (f"half past {hour}", f"halb {naechste}"),
        (f"quarter past {hour}", f"Viertel nach {stunde}"),
        (f"quarter to {hour}", f"Viertel vor {stunde}"),
    ]
    return rng.choice(forms)


def purchase(rng: random.Random) -> Pair:
    slots = [rng.choice(PEOPLE), rng.choice(DEEDS), number(rng), rng.choice(THINGS)]
    return fill("{0} has {1} {2} {3}", "{0} hat {2} {3} {1}", slots)


def timetable(rng: random.Random) -> Pair:
    verb, stem, particle = rng.choice([("leaves", "fährt", "ab"), ("arrives", "kommt", "an")])
    slots = [rng.choice(WEEKDAYS), rng.choice(VEHICLES), (verb, stem), clock(rng)]
    return fill("on {0} {1} {2} at {3}", "am {0} {2} {1} um {3} " + particle, slots)


def appointment(rng: random.Random) -> Pair:
    slots = [rng.choice(PEOPLE), rng.choice(PLANS), rng.choice(MONTHS), rng.choice(DAYS)]
    return fill("{0} will {1} on {2} the {3}", "{0} wird am {3} {2} {1}", slots)


def fill(english: str, german: str, slots: list[Pair]) -> Pair:
    source = english.format(*(slot[0] for slot in slots))
    target = german.format(*(slot[1] for slot in slots))
    return f"{source[0].upper()}{source[1:]}.", f"{target[0].upper()}{target[1:]}."


def distinct_sentences(count: int, rng: random.Random) -> list[Pair]:
    sentences: dict[str, str] = {}
    while len(sentences) < count:
        english, german = rng.choice([purchase, timetable, appointment])(rng)
        sentences[english] = german
    return rng.sample(list(sentences.items()), count)


def speak(text: str, voice: str, rng: random.Random) -> np.ndarray:
    """Return the sentence as samples at RATE, padded to a whole number of centiseconds."""
    prosody = ["-s", str(rng.randint(175, 210)), "-p", str(rng.randint(35, 65))]
    command = ["espeak-ng", "--stdout", "-z", "-v", voice, *prosody, text]
    wave = subprocess.run(command, capture_output=True, check=True).stdout
    samples, rate = soundfile.read(io.BytesIO(wave), dtype="float32")
    samples = 0.7 * soxr.resample(samples, rate, RATE)
    pause = RATE // 20
    return np.pad(samples, (pause, pause + -len(samples) % (RATE // 100)))


def write_set(folder: Path, name: str, sentences: list[Pair], rng: random.Random) -> None:
    """Write one recording per voice, and a table of where each sentence lies in it."""
    rows = ["id\trecording\tspeaker\tstart\tend\tenglish\tgerman"]
    for index, voice in enumerate(VOICES):
        speaker = f"voice{index + 1}"
        recording = f"{name}_{speaker}"
        path = folder / f"{recording}.opus"
        options = {"format": "OGG", "subtype": "OPUS", "compression_level": OPUS_COMPRESSION}
        with soundfile.SoundFile(path, "w", RATE, 1, **options) as audio:
            end = 0.0
            for count, (english, german) in enumerate(sentences[index :: len(VOICES)]):
                samples = speak(english, voice, rng)
                audio.write(samples)
                start, end = end, end + len(samples) / RATE
                fields = [f"{speaker}_{name}_{count:03}", recording, speaker]
                rows.append("\t".join([*fields, f"{start:.2f}", f"{end:.2f}", english, german]))
    (folder / f"{name}.tsv").write_text("\n".join(rows) + "\n", encoding="utf-8")


def main(folder: Path) -> None:
    rng = random.Random(0)
    sentences = distinct_sentences(sum(SIZES.values()), rng)
    folder.mkdir(parents=True, exist_ok=True)
    for name, size in SIZES.items():
        write_set(folder, name, sentences[:size], rng)
        sentences = sentences[size:]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
