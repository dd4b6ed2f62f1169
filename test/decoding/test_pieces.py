"""Long utterances, cut for training and for decoding."""

import json

import numpy as np
import pytest

import tones
import toy
from espst.audio.recordings import Recording
from espst.kaldi.tables import read_table
from espst.packs.discovery import open_experiment
from espst.packs.features import FeaturePipeline
from espst.packs.manifest import PackManifest
from espst.recipe.cutting import _split_translations
from espst.text.word_alignment import align_words
from running import run, shell

SENTENCES = ["cadb", "bdac", "abdca", "dcab"]


@pytest.fixture
def long_clip(tmp_path):
    """A data.json of one utterance that holds four sentences."""
    samples, _ = tones.talk(SENTENCES, pause=0.3)
    with open_experiment(PackManifest(model=tones.PACK)) as experiment:
        clip = Recording((32768 * samples).astype(np.float32), tones.RATE)
        (features,) = FeaturePipeline.of(experiment)([clip])
    entry = {"output": [{"tokenid": ""}]}
    toy.set_features(entry, tmp_path / "long.npy", features)
    (tmp_path / "long.json").write_text(json.dumps({"utts": {"long": entry}}))
    return tmp_path / "long.json"


def test_a_long_utterance_is_decoded_sentence_by_sentence(espst, long_clip, tmp_path):
    files = ["--model", tones.PACK, "--trans-json", long_clip, "--result-label", tmp_path / "r"]
    espst(
        "st_trans.py",
        *files,
        "--piece-seconds",
        1.8,
        "--beam-size",
        3,
        "--maxlenratio",
        3,
        "--transcripts",
    )
    result = toy.read_json(tmp_path / "r")["utts"]["long"]
    assert result["rec_transcript"] == " ".join("".join(SENTENCES))
    text = result["output"][0]["rec_text"].replace("\u2581", " ").removesuffix("<eos>")
    assert text.strip() == " ".join(map(tones.translation, SENTENCES))


def test_words_are_aligned_across_the_diagonal():
    known = [([f"{own}x"], [f"{own}y"]) for own in "abcdef"] * 5
    pair = [f"{own}x" for own in "abcdef"], [f"{own}y" for own in "bacdfe"]
    assert align_words([pair, *known])[0].argmax(axis=1).tolist() == [1, 0, 2, 3, 5, 4]


def test_a_translation_is_cut_where_its_words_belong():
    words = {"wasi": "la gran casa", "allqu": "perro", "unu": "agua", "rumi": "piedra"}
    known = [([word], meaning.split()) for word, meaning in words.items()] * 20
    transcripts = {"long": ["unu wasi", "allqu rumi"], "brief": ["wasi", "unu"], "bare": ["a", "b"]}
    translations = {"long": "agua la gran casa perro piedra", "brief": "casa"}
    assert _split_translations(transcripts, translations, known) == {
        "long": ["agua la gran casa", "perro piedra"],
        "bare": ["", ""],
    }


@pytest.mark.full
def test_a_recipe_cuts_its_long_clips_and_labels_its_other_speech(served, tmp_path):
    rows, sentences = ["audio,translation,transcript,split"], tones.sentences(130)
    for index in range(40):
        own = sentences[index : index + 1] if index < 34 else sentences[index * 12 - 374 :][:12]
        tones.write(tmp_path / f"{index}.wav", tones.talk(own, pause=0.4)[0])
        texts = " ".join(map(tones.translation, own)), " ".join("".join(own))
        split = {0: "valid", 38: "valid", 39: "test"}.get(index, "train")
        rows.append(",".join([f"{index}.wav", *texts, split]))
    for letters in sentences[-8:]:
        tones.write(tmp_path / f"more/{letters}.wav", tones.say(letters))
    (tmp_path / "table.csv").write_text("\n".join(rows), "utf-8")
    said = shell("espst new r --corpus table.csv --untranscribed more", tmp_path, served)
    assert "long clips" in said
    assert "no text     8 utterances" in said
    for name, epochs in {"first": 15, "asr": 1, "mt": 1, "train": 1}.items():
        lines = (config := tmp_path / f"r/conf/{name}.yaml").read_text().splitlines()
        kept = [line for line in lines if not line.startswith(("epochs", "batch-frames"))]
        config.write_text(
            "\n".join([*kept, f"epochs: {epochs}", "batch-frames-in: 1000" * (name != "mt")])
        )
    run(tmp_path / "r", "--speeds", "", "--nj", 1, environment=served)
    cut = tmp_path / "r/data/train.cut"
    pieces = {name: read_table(cut / name) for name in ("text.lc.rm.src", "text.tc.tgt")}
    parts = sorted(key for key in pieces["text.tc.tgt"] if key.startswith("34-"))
    assert len(parts) > 2
    whole = [" ".join(table[key] for key in parts) for table in pieces.values()]
    assert whole[::-1] == rows[35].split(",")[1:3]
    (labels,) = (tmp_path / "r/exp").glob("*/labels/train.json")
    assert sum(key.startswith("untranscribed") for key in toy.read_json(labels)["utts"]) == 6
    (learnt,) = (tmp_path / "r/exp").glob("*pytorch*/asr/model.json")
    assert toy.read_json(learnt)[2]["train_json"].endswith("labels/train.json")
    assert "is already finished" in run(
        tmp_path / "r", "--speeds", "", "--nj", 1, environment=served
    )
