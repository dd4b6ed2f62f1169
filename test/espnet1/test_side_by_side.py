"""ESPnet1 itself trains and decodes models of many shapes, and espst must agree with it."""

import json
import subprocess
from typing import NamedTuple

import pytest
import torch

import toy
from espst.audio.preprocess import Preprocess
from espst.data.batch import BatchReader
from espst.data.data_json import DataJson
from espst.models.loading import load_model

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("espnet1")]

RNN = "--elayers 2 --eunits 12 --eprojs 10 --dunits 14 --adim 8 --aheads 2 --opt adam "
RNN += "--aconv-chans 3 --aconv-filts 4 --subsample 1_2_2 "
TRANSFORMER = "--elayers 2 --eunits 24 --dlayers 2 --dunits 20 --adim 16 --aheads 2 --opt noam "
TRANSFORMER += "--transformer-lr 0.3 --transformer-warmup-steps 5 --lsm-weight 0.1 "
RELATIVE = "--transformer-encoder-pos-enc-layer-type rel_pos "
RELATIVE += "--transformer-encoder-selfattn-layer-type rel_selfattn "
ACTIVATION = "--transformer-encoder-activation-type"
AUXILIARY = "--asr-weight 0.3 --mtlalpha 0.4 --mt-weight 0.2"
TAPPED = "--intermediate-ctc-layer 1 --intermediate-ctc-weight 0.2 --self-conditioning true "
TAPPED += "--stochastic-depth-rate 0.2"
TIED = "--tie-src-tgt-embedding true --tie-classifier true"
LMS = {
    "default": "--layer 2 --unit 12",
    "gru": "--layer 1 --unit 12 --embed-unit 6 --type gru",
    "seq_rnn": "--model-module seq_rnn --layer 2 --unit 12",
    "transformer": "--model-module transformer --layer 2 --unit 12 --att-unit 8 --embed-unit 6",
}


class Case(NamedTuple):
    task: str
    family: str
    training: str
    decodings: tuple[str, ...] = ("",)


def fusion(lm, api, ctc_weight=0.3):
    return f"--api {api} --ctc-weight {ctc_weight} --rnnlm lm/{lm}/rnnlm.model.best --lm-weight 0.4"


ETYPES = ["lstm", "blstm", "lstmp", "blstmp", "gru", "bgru", "grup", "bgrup"]
ETYPES += ["vgglstm", "vggblstmp", "vggbgru", "vgggrup"]
ATYPES = ["noatt", "dot", "add", "location", "coverage", "coverage_location", "location2d"]
ATYPES += ["location_recurrent", "multi_head_dot", "multi_head_add", "multi_head_loc"]
ATYPES += ["multi_head_multi_res_loc"]
JOINT = ("--ctc-weight 0.5", "--ctc-weight 0.3 --api v2 --maxlenratio 0", "--ctc-weight 1")
CASES = {
    **{
        f"{etype}-{atype}": Case("st", "rnn", f"--etype {etype} --atype {atype}")
        for etype, atype in zip(ETYPES, ATYPES, strict=True)
    },
    "rnn-gru": Case("st", "rnn", "--dtype gru --dlayers 2 --context-residual true"),
    "rnn-strides": Case("st", "rnn", "--subsample 1_3_2", ("--minlenratio 0.5 --penalty 1",)),
    "rnn-auxiliary": Case("st", "rnn", f"{AUXILIARY} --dlayers 2"),
    "rnn-multilingual": Case("st", "rnn", "--multilingual 1 --replace-sos 1", ("--tgt-lang B",)),
    "linear": Case("st", "transformer", f"--transformer-input-layer linear {AUXILIARY}"),
    "normalised": Case(
        "st",
        "transformer",
        "--transformer-length-normalized-loss true --transformer-init kaiming_normal",
        ("--maxlenratio 0", "--minlenratio 0.6", "--beam-size 1", "--penalty -0.5"),
    ),
    "multilingual": Case(
        "st", "transformer", "--multilingual 1 --replace-sos 1", ("--tgt-lang B",)
    ),
    "absolute": Case("st", "conformer", f"{ACTIVATION} relu --macaron-style true {AUXILIARY}"),
    "scaled": Case(
        "st",
        "conformer",
        f"--transformer-encoder-pos-enc-layer-type scaled_abs_pos {ACTIVATION} selu",
    ),
    "legacy": Case(
        "st", "conformer", f"{RELATIVE} {ACTIVATION} hardtanh --transformer-input-layer linear"
    ),
    "latest": Case(
        "st", "conformer", f"{RELATIVE} --rel-pos-type latest --use-cnn-module true {AUXILIARY}"
    ),
    "asr-rnn": Case(
        "asr",
        "rnn",
        "--atype location",
        (*JOINT, fusion("default", "v1"), fusion("default", "v1", 0), fusion("seq_rnn", "v2")),
    ),
    "asr-transformer": Case(
        "asr",
        "transformer",
        "--mtlalpha 0.3",
        (*JOINT[:2], fusion("default", "v1"), fusion("gru", "v2", 0), fusion("transformer", "v2")),
    ),
    "asr-conformer": Case(
        "asr",
        "conformer",
        f"{RELATIVE} --rel-pos-type latest --zero-triu true --use-cnn-module true",
        JOINT[:2],
    ),
    "asr-ctc": Case(
        "asr", "transformer", "--mtlalpha 1", ("--beam-size 1 --nbest 1", fusion("gru", "v2", 1))
    ),
    "asr-conditioned": Case("asr", "transformer", f"{TAPPED} --mtlalpha 0.3", JOINT[:1]),
    "asr-conditioned-ctc": Case(
        "asr", "conformer", f"{TAPPED} {RELATIVE} --mtlalpha 1", ("--beam-size 1 --nbest 1",)
    ),
    "asr-rnn-ctc": Case("asr", "rnn", "--mtlalpha 1", ("--ctc-weight 1",)),
    "asr-attention": Case("asr", "transformer", "--mtlalpha 0"),
    "mt-rnn": Case("mt", "rnn", "--atype add --context-residual true"),
    "mt-rnn-tied": Case("mt", "rnn", f"{TIED} --eunits 14"),
    "mt-tied": Case("mt", "transformer", TIED),
    # Only its loss: in decoding, ESPnet1 drops the source's first word along with the language.
    "mt-multilingual": Case("mt", "transformer", "--multilingual true", ()),
}
# One utterance a batch and a fixed order, so that both take the very same steps.
RESUMED = {
    "noam": Case("st", "transformer", f"{AUXILIARY} --batch-size 1 --sortagrad -1"),
    "adadelta": Case("asr", "rnn", "--opt adadelta --batch-size 1 --sortagrad -1"),
}


def train_line(corpus, name, case, *more):
    suffix = "" if case.family == "rnn" else f"_{case.family}"
    flags = f"--model-module espnet.nets.pytorch_backend.e2e_{case.task}{suffix}:E2E "
    flags += "--ngpu 0 --backend pytorch --batch-size 4 --epochs 3 --patience 0 "
    flags += "--num-save-attention 0 --report-interval-iters 1 "
    flags += "" if case.task == "mt" else "--num-save-ctc 0 --ctc_type builtin "
    flags += f"--train-json {case.task}.8.json --valid-json {case.task}.1.json --outdir {name} "
    flags += (RNN if case.family == "rnn" else TRANSFORMER) + case.training
    return [f"{case.task}_train", "--dict", str(corpus.folder / "dict.txt"), *flags.split(), *more]


def decode_line(name, case, flags, out):
    command, data = (
        ("asr_recog", "recog") if case.task == "asr" else (f"{case.task}_trans", "trans")
    )
    line = f"{command} --{data}-json {case.task}.3.json --model {name}/snapshot.ep.3 --ngpu 0 "
    line += f"--backend pytorch --batchsize 0 --result-label {out} "
    return f"{line} --beam-size 3 --nbest 2 --maxlenratio 0.7 --penalty 0.2 {flags}".split()


def lm_line(corpus, name, flags):
    text, dictionary = (str(corpus.folder / file) for file in ("text.txt", "dict.txt"))
    common = f"--ngpu 0 --backend pytorch --outdir lm/{name} --epoch 2 --batchsize 8 --opt adam"
    files = ["--train-label", text, "--valid-label", text, "--dict", dictionary]
    return ["lm_train", *files, *common.split(), *flags.split()]


@pytest.fixture(scope="module")
def their_runs(corpus, reference_program, tmp_path_factory):
    python, folder = reference_program("espnet1", "python"), tmp_path_factory.mktemp("espnet1")
    for task in ("st", "asr", "mt"):
        by_length = {
            length(u): (k, u) for k, u in toy.read_json(corpus.json_for(task))["utts"].items()
        }
        for count in (1, 3, 8):
            chosen = dict(list(by_length.values())[:count])
            (folder / f"{task}.{count}.json").write_text(json.dumps({"utts": chosen}))
    for name in LMS:
        (folder / "lm" / name).mkdir(parents=True)
    lines = [lm_line(corpus, name, flags) for name, flags in LMS.items()]
    for name, case in CASES.items():
        lines.append(train_line(corpus, name, case))
        for index, flags in enumerate(case.decodings):
            lines.append(decode_line(name, case, flags, f"{name}/result.{index}.json"))
    lines += [train_line(corpus, name, case) for name, case in RESUMED.items()]
    (folder / "lines.json").write_text(json.dumps(lines))
    result = subprocess.run(
        [python, toy.CHECKOUT / "references/espnet1.py", "--batch", "lines.json"],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return folder


def length(utterance):
    """Only utterances of different lengths have an order that the two must agree on."""
    return (utterance["input"] or utterance["output"])[0]["shape"][0]


@pytest.fixture(autouse=True)
def _beside_their_runs(their_runs, monkeypatch):
    monkeypatch.chdir(their_runs)


@pytest.mark.parametrize(
    ("name", "index"), [(name, i) for name in CASES for i in range(len(CASES[name].decodings))]
)
def test_n_best_lists(espst, name, index):
    espst(*decode_line(name, CASES[name], CASES[name].decodings[index], "ours.json"))
    toy.assert_same_result(toy.read_json("ours.json"), toy.read_json(f"{name}/result.{index}.json"))


@pytest.mark.parametrize("name", CASES)
def test_losses(their_runs, name):
    task = CASES[name].task
    model, config, _ = load_model(their_runs / name / "snapshot.ep.3", task)
    data = DataJson.read(their_runs / f"{task}.1.json", speech=task != "mt")
    batch, _ = BatchReader(data.path, Preprocess(), config.features).read(data.utterances)
    with torch.no_grad():
        loss = model(batch)[0].item()
    expected = toy.Run(their_runs / name).column("validation/main/loss")[-1]
    assert loss == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", RESUMED)
def test_training_goes_on_from_a_snapshot_as_espnet1_does(espst, corpus, their_runs, name):
    resume = ["--resume", f"{name}/snapshot.ep.2", "--outdir", f"{name}.ours"]
    espst(*train_line(corpus, name, RESUMED[name], *resume))
    theirs = torch.load(f"{name}/snapshot.ep.3", weights_only=False)["model"]
    ours = toy.Run(their_runs / f"{name}.ours")
    # Attention ignores its keys' bias, so that gradient is rounding noise, which Adam magnifies.
    compared = {key: value for key, value in theirs.items() if "linear_k.bias" not in key}
    assert toy.distance(compared, ours.weights("snapshot.ep.3")) < 1e-3
    losses = toy.Run(their_runs / name).column("main/loss")
    assert ours.column("main/loss") == pytest.approx(losses, rel=1e-3)
