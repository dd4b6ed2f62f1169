"""ESPnet1's flags and its recipes' configs are accepted as they are."""

import pytest

import toy
from espst.base.options import flags
from espst.decoding.options import AsrRecogOptions, MtTransOptions, StTransOptions
from espst.tasks.seq2seq_options import AsrTrainOptions, MtTrainOptions, StTrainOptions

OPTIONS = {
    "st_train": StTrainOptions,
    "asr_train": AsrTrainOptions,
    "mt_train": MtTrainOptions,
    "st_trans": StTransOptions,
    "asr_recog": AsrRecogOptions,
    "mt_trans": MtTransOptions,
}
# Each of these is on the page of differences.
OTHER_DEFAULTS = {"backend", "batchsize", "tgt_lang", "lr", "verbose"}


def their_flags(shared, command):
    listed = toy.read_json(shared / "espnet1/flags.json")
    task, _, action = command.partition("_")
    models = [own for name, own in listed["model_flags"].items() if f"e2e_{task}" in name]
    groups = [listed["commands"][command], *(models if action == "train" else ())]
    return [flag for group in groups for flag in group if "config" not in flag["name"][:8]]


@pytest.mark.parametrize("command", OPTIONS)
def test_every_flag_is_known_with_its_default_and_spellings(shared, command):
    ours, problems = flags(OPTIONS[command]), []
    for theirs in their_flags(shared, command):
        flag = ours[theirs["name"][2:].replace("-", "_")]
        if not set(theirs.get("aliases", ())) <= set(flag.aliases):
            problems.append(f"{flag.key}: aliases")
        if theirs.get("nargs") == "?" and not (flag.bare or flag.kind is bool):
            problems.append(f"{flag.key}: bare")
        deliberate = flag.name in OTHER_DEFAULTS or (command, flag.name) == (
            "mt_train",
            "maxlenratio",
        )
        if (
            not deliberate
            and "default" in theirs
            and flag.convert(theirs["default"]) != flag.default
        ):
            problems.append(f"{flag.key}: default")
    assert problems == []


@pytest.mark.parametrize(
    ("task", "flag"),
    [("asr", "--use-frontend true"), ("asr", "--num-encs 2"), ("asr", "--num-spkrs 2")],
)
def test_a_feature_that_is_left_out_is_refused_by_name(refused, corpus, tmp_path, task, flag):
    message = refused(*corpus.train_command(tmp_path, *flag.split(), task=task))
    assert f"{flag.split()[0]}: espst does not have this feature" in message


def test_a_transducer_is_refused_by_name(refused, corpus, tmp_path):
    name = "espnet.nets.pytorch_backend.e2e_asr_transducer:E2E"
    command = corpus.train_command(tmp_path, "--model-module", name, task="asr")
    assert f"does not have the model {name}" in refused(*command)


def test_flags_without_effect_are_named(train):
    printed = train("--epochs", 1, "--etype", "lstm", "--beam-size", 2).printed
    assert "the transformer has no use for etype" in printed
    assert "--beam-size has no effect" in printed


@pytest.mark.full
@pytest.mark.parametrize(
    "name",
    [
        "mboshi_french_st1__train_pytorch_conformer_kernel15_half",
        "must_c_asr1__train_pytorch_transformer",
        "must_c_mt1__train_pytorch_transformer",
        "must_c_st1__train_pytorch_transformer",
        "must_c_st1__train_rnn",
    ],
)
def test_espnet_s_training_configs(espst, shared, corpus, tmp_path, name):
    task, confs = name.partition("1__")[0].rpartition("_")[2], shared / "espnet1/confs"
    more = ["--config", confs / f"{name}.yaml", "--epochs", 1, "--num-save-attention", 1]
    more += [] if task == "mt" else ["--preprocess-conf", confs / "must_c_st1__specaug.yaml"]
    command = corpus.train_command(tmp_path, *more, task=task)
    espst(command[0], *command[3:])  # without the toy config
    run = toy.Run(tmp_path)
    assert 0 < run.column("validation/main/loss")[0] < 1000
    assert run.names("att_ws/*")
    for model in [*tmp_path.glob("snapshot.*"), *tmp_path.glob("*.best")]:
        model.unlink()  # they take gigabytes
