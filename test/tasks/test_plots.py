"""The plots of st_train.py show what they should."""

import numpy as np
import pytest
from matplotlib.image import imread

from espst.training.extensions.figure_report import FigureReport
from toy import read_events, read_json, same_weights


@pytest.fixture
def figures(monkeypatch):
    """The axes of each plot that was saved last, by name."""
    saved, save = {}, FigureReport._save_plot

    def spy(report, plot, trainer):
        saved[plot.name] = plot.figure.axes[0]
        save(report, plot, trainer)

    monkeypatch.setattr(FigureReport, "_save_plot", spy)
    return saved


def labels(texts):
    return [text.get_text() for text in texts]


def test_each_plot_shows_the_run(train, figures, corpus):
    run = train("--num-save-attention", 2, "--num-save-ctc", 1, "--plot-time-share", 0, plots=True)
    files = ["acc", "bleu", "cer", "grad_flow", "grad_norm", "loss", "lr"]
    examples = "att_ws/utt00", "att_ws/utt01", "ctc_prob/utt00"
    files += [f"{name}.ep.{epoch}" for name in examples for epoch in (1, 2)]
    assert set(run.folder.rglob("*.png")) == {run.folder / f"{name}.png" for name in files}
    assert all(imread(run.folder / f"{name}.png").std() > 0.05 for name in files)

    for name in ("loss", "acc", "bleu"):
        lines = {line.get_label(): line for line in figures[name].lines}
        assert f"validation/main/{name}" in lines
        for key, line in lines.items():
            assert line.get_xydata().tolist() == [[1, run.column(key)[0]], [2, run.column(key)[1]]]

    utterance = read_json(corpus.json)["utts"]["utt00"]
    frames = (utterance["input"][0]["shape"][0] - 3) // 4
    tokens = utterance["output"][0]["token"].replace("<space>", "␣").split()
    assert labels(figures["att_ws/utt00"].get_yticklabels()) == [*tokens, "<eos>"]
    assert figures["att_ws/utt00"].images[0].get_array().shape == (len(tokens) + 1, frames)

    posteriors = np.array([line.get_ydata() for line in figures["ctc_prob/utt00"].lines])
    assert posteriors.shape[1] == frames
    assert (posteriors.sum(axis=0) > 0.5).all()
    assert (posteriors.sum(axis=0) < 1.001).all()

    layers = labels(figures["grad_flow"].get_yticklabels())
    assert {"encoder.encoders.0", "decoder.decoders.0", "ctc.ctc_lo"} <= set(layers)
    assert all(bar.get_width() > 0 for bar in figures["grad_flow"].patches)


def test_named_utterances_at_every_epoch_leave_training_unchanged(train, corpus, tmp_path):
    name = "../$\\x$ <b>語"
    path = corpus.edited(tmp_path / "odd.json", lambda utts: utts.update({name: utts.pop("utt07")}))
    common = ["--valid-json", path, "--dropout-rate", 0.1]
    run = train(*common, "--plot-utts", name, "--plot-time-share", 1, plots=True)
    escaped = "%2E.%2F%24%5Cx%24%20%3Cb%3E語"
    assert (
        run.names("att_ws/*")
        == run.names("ctc_prob/*")
        == [f"{escaped}.ep.{n}.png" for n in (1, 2)]
    )
    unplotted = train(*common, out="unplotted")
    assert same_weights(run.weights("snapshot.ep.2"), unplotted.weights("snapshot.ep.2"))


def test_tensorboard_has_the_log_and_the_figures(train, tmp_path):
    run = train("--tensorboard-dir", tmp_path / "board", "--num-save-attention", 1, plots=True)
    values = read_events(tmp_path / "board")
    losses = {step: value.simple_value for step, value in values if value.tag == "main/loss"}
    assert losses == pytest.approx(dict(zip([5, 10], run.column("main/loss"), strict=True)))
    images = {value.tag for _, value in values if value.image.width}
    assert {"att_ws/utt00", "ctc_prob/utt00", "grad_flow", "loss"} <= images
    texts = {value.tag: b"".join(value.tensor.string_val) for _, value in values}
    assert b"    adim: 32\n" in texts["options/text_summary"]
    assert b"REF: " in texts["validation/sample/text_summary"]
    assert "main/grad_norm" in texts
