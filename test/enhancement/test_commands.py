"""Training and using enhancers, on the language of tones."""

import shutil

import numpy as np
import pytest
import soundfile
import torch

import tones
import toy
from espst import load
from espst.enhancement.noise import synthetic_noises
from espst.enhancement.scores import si_sdr
from espst.kaldi.datadir import DataDir
from espst.models.loading import load_model
from running import assert_two_processes_resume_exactly, examples, versions
from side_tasks import enh_command, make_sound_sets, succeed

GAN = ["--gan-weight", 0.5, "--gan-units", 8]


@pytest.fixture(scope="module")
def sets(corpus, tmp_path_factory):
    return make_sound_sets(corpus, tmp_path_factory.mktemp("sets"))


@pytest.fixture
def train(espst, sets, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(toy.DRAW, lambda *_: None)

    def run(task, *flags, out="out", data="clean"):
        printed = espst(*enh_command(sets, corpus, task, tmp_path / out, *flags, data=data))
        return toy.Run(tmp_path / out, printed)

    return run


@pytest.fixture(scope="module")
def enhancer(sets, corpus):
    succeed(*enh_command(sets, corpus, "enh", sets / "enh", "--epochs", 12, "--patience", 0))
    return sets / "enh/model.loss.best"


def test_early_stopping_waits_while_si_sdr_rises(train, monkeypatch):
    def evaluate(_, trainer):
        return {"main/loss": 1.0, "main/si_sdr": [1, 2, 3, 2, 9][trainer.updater.epoch - 1]}

    monkeypatch.setattr("espst.training.extensions.evaluator.Evaluator.evaluate", evaluate)
    stopping = ["--early-stop-criterion", "validation/main/si_sdr", "--patience", 1]
    assert train("enh", *stopping, "--epochs", 5).column("epoch") == [1, 2, 3, 4]


def test_an_enhancer_learns_and_cleans_a_data_directory(espst, sets, enhancer, tmp_path):
    assert toy.Run(enhancer.parent).column("validation/main/si_sdr")[-1] > 13
    assert len(list(enhancer.parent.glob("spectra/utt0?.ep.12.png"))) == 3
    espst("enhance", "--model", enhancer, *sets.glob("noisy/wav/*"), "--output", tmp_path / "wav")
    data = DataDir.read(sets / "noisy")
    sources = {key: f"{tmp_path}/wav/{key}.wav" for key in data.utterances}
    DataDir(tmp_path, {"wav.scp": sources, "utt2spk": data.table("utt2spk")}).write(
        tmp_path / "enhanced"
    )
    for twin in (sets / "noisy", tmp_path / "enhanced"):
        espst("score_enhancement", sets / "clean", twin, "--summary", tmp_path / "summary.json")
    summary = toy.read_json(tmp_path / "summary.json")
    assert 3 < summary["noisy"]["si_sdr"] < 7
    assert summary["enhanced"]["si_sdr"] > summary["noisy"]["si_sdr"] + 8
    assert 0 < summary["enhanced"]["stoi"] <= 1


def test_a_long_recording_at_another_rate(espst, refused, enhancer, tmp_path):
    clean = {rate: np.tile(tones.say("abcd" * 4, rate), 5) for rate in (16_000, 44_100)}
    noisy = tones.write(tmp_path / "in.wav", clean[44_100] + tones.hiss(22, 0.1, 44_100), 44_100)
    espst("enhance", "--model", enhancer, noisy, "-o", tmp_path / "out.flac")
    samples, rate = soundfile.read(tmp_path / "out.flac")
    assert si_sdr(samples, clean[rate]) > 12
    assert "is an input" in refused("enhance", "--model", enhancer, noisy, "-o", tmp_path)
    files = [tmp_path / "gone.wav", noisy]
    assert "1 of 2" in refused("enhance", "--model", enhancer, *files, "-o", tmp_path / "all")
    assert [path.name for path in tmp_path.glob("all/*")] == ["in.wav"]


def test_sets_of_noise_share_no_samples(espst, tmp_path):
    ramp = np.linspace(0.1, 1, 16_000)
    tones.write(tmp_path / "own/ramp.wav", ramp, subtype="FLOAT")
    espst("make_noise", tmp_path / "divided", "--recordings", tmp_path / "own")
    for name, part in zip(
        ("train", "valid", "test"), np.split(ramp, [12_800, 14_400]), strict=True
    ):
        samples, _ = soundfile.read(tmp_path / "divided" / name / "00000.wav")
        np.testing.assert_allclose(samples, part / part.max(), atol=1e-4)


def test_each_set_s_babble_has_its_own_utterances(monkeypatch):
    monkeypatch.setattr("espst.enhancement.noise._SIZE", 16_000)
    speech = [np.sin(2 * np.pi * 200 * (n + 1) * np.arange(1600) / 16_000) for n in range(10)]

    def pitches(name):
        babble = (
            samples for kind, samples in synthetic_noises(speech, name, 1) if "babble" in kind
        )
        return {
            int(n) for own in babble for n in np.flatnonzero(abs(np.fft.rfft(own))[::200] > 200)
        }

    heard = list(map(pitches, ("train", "valid", "test")))
    assert list(map(len, heard)) == [8, 1, 1]
    assert len(set().union(*heard)) == 10


def test_pairs_from_files(train, sets):
    twins = ["--train-clean", sets / "clean", "--valid-clean", sets / "clean"]
    first, *_, last = train("enh", *twins, "--epochs", 4, data="noisy").column(
        "validation/main/si_sdr"
    )
    assert last > first > 5


@pytest.mark.parametrize(
    ("task", "flags"),
    [
        ("enh", [*GAN, "--gan-conditioned", "--enhancer-dropout", 0.1, "--accum-grad", 2]),
        ("enh", ["--opt", "adadelta", "--criterion", "loss", "--train-dtype", "bfloat16"]),
        ("asr", [*GAN, "--gan-input", "fbank", "--gan-loss", "cross-entropy", "--train-fbank"]),
        ("st", ["--coral-weight", 10, "--feature-loss", "l1", "--ema-decay", 0.9]),
    ],
)
def test_every_scheme_resumes_exactly(train, sets, tmp_path, task, flags):
    flags = [*flags, "--save-interval-iters", 2, "--epochs", 2]
    flags += ["--preprocess-conf", sets / "specaug.yaml"] * (task != "enh")
    unbroken = train(task, *flags, out="unbroken")
    resumed = train(task, *flags, "--resume", unbroken.folder / "snapshot.iter.2")
    assert unbroken.log == resumed.log
    assert toy.same_weights(unbroken.weights("model.loss.best"), resumed.weights("model.loss.best"))
    assert bool(resumed.column("discriminator/loss")) == (GAN[0] in flags)


@pytest.mark.full
def test_two_processes_with_a_discriminator(sets, corpus, tmp_path):
    flags = [*GAN, "--num-save-attention", 0, "--num-save-ctc", 0, "--num-save-spectra", 0]
    assert_two_processes_resume_exactly(
        enh_command(sets, corpus, "asr", tmp_path, *flags), tmp_path
    )


def test_the_discriminator_learns_and_the_enhancer_heeds_it(train):
    fixed = train("enh", *GAN, "--lr", 0, "--gan-lr", 0.01, "--epochs", 3, out="fixed")
    assert fixed.column("discriminator/loss")[-1] < 0.1
    weights = [
        train("enh", *GAN, "--gan-weight", weight, "--epochs", 1, out=weight).weights(
            "model.loss.best"
        )
        for weight in ("1e-9", "10")
    ]
    assert toy.distance(*weights) > 0.01


def test_a_discriminator_that_fails_does_not_hold_up_the_enhancer(train, monkeypatch):
    def broken(adversary, batch):
        return adversary.discriminator.output.bias.sum() * torch.nan

    monkeypatch.setattr("espst.enhancement.adversary.Adversary.discriminator_loss", broken)
    run = train("enh", *GAN)
    assert run.printed.count("this update is skipped") == 10
    assert run.column("validation/main/loss") == sorted(run.column("validation/main/loss"))[::-1]


def test_the_joint_loss_is_the_weighted_sum_of_its_terms(train):
    flags = [*GAN, "--feature-weight", 2, "--coral-weight", 30, "--mtlalpha", 1, "--epochs", 1]
    (record,) = train("asr", *flags).log
    terms = {"ctc": 1, "feature": 2, "coral": 30, "gan": 0.5}
    assert all(record[f"main/loss_{name}"] > 0 for name in terms)
    total = sum(weight * record[f"main/loss_{name}"] for name, weight in terms.items())
    assert record["main/loss"] == pytest.approx(total)
    assert record["validation/main/loss"] == pytest.approx(record["validation/main/loss_ctc"])


def test_each_part_starts_from_its_own_model(train, trained, enhancer):
    donor = trained / "model.acc.best"
    starts = ["--recogniser-init", donor, "--enhancer-init", enhancer, "--epochs", 1]
    weights = train("st", *starts, "--transformer-lr", 0).weights("model.loss.best")
    expected = toy.Run(trained).weights(donor.name)
    for name, tensor in toy.Run(enhancer.parent).weights(enhancer.name).items():
        expected[f"front_end.enhancer.{name}"] = tensor
    assert toy.distance(expected, weights) == 0
    assert weights["front_end.mean"].min() > 5


def test_a_joint_model_decodes_packs_and_enhances(espst, train, decode, sets, enhancer, tmp_path):
    flags = ["--enhancer-init", enhancer, "--opt", "muon", "--lr", 0.01, "--mtlalpha", 1]
    flags += ["--model-module", "conformer", "--use-cnn-module", "true", "--cnn-module-kernel", 7]
    flags += ["--schedulers", "lr=trapezoid", "--feature-weight", 0.1]
    run = train("asr", *flags, "--epochs", 50, "--save-interval-iters", 50, "--train-fbank")
    model = run.folder / "model.loss.best"
    assert run.weights(model.name)["front_end.filterbank.gains"].abs().max() > 0.01
    outputs = decode("asr", model, data=sets / "noisy.asr.json")
    assert sum(o["rec_token"].removesuffix(" <eos>") == o["token"] for o in outputs.values()) >= 15
    espst("enhance", "--model", run.folder, sets / "utt00.wav", "-o", tmp_path / "out.wav")
    espst("pack", run.folder, "-o", tmp_path / "joint.espst")
    shutil.rmtree(run.folder)
    espst("enhance", "--model", tmp_path / "joint.espst", sets / "utt00.wav", "-o", f"{tmp_path}/")
    assert (tmp_path / "utt00.wav").read_bytes() == (tmp_path / "out.wav").read_bytes()
    heard = load(tmp_path / "joint.espst", vad="energy").transcribe(
        [sets / f"noisy/wav/{k}.wav" for k in outputs]
    )
    assert sum(r.text == o["text"] for r, o in zip(heard, outputs.values(), strict=True)) >= 12


@pytest.mark.parametrize("family", ["rnn", "conformer"])
def test_any_family_trains_without_an_enhancer_too(train, family):
    run = train(
        "asr", "--model-module", family, "--enhancer-layers", 0, "--epochs", 1, "--eprojs", 8
    )
    assert "main/loss_feature" not in run.log[-1]
    assert not any("enhancer" in name for name in run.weights("model.loss.best"))


def test_refusals(refused, sets, corpus, enhancer, trained, tmp_path):
    def refusal(task, *flags, data="clean"):
        return refused(*enh_command(sets, corpus, task, tmp_path / "out", *flags, data=data))

    assert "give --noise, or" in refusal("enh", data="noisy")
    assert "holds no recordings" in refusal("enh", "--noise", tmp_path)
    assert "another size" in refusal("enh", "--enhancer-init", enhancer, "--enhancer-units", 4)
    assert "has no enhancer" in refusal("enh", "--enhancer-init", trained / "model.acc.best")
    assert "make_waveforms" in refusal("st", "--valid-json", corpus.json)
    (tmp_path / "energy.conf").write_text("--use-energy=true\n")
    assert "has no --use-energy" in refusal("asr", "--fbank-config", tmp_path / "energy.conf")
    assert "run `espst enhance`" in refused("transcribe", "--model", enhancer, "any.wav")
    assert not list(tmp_path.glob("out/[!.]*"))
    assert "is not empty" in refused("mix_noise", sets / "noisy", sets, "--noise", sets / "noise")
    resume = ["--resume", enhancer.parent / "snapshot.ep.12", "--on-change", "continue"]
    assert "has no discriminator" in refusal("enh", *resume, *GAN, "--epochs", 13)


def test_a_resumed_discriminator_takes_a_new_rate(train):
    train("enh", *GAN, "--epochs", 1)
    run = train("enh", *GAN, "--gan-lr", 0, "--resume", "auto", "--on-change", "continue")
    first, second = (
        torch.load(run.folder / f"snapshot.ep.{n}")["trainer"]["updater"]["models"] for n in (1, 2)
    )
    assert toy.same_weights(first["discriminator"], second["discriminator"])


@pytest.mark.parametrize("page", versions("enhancement.md"))
def test_the_examples_in_the_docs(page, espst, train, sets, corpus, tmp_path, monkeypatch):
    for name in ("train", "valid"):
        shutil.copytree(sets / "clean", tmp_path / "data" / name)
        shutil.copy(sets / "clean.asr.json", tmp_path / f"{name}.json")
    links = {"train.yaml": corpus.folder / "asr.yaml", "dict.txt": corpus.folder / "dict.txt"}
    links |= {
        "noise": sets / "noise",
        "fbank.conf": sets / "fbank.conf",
        "talk.wav": sets / "utt00.wav",
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    monkeypatch.chdir(tmp_path)
    espst(*corpus.train_command("asr", task="asr"))
    for line in "".join(examples(page)).replace("\\\n", "").splitlines():
        said = espst(*line.removeprefix("espst ").split())
    assert "of audio took" in said
    assert soundfile.info("clean.wav").frames == soundfile.info("talk.wav").frames


def test_the_test_s_noise_stays_out_of_training(train, refused, sets, tmp_path):
    noise = shutil.copytree(sets / "noise", tmp_path / "noise")
    tones.write(noise / "test/hum.wav", 0.5 * np.sin(np.arange(16_000)))
    whole, own = (
        train("enh", "--epochs", 1, "--noise", folder, out=f"from_{folder.name}")
        for folder in (noise, noise / "train")
    )
    assert whole.log == own.log
    mixing = ["mix_noise", sets / "clean", tmp_path / "noisy", "--noise", noise]
    assert f"such as {noise / 'test'}" in refused(*mixing)


def test_a_joint_model_s_recogniser_keeps_its_front_end(espst, train, decode, sets, tmp_path):
    run = train("st", "--asr-weight", 0.3, "--mtlalpha", 1, "--epochs", 1)
    espst("export_recogniser", run.folder / "snapshot.ep.1", out := tmp_path / "asr/model.best")
    assert len(decode("asr", out, data=sets / "noisy.asr.json")) == len(list(sets.glob("*.wav")))
    joint, alone = (load_model(path, None).model for path in (run.folder / "snapshot.ep.1", out))
    assert toy.same_weights(joint.front_end.state_dict(), alone.front_end.state_dict())
