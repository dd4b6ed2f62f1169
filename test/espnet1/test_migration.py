"""A recipe in ESPnet1's manner, moved to espst by the commands of the migration page."""

import os
import sys
from pathlib import Path

import pytest
import soundfile

import tones
from espst.base.config import read_settings
from espst.base.errors import InputError
from espst.base.options import build, flags
from espst.bin.dispatch import options_of
from espst.models.asr import AsrModel
from espst.models.options import AsrOptions, MtOptions, StOptions
from running import examples, shell
from toy import read_json

RECIPE = """
. ./path.sh
mkdir -p data/all
for file in *.sph; do
    id=${file%.sph}
    echo "$id sph2pipe -f wav -p -c 1 $file |" >>data/all/wav.scp
    echo "$id $id" | tee -a data/all/utt2spk >>data/all/text
done
utils/copy_data_dir.sh --utt-suffix -en data/all data/train
steps/make_fbank.sh --nj 1 --fbank-config /dev/null data/train
utils/data/get_utt2dur.sh data/train
printf '<unk> 1\\na 2\\nb 3\\n' >dict
data2json.sh --feat data/train/feats.scp data/train dict >data.json
run.pl train.log python3 -m espnet.bin.asr_train --config train.yaml --ngpu 0 --dict dict \\
    --outdir exp --train-json data.json --valid-json data.json
run.pl decode.log python3 -m espnet.bin.asr_recog --model exp/model.loss.best --ctc-weight 1 \\
    --recog-json data.json --result-label result.json
"""
CONFIG = """
model-module: espnet.nets.pytorch_backend.e2e_asr_transformer:E2E
epoch: 1
batch-size: 2
mtlalpha: 1.0
dlayers: 0
elayers: 1
adim: 8
eunits: 8
num-save-ctc: 0
"""


@pytest.fixture
def in_recipe(tmp_path):
    """Follow the page in a folder, and return what runs commands there."""
    (tmp_path / "espst-env").symlink_to(Path(sys.executable).parents[1])
    environment = os.environ | {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    shell(examples("docs/migration.md")[1], tmp_path, environment)
    return lambda commands: shell(commands, tmp_path, environment)


@pytest.mark.full
def test_a_recipe_with_sphere_files_and_espnets_modules(in_recipe, tmp_path):
    for text in ("ab", "ba"):
        soundfile.write(tmp_path / f"{text}.sph", tones.say(text), 16000, "PCM_16", format="NIST")
    (tmp_path / "train.yaml").write_text(CONFIG)
    in_recipe(RECIPE)
    assert list(read_json(tmp_path / "result.json")["utts"]) == ["ab-en", "ba-en"]


def test_programs_that_are_installed_are_not_hidden(in_recipe, tmp_path):
    (tmp_path / "real/espnet").mkdir(parents=True)
    (tmp_path / "real/espnet/__init__.py").touch()
    (tmp_path / "real/espnet/other.py").write_text("print('real module')")
    (tmp_path / "real/sph2pipe").write_text("#!/bin/sh\necho real program\n")
    (tmp_path / "real/sph2pipe").chmod(0o755)
    printed = in_recipe(
        "export PATH=$PATH:$PWD/real PYTHONPATH=$PWD/real; . ./path.sh; sph2pipe; "
        "python3 -m espnet.other; python3 -m espnet.bin.lm_train --help"
    )
    assert printed.startswith("real program\nreal module\nusage: lm_train.py")


def read(tmp_path, command, text):
    (tmp_path / "conf.yaml").write_text(text)
    return read_settings(tmp_path / "conf.yaml", flags(options_of(command)))


def test_a_key_may_be_cut_short_while_it_is_unique(tmp_path):
    assert read(tmp_path, "lm_train.py", "dropout: 0.1") == {"dropout_rate": "0.1"}
    with pytest.raises(InputError, match="unknown option 'dropout'; did you mean dropout-rate"):
        read(tmp_path, "asr_train.py", "dropout: 0.1")


def test_a_transducer_is_refused_as_one(tmp_path):
    module = "espnet.nets.pytorch_backend.e2e_asr_transducer:E2E"
    with pytest.raises(InputError, match=r"conf.yaml:3: model-module: .* any transducer"):
        read(tmp_path, "asr_train.py", f"etype: custom\njoint-dim: 4\nmodel-module: {module}")


@pytest.mark.parametrize("family", ["rnn", "transformer", "conformer"])
def test_pure_ctc_needs_no_decoder_layers(family):
    sizes = {"dlayers": 0, "elayers": 1, "adim": 8, "atype": "dot"}
    model = AsrModel(20, 5, build(AsrOptions, sizes | {"mtlalpha": 1}), family)
    assert model.parts.decoder is None


@pytest.mark.parametrize("options", [AsrOptions, MtOptions, StOptions])
def test_any_other_model_does(options):
    with pytest.raises(InputError, match="dlayers 0 suits only pure CTC"):
        build(options, {"dlayers": 0})
