"""Two encoders, own vocabularies, teachers, ensembles and their kin, through the commands."""

import shutil

import pytest
import torch

import toy
from espst.bin import main
from toy import DECODERS, right

MUON = "--opt muon --lr 0.01 --schedulers lr=trapezoid --keep-snapshots 1 "
SHORT = f"{MUON} --epochs 30 --save-interval-iters 150 "  # validating takes longer than training
LAST = "snapshot.iter.150"
BRANCHED = "--model-module e_branchformer --cnn-module-kernel 5 --cgmlp-units 32 "
COMPRESSED = "--upper-layers 1 --ctc-compression true --upper-input tokens --mtlalpha 1 "
SOURCE = ["<blank>", "<unk>", "<space>", *toy.LETTERS, "<eos>"]


@pytest.fixture(scope="module")
def apart(corpus, tmp_path_factory):
    """A folder with the toy corpus again, whose transcripts have a dictionary of their own."""

    def renumber(utts):
        for source in (entry["output"][1] for entry in utts.values()):
            source["tokenid"] = " ".join(str(SOURCE.index(t)) for t in source["token"].split())
            source["shape"][1] = len(SOURCE)

    def transcripts_alone(utts):
        renumber(utts)
        for entry in utts.values():
            del entry["output"][0]

    folder = tmp_path_factory.mktemp("apart")
    (folder / "src.txt").write_text("".join(f"{t} {i}\n" for i, t in enumerate(SOURCE[1:-1], 1)))
    corpus.edited(folder / "st.json", renumber)
    corpus.edited(folder / "asr.json", transcripts_alone)
    return folder


def reading(path, *more):
    return ["--train-json", path, "--valid-json", path, *more]


@pytest.fixture(scope="module")
def hierarchical(corpus, apart, tmp_path_factory):
    out = tmp_path_factory.mktemp("hierarchical")
    flags = f"{SHORT} {BRANCHED} --upper-layers 1 --translation-ctc-weight 0.3"
    data = reading(apart / "st.json", "--src-dict", apart / "src.txt", "--report-cer", "true")
    assert (
        main.run(corpus.train_command(out, *flags.split(), *data, "--num-save-attention", 0)) == 0
    )
    return out / LAST


def test_joint_decoding_of_a_translation_adds_ctc_s_score(hierarchical, decode):
    weights = (0, 0.5, 1)
    plain, joint, ctc = (
        decode("st", hierarchical, "--beam-size", 4, "--ctc-weight", w) for w in weights
    )
    agreed = [key for key in plain if plain[key]["rec_token"] == ctc[key]["rec_token"]]
    assert right(joint) >= 0.8
    assert len(agreed) >= 5
    for key in agreed:
        mean = (plain[key]["score"] + ctc[key]["score"]) / 2
        assert joint[key]["score"] == pytest.approx(mean, abs=1e-3)


def test_the_lower_part_is_scored_and_saved_alone(
    hierarchical, decode, espst, refused, apart, tmp_path
):
    run, out = toy.Run(hierarchical.parent), tmp_path / "asr/model.best"
    assert run.column("validation/main/cer_ctc")[-1] < 0.1 > run.column("validation/main/cer")[-1]
    espst("export_recogniser", hierarchical, out)
    assert right(decode("asr", out, "--beam-size", 2, data=apart / "asr.json")) >= 0.7
    assert "would be replaced" in refused("export_recogniser", hierarchical, run.folder / "asr")


@pytest.mark.parametrize("ctc_weight", [0, 0.4])
def test_an_ensemble_of_a_model_with_itself_is_the_model(hierarchical, decode, ctc_weight):
    options = ["st", hierarchical, "--beam-size", 3, "--ctc-weight", ctc_weight]
    alone, thrice = (
        decode(*options),
        decode(*options, "--ensemble", f"{hierarchical},{hierarchical}"),
    )
    for key, output in alone.items():
        assert thrice[key] == output | {"score": pytest.approx(output["score"], abs=1e-4)}


def test_an_ensemble_hears_models_of_any_shape_alike(hierarchical, trained, decode):
    other = trained / "model.acc.best"
    one, swapped = (
        decode("st", a, "--ensemble", b) for a, b in [(hierarchical, other), (other, hierarchical)]
    )
    assert right(one) >= 0.8
    assert one["utt00"]["score"] == pytest.approx(swapped["utt00"]["score"], abs=1e-4)
    assert one["utt00"]["score"] != pytest.approx(decode("st", other)["utt00"]["score"], abs=1e-3)


def test_a_recogniser_and_a_text_translator_join_into_a_speech_translator(train, decode, apart):
    common = [*MUON.split(), "--epochs", 60, "--save-interval-iters", 300]
    source = ["--src-dict", apart / "src.txt"]
    heard = reading(apart / "asr.json", "--dict", apart / "src.txt", "--mtlalpha", 1)
    asr = train(*common, *heard, out="asr", task="asr").folder / "snapshot.iter.300"
    mt = train(*common, *reading(apart / "st.json", *source), out="mt", task="mt").folder
    flags = ["--enc-init", asr, "--enc-init-mods", "encoder,ctc", "--freeze-mods", "encoder,ctc"]
    flags += [
        "--dec-init",
        mt / "snapshot.iter.300",
        "--dec-init-mods",
        "encoder_upper=encoder,decoder",
    ]
    data = reading(apart / "st.json", *source)
    joined = train(*COMPRESSED.split(), *flags, *data, "--epochs", 1, "--transformer-lr", 1e-3)
    assert right(decode("st", joined.folder / "snapshot.ep.1", "--maxlenratio", 2)) >= 0.7
    lower = torch.load(asr)["model"]
    assert toy.same_weights(lower, {k: joined.weights("snapshot.ep.1")[k] for k in lower})


def test_every_method_at_once_resumes_exactly(train, trained):
    flags = f"{MUON} {BRANCHED} {COMPRESSED} --keep-snapshots 0 --epochs 4 --ema-decay 0.9 "
    flags += "--stochastic-depth-rate 0.3 --intermediate-ctc-layer 1 --self-conditioning true "
    flags += "--subword-sampling 0.2 --src-noise 0.2 --translation-ctc-weight 0.2"
    flags = [*flags.split(), "--teacher", trained / "model.acc.best"]
    whole = train(*flags, out="whole")
    resumed = train(*flags, "--resume", whole.folder / "snapshot.ep.3")
    assert resumed.log == whole.log
    assert toy.same_weights(resumed.weights("snapshot.ep.4"), whole.weights("snapshot.ep.4"))


def test_a_text_teacher_alone_teaches_speech_translation(train, decode):
    common = SHORT.split()
    teacher = train(*common, out="mt", task="mt").folder / LAST
    run = train(*common, "--teacher", teacher, "--teacher-weight", 1, "--mt-weight", 0)
    assert right(decode("st", run.folder / LAST)) >= 0.7


@pytest.mark.parametrize("keep", [False, True])
def test_distilling_puts_the_teacher_s_output_in_place(
    trained, decode, train, espst, corpus, tmp_path, keep
):
    outputs, out = decode("st", trained / "model.acc.best"), tmp_path / "taught.json"
    espst("distil_json", "--keep-references", keep, corpus.json, tmp_path / "decoded", out)
    utts, original = toy.read_json(out)["utts"], toy.read_json(corpus.json)["utts"]
    assert len(utts) == 20 * (1 + keep)
    for key, output in outputs.items():
        target, source = utts[key + "-distilled" * keep]["output"]
        assert (target["token"], source) == (
            output["rec_token"].replace(" <eos>", ""),  # one that ends at the length cap has two
            original[key]["output"][1],
        )
    assert train("--train-json", out, "--epochs", 1).column("main/loss")


def test_minimum_risk_chooses_within_the_beam(hierarchical, decode, tmp_path):
    options = ["st", hierarchical, "--beam-size", 5]
    best = decode(*options, "--nbest", 5)
    lists = toy.read_json(tmp_path / "decoded/data.1.json")["utts"]
    assert decode(*options, "--mbr", "chrf", "--mbr-temperature", 0.001) == best
    even = decode(*options, "--mbr", "chrf", "--mbr-temperature", 1000)
    assert even != best
    assert all(even[k]["score"] in [o["score"] for o in lists[k]["output"]] for k in lists)


def test_the_bootstrap_tells_a_real_difference_from_none(
    hierarchical, decode, espst, refused, tmp_path
):
    decode("st", hierarchical)
    decode("st", hierarchical, "--maxlenratio", -1, out="cut")
    command = ["score_bleu.sh", tmp_path / "decoded", "en", "--baseline"]
    assert espst(*command, tmp_path / "decoded").count("+0.00 from the baseline's") == 3
    assert espst(*command, tmp_path / "decoded").count("p = 1.000") == 3
    printed = espst(*command, tmp_path / "cut", "--confidence", "true")
    assert (printed.count("p = 0.001"), printed.count("±")) == (3, 3)
    other = tmp_path / "cut/data.1.json"
    other.write_text(other.read_text().replace("utt00", "other"))
    assert "give a decoding of the same set" in refused(*command, other.parent)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--ctc-compression true", "need upper-layers"),
        (f"{COMPRESSED} --asr-weight 0", "need CTC on the transcript"),
        ("--model-module rnn --upper-layers 1", "an RNN has no upper-layers"),
        ("--intermediate-ctc-layer 2", "name layers up to elayers"),
        ("--intermediate-ctc-layer one", "expected layers such as 3,6"),
        ("--intermediate-ctc-layer 1 --mtlalpha 0", "needs CTC on the transcript"),
        ("--intermediate-ctc-layer 1 --intermediate-ctc-weight 0.6", "more than 1"),
        ("--opt adam --ema-decay 0.9", "give a schedule"),
        ("--src-dict {apart}/src.txt", "does not fit the dictionary"),
        ("--enc-init {model} --enc-init-mods encoder=lower", "lacks lower."),
        ("--teacher {model} --multilingual true", "differs in `multilingual`"),
    ],
)
def test_refusals(refused, corpus, apart, hierarchical, tmp_path, flags, expected):
    words = [word.format(apart=apart, model=hierarchical) for word in flags.split()]
    assert expected in refused(*corpus.train_command(tmp_path, *words))


def test_options_that_lack_their_partner_are_named(train):
    flags = "--self-conditioning true --teacher-weight 0.1 --src-noise 0.1 --mt-weight 0"
    printed = train(*flags.split(), "--subword-sampling", 0.1, "--epochs", 1).printed
    warnings = "".join(line for line in printed.splitlines() if line.startswith("WARNING"))
    for name in ("self-conditioning", "teacher-weight", "src-noise", "subword sampling"):
        assert name in warnings


def test_a_run_does_not_go_on_without_its_teacher(train, trained, refused, corpus):
    run = train("--teacher", trained / "model.acc.best", "--epochs", 1)
    assert "the teacher changed" in refused(*corpus.train_command(run.folder, "--resume", "auto"))


def test_an_ensemble_needs_one_dictionary(refused, trained, hierarchical, corpus, tmp_path):
    other = shutil.copytree(trained, tmp_path / "other") / "model.json"
    other.write_text(other.read_text().replace('"D"', '"E"'))
    files = [corpus.json, "--model", hierarchical, "--result-label", tmp_path / "r.json"]
    member = ["--ensemble", other.with_name("model.acc.best")]
    assert "in its dictionary" in refused(*DECODERS["st"], *files, *member)
