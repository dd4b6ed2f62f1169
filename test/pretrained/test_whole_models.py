"""Whisper, CTC models and text translators, tiny and random: ready, and on the trainer."""

import shutil

import numpy as np
import pytest
import torch

import tiny_models
import tones
import toy
from espst import InputError, load
from espst.data.batch import Batch, Padded
from espst.models.loading import load_model
from espst.pretrained import whisper_encoder
from espst.pretrained.vocabulary import RowPlan, read_vocabulary
from espst.search.beam import beam_search
from espst.search.options import LengthRatios, SearchOptions
from espst.search.repetition import LoopBreaker
from espst.text.dictionary import join_tokens
from espst.text.tokenisers import piece_tokeniser
from running import shell
from waveform_set import WaveformSet

transformers = pytest.importorskip("transformers")

ADAM = ["--opt", "adamw", "--lr", 0.01, "--schedulers", "lr=trapezoid", "--report-bleu", "false"]
LANGUAGES = ["--pretrained-src-lang", "mdw", "--pretrained-tgt-lang", "fr"]


@pytest.fixture
def data(espst, tmp_path):
    return WaveformSet(espst, tmp_path / "data").flags


def assert_resumes_and_batches(train, decode, task, flags, plots=False):
    whole = train(*flags, task=task, plots=plots)
    resumed = train(*flags, "--resume", whole.folder / "snapshot.ep.1", task=task, out="resumed")
    assert toy.same_weights(whole.weights("snapshot.ep.2"), resumed.weights("snapshot.ep.2"))
    search = [task, whole.folder / "snapshot.ep.2", "--beam-size", 3, "--maxlenratio", -5]
    path = flags[flags.index("--train-json") + 1]
    batched, alone = (decode(*search, "--batchsize", n, data=path) for n in (4, 1))
    for key, output in alone.items():
        assert batched[key] == output | {"score": pytest.approx(output["score"], abs=1e-3)}
    return whole


def test_whisper_s_pieces_spell_any_text(tmp_path):
    tiny_models.whisper(tmp_path)
    vocabulary, text = read_vocabulary(str(tmp_path)), "a ε\u00a0\u4e2d <|en|> <0x41>"
    tokens = piece_tokeniser(vocabulary.target_tokeniser, "")(text)
    assert {*tokens} <= vocabulary.text.keys()
    assert join_tokens(tokens) == text


@torch.no_grad()
def test_whisper_gives_transformers_own_logits(tmp_path, monkeypatch):
    monkeypatch.setattr(whisper_encoder, "GROUP", 1)
    theirs, ids = tiny_models.whisper(tmp_path)
    engine = load(tmp_path, src_lang="fra").engine
    model, dictionary = engine._model, engine._trained.config.dictionary
    samples = tones.say("ab")[:14_400].astype(np.float32)
    encoded = model.parts.encoder(*Padded.of([samples.reshape(-1, 160)], np.float32))
    mel = transformers.WhisperFeatureExtractor()(samples, sampling_rate=16_000, return_tensors="pt")
    for task, decoder in (
        ("translate", model.parts.decoder),
        ("transcribe", model.parts.asr_decoder),
    ):
        prompt = [f"<|{own}|>" for own in ("startoftranscript", "fr", task, "notimestamps")]
        inputs = torch.tensor([[ids[own] for own in (*prompt, "b", "c")]])
        expected = theirs(mel.input_features, decoder_input_ids=inputs).logits[
            0, 3:, [ids["d"], ids["<|endoftext|>"]]
        ]
        tokens = torch.tensor([dictionary.encode(["<eos>", "b", "c"])])
        found = decoder(tokens, encoded)[0][:, dictionary.encode(["d", "<eos>"])]
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def test_merged_padding_counts_as_often_as_it_has_frames(tmp_path, monkeypatch):
    tiny_models.whisper(tmp_path)
    model = load(tmp_path, src_lang="fr").engine._model
    model.parts.encoder.model.encoder.embed_positions.weight.zero_()  # which tell them apart
    sounds = [tones.say(own)[:9600].astype(np.float32).reshape(-1, 160) for own in ("ab", "dc")]
    batch, tokens = Padded.of([sounds[0], np.tile(sounds[1], (9, 1))], "f"), torch.full((2, 3), 5)
    merged = model.parts.encoder(*batch)
    monkeypatch.setattr(whisper_encoder, "GROUP", 1)
    whole = model.parts.encoder(*batch)
    assert merged.lengths.tolist() == [364, 556]
    forms = whole, merged, merged._replace(weights=None)
    exact, *others = (model.parts.decoder(tokens, own) for own in forms)
    weighted, unweighted = ((own - exact).norm() for own in others)
    assert weighted < unweighted / 3


@pytest.mark.parametrize(
    "generation", [None, "{}", '{"language": "french"}', '{"alignment_heads": [[9, 9]]}', "damaged"]
)
def test_whisper_takes_any_generation_config_or_none(tmp_path, generation):
    _, ids = tiny_models.whisper(tmp_path)
    (tmp_path / "generation_config.json").unlink()
    if generation:
        (tmp_path / "generation_config.json").write_text(generation)
    model = load(tmp_path, vad="energy")
    assert model.engine._model.whisper.settings["language"] == (
        ids["<|fr|>"] if "french" in str(generation) else None
    )
    assert model.transcribe(tones.say("ab")).duration == 0.9


def test_whisper_decides_the_language_once_for_a_recording(tmp_path, monkeypatch):
    tiny_models.whisper(tmp_path)
    model, asked = load(tmp_path, vad="energy"), []
    whisper = model.engine._model.whisper
    detect = whisper.detect_languages
    monkeypatch.setattr(
        whisper, "detect_languages", lambda x: (asked.append(len(x.lengths)), detect(x))[1]
    )
    assert len(model.transcribe(tones.talk(["ab", "cd", "ba"], pause=3)[0]).segments) == 3
    assert asked == [1]


def test_a_new_letter_starts_from_a_row_that_the_model_has(tmp_path):
    tiny_models.translator("t5", tmp_path)
    vocabulary = read_vocabulary(str(tmp_path))
    plan = RowPlan(100, vocabulary, unknown=2)
    assert [plan.row(letter) for letter in "\u03c9\u03ce\u00e1\u03c9"] == [100, 101, 102, 100]
    assert plan.added == [[2], [2], [vocabulary.text["a"]]]


def test_turbo_refuses_to_translate(tmp_path):
    tiny_models.whisper(tmp_path, encoder_layers=32, decoder_layers=4)
    with pytest.raises(InputError, match=r"turbo .* cannot translate"):
        load(tmp_path).translate(tones.say("ab"))


@pytest.mark.parametrize(("phrase", "times"), [([3], 16), ([3, 4, 5, 6, 7, 8, 9], 3)])
def test_a_loop_is_broken(phrase, times):
    class Stuck:
        step = 0

        def score(self, tokens):
            scores = torch.full((*tokens.shape, 11), -9.0)
            scores[..., phrase[self.step % len(phrase)]], scores[..., 10] = -0.1, -5.0
            return scores

        def select(self, _):
            self.step += 1

    options = SearchOptions(lengths=LengthRatios(maxlenratio=-99))
    ((best,),) = beam_search(LoopBreaker(Stuck()), torch.tensor([1]), 10, options)
    assert best.tokens == [*phrase * times, 10]


@pytest.mark.parametrize("languages", [(), ("fra", "mdw")])
@torch.no_grad()
def test_a_ready_ctc_model_gives_transformers_own_text_and_aligns(tmp_path, languages):
    theirs, samples = tiny_models.ctc(tmp_path, languages), tones.say("abcd").astype(np.float32)
    model = load(tmp_path, src_lang="mdw", vad="energy")
    inputs = transformers.Wav2Vec2FeatureExtractor()(
        samples, sampling_rate=16_000, return_tensors="pt"
    )
    expected = theirs(**inputs).logits[0][:, [1, 4, 5, 6, 7]].log_softmax(dim=1)
    own = model.engine._model
    found = own.ctc(own.parts.encoder(*Padded.of([samples.reshape(-1, 160)], np.float32)).states)
    assert model.engine._trained.config.dictionary.tokens[2:-1] == ["<space>", *"abc"]
    torch.testing.assert_close(found[0][:, [0, 2, 3, 4, 5]], expected, atol=1e-3, rtol=1e-3)
    assert [line.text for line in model.align(samples, ["A b"]).lines] == ["A b"]
    if languages:
        with pytest.raises(InputError, match="needs one of its languages as --src-lang"):
            load(tmp_path)


@pytest.mark.parametrize("name", tiny_models.TRANSLATORS)
@torch.no_grad()
def test_a_translator_gives_transformers_own_logits(name, data, train, tmp_path):
    theirs, tokens = tiny_models.translator(name, folder := tmp_path / "model")
    flags = [*data("mt", folder, True), "--pretrained-model", folder, "--epochs", 1]
    languages = ["--pretrained-src-lang", "en", "--pretrained-tgt-lang", "fra"]
    with torch.enable_grad():
        run = train(*flags, *languages, "--pretrained-tuning", "none", *ADAM, task="mt")
    model, config, _ = load_model(run.folder / "snapshot.ep.1", "mt")
    english, french = tiny_models.CODES.get(name, [None] * 2)
    pieces = ["\u2581", "b", "\u2581", "c"]
    source, prompt = (
        ([english, *pieces, "</s>"], ["</s>", french])
        if english
        else ([*pieces, "</s>"], ["<pad>"])
    )
    source, target = (
        torch.tensor([[*map(tokens.index, own)]]) for own in (source, [*prompt, "B", "C"])
    )
    expected = theirs(source, decoder_input_ids=target).logits[0, -3:, [tokens.index("A"), 1]]
    text = Padded.of([config.source.encode(["b", "<space>", "c"]), [2] * 9], np.int64)
    encoded = model.encode(Batch(["", ""], text, text, text))
    ours = torch.tensor([config.dictionary.encode(["<eos>", "B", "C"])] * 2)
    found = model.parts.decoder(ours, encoded)
    torch.testing.assert_close(
        found[0][:, config.dictionary.encode(["A", "<eos>"])], expected, atol=1e-3, rtol=1e-3
    )
    scorer = model.parts.decoder.scorer(encoded)
    steps = torch.cat([scorer.score(column) for column in ours.split(1, dim=1)], dim=1)
    torch.testing.assert_close(steps, found.log_softmax(dim=2), atol=1e-3, rtol=1e-3)
    assert {"D", "é"} < {*config.dictionary.tokens}


@pytest.mark.parametrize(("name", "tuning"), [("t5", "lora"), ("nllb", "all")])
def test_a_translator_trains_resumes_and_decodes(name, tuning, data, train, decode, tmp_path):
    tiny_models.translator(name, folder := tmp_path / "model")
    flags = [*data("mt", folder, True), "--pretrained-model", folder, "--pretrained-tuning", tuning]
    run = assert_resumes_and_batches(
        train, decode, "mt", [*flags, *LANGUAGES, *ADAM], name == "nllb"
    )
    names = run.weights("snapshot.ep.2").keys()
    assert all("lora_" in own or "added" in own for own in names) == (tuning == "lora")
    assert any(run.folder.glob("att_ws/*")) == (name == "nllb")


def test_a_recogniser_joined_to_a_translator_is_packed_whole(data, train, decode, espst, tmp_path):
    tiny_models.translator("t5", folder := tmp_path / "model")
    tiny_models.ctc(encoder := tmp_path / "encoder")
    flags = [
        *data("st", folder, True),
        "--pretrained-model",
        folder,
        "--pretrained-encoder",
        encoder,
    ]
    flags += ["--mtlalpha", 1, "--tuned-layers", 1, *ADAM]
    run = assert_resumes_and_batches(train, decode, "st", flags)
    names = " ".join(run.weights("snapshot.ep.2"))
    assert (
        "block.1." in names,
        "layers.1." in names,
        "block.0." in names,
        "layers.0." in names,
    ) == (True, True, False, False)
    espst("pack", run.folder, "--output", pack := tmp_path / "own.espst", "--vad", "energy")
    before = load(run.folder, vad="energy").translate(tones.say("ab"))
    (folder / "config.json").write_text("{}")
    with pytest.raises(InputError, match="has changed or gone"):
        load(run.folder)
    shutil.rmtree(encoder)
    assert load(pack).translate(tones.say("ab")) == before


@pytest.mark.parametrize(("task", "tuning"), [("asr", "all"), ("st", "lora")])
def test_whisper_trains_on_a_language_that_it_lacks(
    task, tuning, data, train, decode, espst, tmp_path
):
    tiny_models.whisper(folder := tmp_path / "model")
    flags = [
        *data(task, folder),
        "--pretrained-model",
        folder,
        "--pretrained-tuning",
        tuning,
        "--opt",
        "muon",
    ]
    run = assert_resumes_and_batches(
        train, decode, task, [*flags, "--pretrained-src-lang", "mdw", "--dropout-rate", 0.1]
    )
    first, second = (
        run.weights(f"snapshot.ep.{n}")["whisper.model.decoder.embed.tokens.added"] for n in (1, 2)
    )
    assert first.shape == (1, 16)
    assert not torch.equal(first, second)
    espst("pack", run.folder, "--output", pack := tmp_path / "own.espst", "--vad", "energy")
    shutil.rmtree(folder)
    assert load(pack).transcribe(tones.say("ab")).duration == 0.9


def test_mms_s_adapters_train_at_their_own_rate_after_a_frozen_start(data, train, decode, tmp_path):
    theirs = tiny_models.ctc(folder := tmp_path / "model", ["mdw"]).wav2vec2.state_dict()
    flags = [*data("asr"), "--pretrained-model", folder, "--pretrained-src-lang", "mdw", *ADAM]
    flags += ["--pretrained-tuning", "adapters", "--pretrained-frozen-share", 0.5]
    run = assert_resumes_and_batches(train, decode, "asr", flags)
    for epoch, is_same in ((1, True), (2, False)):
        own = {
            k.removeprefix("pretrained.model."): v
            for k, v in run.weights(f"snapshot.ep.{epoch}").items()
            if "ctc" not in k
        }
        assert toy.same_weights(own, {k: v for k, v in theirs.items() if "adapter" in k}) == is_same
    new, tuned = torch.load(run.folder / "snapshot.ep.1")["optimizer"]["param_groups"]
    assert (new["lr"], tuned["lr"]) == pytest.approx((0.01, 0.001))


@pytest.mark.full
def test_two_processes_give_the_weights_of_one(data, train, corpus, tmp_path):
    tiny_models.whisper(folder := tmp_path / "model")
    flags = [
        *data("asr", folder),
        "--pretrained-model",
        folder,
        "--pretrained-tuning",
        "lora",
        "--opt",
        "sgd",
        "--lr",
        0.1,
        "--criterion",
        "none",
    ]
    alone = train(*flags, "--batch-size", 4, task="asr")
    command = " ".join(corpus.train_command(tmp_path / "two", *flags, task="asr"))
    shell(f"torchrun --standalone --nproc-per-node 2 -m espst {command}", tmp_path)
    assert (
        toy.distance(
            alone.weights("snapshot.ep.2"), toy.Run(tmp_path / "two").weights("snapshot.ep.2")
        )
        < 1e-4
    )


def test_refusals(data, refused, corpus, tmp_path):
    tiny_models.translator("nllb", text := tmp_path / "nllb")
    tiny_models.ctc(speech := tmp_path / "ctc")

    def message(task, model, *flags):
        return refused(
            *corpus.train_command(tmp_path / "out", "--pretrained-model", model, *flags, task=task)
        )

    assert "is for MT or ST" in message("asr", text)
    assert "espst make_dict --bpemode bpe --pretrained" in message("mt", text)
    assert "give pretrained-tgt-lang" in message("mt", text, *data("mt", text, True))
    assert "reads samples" in message("asr", speech)
    assert "only MMS has adapters" in message(
        "asr", speech, *data("asr"), "--pretrained-tuning", "adapters"
    )
    assert "translates text, not speech" in refused(
        "transcribe", "--model", text, tmp_path / "data/ca.wav"
    )
