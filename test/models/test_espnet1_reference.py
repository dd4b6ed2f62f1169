"""A model that ESPnet1 trained gives ESPnet1's numbers."""

import pytest
import torch

from espst.audio.preprocess import Preprocess
from espst.base.options import flags
from espst.data.batch import BatchReader
from espst.data.data_json import DataJson
from espst.inference.options import StTransOptions
from espst.inference.trained import load_trained
from espst.nets.ctc import best_path
from espst.scoring.error_rates import character_error_rate
from espst.tasks.options import StTrainOptions
from toy import read_json

RESULTS = {
    "result.json": [],
    "result.enddetect.json": ["--maxlenratio", "0.0"],
    "result.short.json": ["--maxlenratio", "0.5", "--minlenratio", "0.3"],
}


@pytest.fixture
def reference(shared, monkeypatch):
    monkeypatch.chdir(shared / "espnet1/reference")  # the paths in its files are relative
    return shared / "espnet1/reference/st_transformer"


@pytest.fixture
def decode(reference, espst, tmp_path):
    def run(*options, model="model.acc.best", config=reference / "decode.yaml"):
        files = ["--trans-json", "data/test.json", "--result-label", tmp_path / "out.json"]
        espst("st_trans.py", "--config", config, "--model", reference / model, *files, *options)
        return read_json(tmp_path / "out.json")

    return run


@pytest.mark.parametrize("batchsize", [0, 1, 7])
@pytest.mark.parametrize("name", RESULTS)
def test_n_best_lists(reference, decode, name, batchsize):
    result, expected = decode("--batchsize", batchsize, *RESULTS[name]), read_json(reference / name)
    for entry in expected["utts"].values():
        for output in entry["output"]:
            output["score"] = pytest.approx(output["score"], abs=1e-3)
    for entry in result["utts"].values():
        for output in entry["output"]:
            output.pop("truncated", None)
    assert result == expected


def test_losses(reference):
    model, description, _ = load_trained(reference / "model.acc.best")
    data = DataJson.read(reference.parent / "data/test.json")
    utterances = {utterance.id: utterance for utterance in data.utterances}
    for key, expected in read_json(reference / "losses.json")["single"].items():
        batch = BatchReader(data.path, Preprocess()).read([utterances[key]]).batch
        with torch.no_grad():
            loss, statistics = model(batch)
            states, lengths = model.encode(batch.speech)
        heard = description.dictionary.text(best_path(model.ctc(states), lengths)[0])
        cer = character_error_rate([heard], [utterances[key].source.entry["text"]])
        ours = {
            name: float(value)
            for name, value in {"loss": loss, "cer_ctc": cer, **statistics}.items()
        }
        assert len(ours) == 8
        assert ours == pytest.approx({name: expected[name] for name in ours}, rel=1e-4)


def test_a_snapshot_decodes(decode):
    best = decode(model="snapshot.ep.100")["utts"]["agent-loggedoff"]["output"][0]
    assert best["rec_text"] == "agente desconectado<eos>"


@pytest.mark.parametrize("recipe", ["mboshi_french_st1", "must_c_st1"])
def test_espnet_s_decoding_configs(shared, decode, recipe):
    result = decode(config=shared / f"espnet1/confs/{recipe}__decode_pytorch_transformer.yaml")
    assert len(result["utts"]) == 10


def test_every_flag_is_known_and_has_espnet1_s_default(shared):
    listed = read_json(shared / "espnet1/flags.json")
    model_flags = listed["model_flags"]["espnet.nets.pytorch_backend.e2e_st_transformer:E2E"]
    commands = {
        StTrainOptions: listed["commands"]["st_train"] + model_flags,
        StTransOptions: listed["commands"]["st_trans"],
    }
    deliberate = {"backend", "batchsize", "tgt_lang"}
    for options, theirs in commands.items():
        ours = flags(options)
        for flag in theirs:
            name = flag["name"][2:].replace("-", "_")
            if not name.startswith("config"):
                assert set(flag.get("aliases", ())) == set(ours[name].aliases)
            if "default" in flag and name not in deliberate:
                assert ours[name].convert(flag["default"]) == ours[name].default, name
