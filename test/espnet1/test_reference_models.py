"""Models that ESPnet1 trained give ESPnet1's numbers."""

import math
from pathlib import Path

import pytest
import torch

from espst.audio.preprocess import Preprocess
from espst.data.batch import BatchReader
from espst.data.data_json import DataJson
from espst.models.loading import load_model
from toy import assert_same_result, read_json

END_DETECT, SHORT = ["--maxlenratio", "0.0"], ["--maxlenratio", "0.5", "--minlenratio", "0.3"]
ST_RESULTS = {"result": [], "result.enddetect": END_DETECT, "result.short": SHORT}
ASR_RESULTS = {
    f"result.{api}.ctc{weight}": ["--api", api, "--ctc-weight", weight]
    for api in ("v1", "v2")
    for weight in ("0.0", "0.3")
} | {"result.v1.ctc0.3.enddetect": ["--ctc-weight", "0.3", *END_DETECT]}
RESULTS = {
    "st_transformer": ST_RESULTS,
    "st_rnn": ST_RESULTS,
    "st_conformer": {"result": []},
    "st_conformer_latest": {"result": []},
    "mt_transformer": {"result": []},
    "asr_transformer": ASR_RESULTS,
    "asr_rnn": ASR_RESULTS,
}
COMMANDS = {
    "st": ["st_trans.py", "--trans-json", "data/test.json"],
    "mt": ["mt_trans.py", "--trans-json", "data/test_mt.json"],
    "asr": ["asr_recog.py", "--recog-json", "data/test_asr.json"],
}


@pytest.fixture(autouse=True)
def reference(shared, monkeypatch):
    monkeypatch.chdir(shared / "espnet1/reference")  # the paths in its files are relative


@pytest.fixture
def decode(espst, tmp_path):
    def run(name, *options, model="model.acc.best", config=None):
        files = ["--config", config or f"{name}/decode.yaml", "--model", f"{name}/{model}"]
        out = tmp_path / "out.json"
        espst(*COMMANDS[name.partition("_")[0]], *files, "--result-label", out, *options)
        return read_json(out)

    return run


@pytest.mark.parametrize("batchsize", [0, 1, 7])
@pytest.mark.parametrize(("name", "file"), [(n, f) for n in RESULTS for f in RESULTS[n]])
def test_n_best_lists(decode, name, file, batchsize):
    result = decode(name, "--batchsize", batchsize, *RESULTS[name][file])
    assert_same_result(result, read_json(f"{name}/{file}.json"))


@pytest.mark.parametrize("name", RESULTS)
def test_losses(name):
    task, losses = name.partition("_")[0], read_json(f"{name}/losses.json")
    model, config, _ = load_model(Path(losses["model"]), task)
    data = DataJson.read(Path(losses["json"]), speech=task != "mt")
    reader = BatchReader(data.path, Preprocess(), config.features)
    for utterance in (u for u in data.utterances if u.id in losses["single"]):
        with torch.no_grad():
            loss, statistics = model(reader.read([utterance]).batch)
        ours = {key: float(value) for key, value in {"loss": loss, **statistics}.items()}
        if "nll" in ours:
            ours["ppl"] = math.exp(ours.pop("nll"))
        expected = {k: v for k, v in losses["single"][utterance.id].items() if v is not None}
        compared = [key for key in expected if key in ours]
        assert {k for k, v in expected.items() if v} - {"bleu", "cer_ctc"} <= set(compared)
        assert [ours[k] for k in compared] == pytest.approx(
            [expected[k] for k in compared], rel=1e-4, abs=1e-5
        )


def test_a_snapshot_decodes(decode):
    utts = decode("st_transformer", model="snapshot.ep.100")["utts"]
    assert utts["agent-loggedoff"]["output"][0]["rec_text"] == "agente desconectado<eos>"


@pytest.mark.parametrize("recipe", ["mboshi_french_st1", "must_c_st1"])
def test_espnet_s_decoding_configs(shared, decode, recipe):
    config = shared / f"espnet1/confs/{recipe}__decode_pytorch_transformer.yaml"
    assert len(decode("st_transformer", config=config)["utts"]) == 10
