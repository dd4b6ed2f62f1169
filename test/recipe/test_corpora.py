"""Each real corpus's recipe, on a sample or on a miniature in its layout."""

import html
import itertools
import re
import subprocess
import sys

import kaldialign
import numpy as np
import pytest
import sacrebleu
import soundfile

import tones
from espst.kaldi.tables import read_table
from running import copy_recipe, run, scored, shell
from toy import CHECKOUT, read_json

TINY = (
    "adim: 16\nelayers: 1\neunits: 16\ndlayers: 1\ndunits: 16\nepochs: 1\nnum-save-attention: 0\n"
)
# Counting the GPUs and starting workers would take as long as the training.
pytestmark = pytest.mark.usefixtures("forked")

QUICK = ["--nj", 1, "--ngpu", 0, "--dec-ngpu", 0]
COUNTS = {"utterances", "scored", "empty", "seen_in_training"}


def tiny_recipe(name, folder):
    """Of a repeated key the last counts, so the recipe's own config is still read whole."""
    recipe = copy_recipe(name, folder)
    with (recipe / "conf/train.yaml").open("a") as config:
        config.write(TINY)
    return recipe


def write(path, content, rate=16000):
    """Write lines of text, or so many seconds of noise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list):
        path.write_text("".join(f"{line}\n" for line in content), encoding="utf-8")
    else:
        soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, content * rate), rate)


def rescored(metric, entries):
    """Score a result without espst. chrF passes over spaces, and so over tokenisation."""
    best = [entry["output"][0] for entry in entries]
    spaces = str.maketrans("\u2581", " ")
    found = [html.unescape(o["rec_text"].replace("<eos>", "").translate(spaces)) for o in best]
    expected = [html.unescape(output["text"]) for output in best]
    if metric == "chrf":
        return sacrebleu.CHRF(lowercase=True).corpus_score(found, [expected]).score
    pairs = zip(expected, (" ".join(text.split()) for text in found), strict=True)
    errors = sum(kaldialign.edit_distance(*pair, sclite_mode=True)["total"] for pair in pairs)
    return 100 * errors / sum(map(len, expected))


@pytest.mark.full
def test_mboshi_s_three_recipes_and_the_cascade(tmp_path, shared):
    options = ["--corpus", shared / "mboshi-sample", "--n-valid", 10, *QUICK]
    st = copy_recipe("mboshi_french/st1", tmp_path)
    asr, mt = (tiny_recipe(f"mboshi_french/{task}1", tmp_path) for task in ("asr", "mt"))
    with (asr / "conf/train.yaml").open("a") as config:
        config.write("intermediate-ctc-layer: 1\n")
    # A longer text can have tied alignments, which kaldialign and sclite count differently.
    with (asr / "conf/decode.yaml").open("a") as config:
        config.write("maxlenratio: -2\n")
    for name in ("asr", "mt"):
        with (st / f"conf/{name}.yaml").open("a") as config:
            config.write("epochs: 1\nnum-save-attention: 0\n")
    printed = run(st, *options, "--n-models", 2, "--held-out", "random")
    assert printed.count("took encoder_upper=encoder from") == 2
    assert "95% interval" in printed
    for recipe in (asr, mt):
        run(recipe, *options)
    recordings = (shared / "mboshi-sample/full_corpus_newsplit/dev").glob("*.wav")
    ids = {path.stem for path in recordings}
    for recipe, name, metric in [(st, "dev", "chrf"), (asr, "dev", "cer"), (mt, "dev", "chrf")]:
        entry, utts = scored(recipe, name)
        assert set(utts) == ids
        assert entry[metric] == pytest.approx(rescored(metric, utts.values()), abs=0.01)
    assert set(scored(mt, "dev_pipeline")[1]) == ids
    assert len(read_table(st / "data/train_nodev_sp/feats.scp")) == 150


@pytest.mark.full
def test_quechua_ends_in_a_submission_with_a_line_for_each_segment(tmp_path):
    sentences, corpus = iter(tones.sentences(20)), tmp_path / "corpus"
    for name, count in {"train": 12, "valid": 2, "test": 3}.items():
        folder, own = corpus / "que_spa_constrained" / name, [*itertools.islice(sentences, count)]
        sounds = {tones.write(folder / f"wav/{x}.wav", tones.say(x)).name: len(x) / 4 for x in own}
        rows = [
            f"- {{duration: {n}, offset: 0.0, speaker_id: A, wav: {k}}}" for k, n in sounds.items()
        ]
        write(folder / f"txt/{name}.yaml", rows)
        write(folder / f"txt/{name}.spa", list(map(tones.translation, own)))
        if name != "test":
            write(folder / f"txt/{name}.que", own)
    for suffix, text in {"qu": "Abcab dd.", "es": "Rouge, doré."}.items():
        write(corpus / f"additional_mt_text/magazine/kallpa.{suffix}", [text])
    recipe = copy_recipe("quechua_spanish/st1", tmp_path)
    for name in ("first", "asr", "mt", "train"):
        with (recipe / f"conf/{name}.yaml").open("a") as config:
            config.write("epochs: 1\nadim: 16\nnum-save-attention: 0\n")
    assert (
        "BLEU" in run(recipe, "--corpus", corpus, "--speeds", "", *QUICK).partition("\ntest: ")[2]
    )
    (submission,) = recipe.glob("exp/*/submission.que-spa.txt")
    assert len(submission.read_text("utf-8").splitlines()) == 3


def an4(corpus, count):
    for name, folder, marks in [
        ("train", "an4_clstk", "<s> {} </s>"),
        ("test", "an4test_clstk", "{}"),
    ]:
        paths = [f"{folder}/f{name}/an{index}-f{name}-b" for index in range(count)]
        for path in paths:
            write(corpus / f"wav/{path}.wav", 1)
        write(corpus / f"etc/an4_{name}.fileids", paths)
        lines = [f"{marks.format('YES GO')} ({path.rpartition('/')[2]})" for path in paths]
        write(corpus / f"etc/an4_{name}.transcription", lines)
    return corpus


@pytest.mark.full
def test_an4_in_noise(tmp_path):
    recipe = one_epoch(tiny_recipe("an4/robust1", tmp_path))
    run(recipe, "--corpus", an4(tmp_path / "an4", 11), "--n-valid", 1, "--speeds", "", *QUICK)
    measures = {
        name: sorted(entry.keys() - COUNTS)
        for name, entry in read_json(recipe / "exp/summary.json").items()
    }
    assert measures == {
        **{name: ["result", "si_sdr", "stoi"] for name in ("noisy", "enhanced", "enhanced_gan")},
        **{
            name: ["cer", "result", "wer"]
            for name in ("clean_trained", "multi_condition", "cascade", "joint", "joint_gan")
        },
    }
    assert (recipe / "exp/model.espst").is_file()
    run(
        recipe,
        "--corpus",
        tmp_path / "an4",
        "--n-valid",
        1,
        "--speeds",
        "",
        *QUICK,
        "--test-sets",
        "test_noisy valid_noisy",
    )
    assert {"joint_test_noisy", "cascade_valid_noisy"} <= read_json(
        recipe / "exp/summary.json"
    ).keys()


def one_epoch(recipe):
    for config in recipe.glob("conf/*.yaml"):
        config.write_text(re.sub(r"(epochs?): \d+", r"\1: 1", config.read_text()))
    return recipe


@pytest.mark.full
def test_an4_with_a_tenth_of_the_transcripts(tmp_path):
    recipe = one_epoch(copy_recipe("an4/semi1", tmp_path))
    with (recipe / "conf/label.yaml").open("a") as config:
        config.write("minlenratio: 0.05\n")  # or an untrained model would say nothing
    run(recipe, "--corpus", an4(tmp_path / "an4", 11), "--n-valid", 1, "--speeds", "", *QUICK)
    parts = "train_nodev/text.tc.en", "unpaired/wav.scp", "unpaired.txt"
    ids = [read_table(recipe / "data" / part).keys() for part in parts]
    assert [*map(len, ids), len(set().union(*ids))] == [1, 6, 3, 10]
    for name in ("supervised", "adversarial", "eodm", "pseudo_label"):
        assert len(scored(recipe, name)[1]) == 11
        assert (recipe / "exp" / name / "model.espst").is_file()


@pytest.mark.full
def test_the_cipher_pools_its_seeds(tmp_path):
    recipe = one_epoch(copy_recipe("cipher/semi1", tmp_path))
    script = recipe / "local/make_corpus.py"
    script.write_text(re.sub(r'": 10_?0+', '": 30', script.read_text()))
    run(recipe, "--n-seeds", 2, "--methods", "eodm", "--test-sets", "test valid", *QUICK)
    summary = read_json(recipe / "exp/summary.json")
    for name in ("supervised_test", "eodm_test", "eodm_valid"):
        rates = [summary[f"{name}_seed{number}"]["cer"] for number in (1, 2)]
        assert summary[name]["cer"] == pytest.approx(np.mean(rates), abs=0.011)


@pytest.mark.full
def test_an4(tmp_path):
    corpus = an4(tmp_path / "an4", 4)
    recipe = tiny_recipe("an4/asr1", tmp_path)
    printed = run(recipe, "--corpus", corpus, "--n-valid", 1, *QUICK)
    assert "stage 3: language model" in printed
    entry, utts = scored(recipe, "test")
    assert sorted(entry.keys() - COUNTS) == ["cer", "result", "wer"]
    assert utts["ftest-an0-ftest-b"]["output"][0]["text"] == "YES GO"


@pytest.mark.full
def test_must_c(tmp_path):
    spans = [(0.5, 1.25), (2.0, 0.1), (0.5, 1.25), (3.0, 0.9)]
    for name in ("train", "dev", "tst-COMMON", "tst-HE"):
        folder = tmp_path / "must c/en-de/data" / name
        write(folder / "wav/ted_17.wav", 4)
        entry = (
            "- {{duration: {1}, offset: {0}, rW: 2, uW: 0, speaker_id: spk.17, wav: ted_17.wav}}"
        )
        write(folder / f"txt/{name}.yaml", [entry.format(*span) for span in spans])
        write(folder / f"txt/{name}.en", ["It's on.", "(Applause)", "Again", "No,\rthanks."])
        write(folder / f"txt/{name}.de", ["Es läuft.", "(Beifall)", "Wieder", "Nein,\rdanke."])
    recipe = tiny_recipe("must_c/st1", tmp_path)
    run(recipe, "--corpus", tmp_path / "must c", *QUICK)
    assert read_table(recipe / "data/dev/text.lc.rm.en") == {
        "ted_00017_0000500_0001750": "it &apos;s on",
        "ted_00017_0001949_0002150": "applause",
        "ted_00017_0003000_0003900": "no thanks",
    }
    assert [len(scored(recipe, name)[1]) for name in ("tst-COMMON", "tst-HE")] == [3, 3]


@pytest.mark.full
def test_covost2(tmp_path):
    corpus = tmp_path / "covost"
    splits = ["train", "train_covost", "dev", "dev_covost", "test_covost", "test", "test"]
    clips = [f"common_voice_fr_{index}.mp3" for index in range(len(splits))]
    for clip in clips:
        write(corpus / "fr/clips" / clip, 1, rate=48000)
    rows = [f'{clip}\t"Yes," I said.\t{split}' for clip, split in zip(clips, splits, strict=True)]
    write(corpus / "covost_v2.fr_en.tsv", ["path\ttranslation\tsplit", *rows])
    rows = [f"{'c0ffee' * 20}\t{clip}\tOui, dis-je.\t2" for clip in clips[:-1]]
    write(corpus / "fr/validated.tsv", ["client_id\tpath\tsentence\tup_votes", *rows])
    recipe = tiny_recipe("covost2/st1", tmp_path)
    assert "lacks 1 clips of test" in run(recipe, "--corpus", corpus, *QUICK)
    assert len(read_table(recipe / "data/train/wav.scp")) == 2
    assert len(read_table(recipe / "data/dev/wav.scp")) == 1
    (entry,) = scored(recipe, "test")[1].values()
    assert entry["output"][0]["text"] == "&quot; Yes , &quot; I said ."


def tiny_synthesisers(name, folder):
    recipe = copy_recipe(name, folder)
    for kind in ("transformer", "fastspeech", "deepvoice3", "vocoder"):
        with (recipe / f"conf/{kind}.yaml").open("a") as config:
            config.write(TINY.replace("attention", "samples"))
    (recipe / "conf/decode.yaml").write_text("griffin-lim-iters: 1\n")
    return recipe


@pytest.mark.full
def test_lj_speech(tmp_path):
    corpus, ids = tmp_path / "LJSpeech-1.1", [f"LJ001-{number:04}" for number in range(1, 5)]
    for key in ids:
        write(corpus / f"wavs/{key}.wav", 1, 22_050)
    write(corpus / "metadata.csv", [f'{key}|"In 2, Müller|"In two, Müller' for key in ids])
    recipe = tiny_synthesisers("ljspeech/tts1", tmp_path)
    run(recipe, "--corpus", corpus, "--n-held-out", 1, "--judge", tones.PACK, *QUICK)
    assert read_table(recipe / "data/test/text.lc.en") == {ids[3]: '"in two, müller'}
    rated = {name: "rtf" in own for name, own in read_json(recipe / "exp/summary.json").items()}
    names = "resynthesis", "transformer", "fastspeech", "deepvoice3"
    assert rated == {"recordings": False} | dict.fromkeys(names, True)
    shell("espst speak --model exp/model.espst Two", recipe)
    assert soundfile.info(recipe / "speech.wav").samplerate == 22_050


def test_strings_of_spoken_digits_keep_their_sets_apart(tmp_path):
    for digit, speaker, take in itertools.product(range(5), ("ann", "bo"), range(20)):
        write(tmp_path / f"recordings/{digit}_{speaker}_{take}.wav", 1, 8000)
    script = CHECKOUT / "egs/fsdd/tts1/local/join_digits.py"
    subprocess.run([sys.executable, script, tmp_path, tmp_path / "data", "20"], check=True)
    train, test = (
        read_table(tmp_path / f"data/{s}/text.lc.en").values() for s in ("train", "test")
    )
    assert [len(text.split()) for text in test] == [5] * 10
    assert any(len(text.split()) >= 5 for text in train)
    assert not any(unseen in text for unseen in test for text in train)
