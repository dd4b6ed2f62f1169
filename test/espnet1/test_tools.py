"""The tools that only ESPnet1's recipes call.

No package holds Kaldi's, Moses's or ESPnet1's scripts, so CASES has what the real ones wrote for
these files. The programs that `make references` installs are compared directly.
"""

import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import kaldiio
import numpy as np
import pytest
import soundfile

from espst.kaldi.tables import read_table

FILES = {
    "d/utt2spk": "a1 a\na2 a\na3 a\nb1 b\nb2 b\nc1 c\n",
    "d/spk2utt": "a a1 a2 a3\nb b1 b2\nc c1\n",
    "d/text": "a1 yes\na2 yes\na3 no\nb1 yes\nb2 yes\nc1 yes\n",
    "d/wav.scp": "r r.wav\n",
    "d/segments": "a1 r 0.1 2\na2 r 2.1 4\na3 r 5 6.5\nb1 r 7 8\nb2 r 8 9\nc1 r 10 11.25\n",
    "c.en": "The US helps us , and the cat sat .\n\nThey see the US . The end\nhi\n",
    "c.de": "The US helps us and the cat sat .\nleer\nthey see  the us . The end.\na b c\n",
    "model": "the (2/2)\nUS (2/3) us (1)\n",
    "cased": "&quot; Us US us US 1 . Us\n",
    "odd": "a\u200bb\tc\n",
}
# A command, the file that it writes or None for standard output, and the lines, joined by bars.
CASES = [
    (
        "copy_data_dir.sh --utt-suffix -en --spk-prefix x --validate_opts --no-wav d o",
        "o/spk2utt",
        "xa a1-en a2-en a3-en|xb b1-en b2-en|xc c1-en",
    ),
    ("subset_data_dir.sh --speakers d 2 o", "o/spk2utt", "a a1 a2 a3|c c1"),
    ("remove_dup_utts.sh 2 d o", "o/text", "a3 no|b1 yes|c1 yes"),
    (
        "modify_speaker_info.sh --seconds-per-spk-max 3.5 d o",
        "o/spk2utt",
        "a-1 a1|a-2 a2 a3|b-1 b1 b2|c-1 c1",
    ),
    (
        "modify_speaker_info.sh --utts-per-spk-max 4 --respect-speaker-info false d o",
        "o/spk2utt",
        "speaker-1 a1 a2 a3 b1|speaker-2 b2 c1",
    ),
    ("get_utt2dur.sh d", "d/utt2dur", "a1 1.9|a2 1.9|a3 1.5|b1 1|b2 1|c1 1.25"),
    ("get_utt2num_frames.sh d", "d/utt2num_frames", "a1 188|a2 188|a3 148|b1 98|b2 98|c1 123"),
    (
        "extend_segment_times.py --start-padding=0.15 --end-padding=0.2 < d/segments",
        None,
        "a1 r 0 2.075|a2 r 2.075 4.2|a3 r 4.85 6.7|b1 r 6.85 8.025|b2 r 8.025 9.2|c1 r 9.85 11.35",
    ),
    ("shuffle_list.pl d/utt2spk", None, "a3 a|a1 a|b2 b|a2 a|c1 c|b1 b"),
    ("shuffle_list.pl --srand 7 < d/utt2spk", None, "b1 b|a3 a|a1 a|c1 c|b2 b|a2 a"),
    ("split_scp.pl d/utt2spk p1 p2 p3 p4", "p2", "a3 a|b1 b"),
    ("split_scp.pl -j 4 3 --one-based d/utt2spk", None, "b2 b"),
    ("text2vocabulary.py -s 3 -o words c.en", "words", "<unk> 1|The 2|US 3|the 4"),
    ("clean-corpus-n.perl -ratio 2 c en de o 1 8", "o.de", "they see the us . The end."),
    ("train-truecaser.perl --model new --corpus cased", "new", "US (2/3) us (1)"),
    (
        "truecase.perl --model model < c.de",
        None,
        "the US helps us and the cat sat .|leer|they see the us . the end.|a b c",
    ),
    (
        "multi-bleu.perl c.en < c.de",
        None,
        "BLEU = 45.32, 65.0/56.2/38.5/30.0 (BP=1.000, ratio=1.111, hyp_len=20, ref_len=18)",
    ),
    (
        "multi-bleu-detok.perl -lc c.en < c.de",
        None,
        "BLEU = 71.74, 76.2/76.5/71.4/63.6 (BP=1.000, ratio=1.167, hyp_len=21, ref_len=18)",
    ),
    ("remove-non-printing-char.perl < odd", None, "a b c"),
]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("d").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")


@pytest.mark.parametrize(("command", "written", "expected"), CASES, ids=[c[0] for c in CASES])
def test_a_tool_writes_what_the_real_one_does(espst, monkeypatch, command, written, expected):
    command, _, source = command.partition(" < ")
    given = io.BytesIO(FILES.get(source, "").encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(given))
    printed = espst(*shlex.split(command))
    assert "|".join((Path(written).read_text() if written else printed).splitlines()) == expected


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("copy_data_dir.sh d d", "is the source directory"),
        ("split_scp.pl model a b c", "model: has only 2 lines"),
        ("merge_scp2json.py --scps a:d/text b:model", "d/text lacks US, the"),
        ("merge_scp2json.py --scps a:d/text:print", "expected FIELD:TABLE"),
        ("merge_scp2json.py --scps a:d/text:shape", "d/text: a1: 'yes' is not of type shape"),
        ("get_reco2dur.sh d", "d/wav.scp: r: r.wav: No such file"),
        ("sph2pipe -f wav model", "model: is damaged, or not a SPHERE file"),
        ("sclite -r model trn -h model trn -o dtl", "invalid choice: 'dtl'"),
    ],
)
def test_bad_input_is_named(refused, command, message):
    assert message in refused(*command.split())


def test_unpaired_sentences_leave_no_output(refused):
    Path("c.de").write_text("one\n")
    assert "c.en has 4 lines and c.de has 1" in refused(
        "clean-corpus-n.perl", "c", "en", "de", "o", 1, 9
    )
    assert not Path("o.en").exists()


def test_make_absolute_follows_links(espst, tmp_path):
    Path("link").symlink_to("d")
    assert espst("make_absolute.sh", "link") == f"{tmp_path.resolve() / 'd'}\n"


def test_a_data_json_is_made_piece_by_piece(espst):
    kaldiio.save_ark("f.ark", {"u": np.zeros((3, 2), "f")}, scp="feats.scp")
    espst("feat_to_shape.sh", "--filetype", "", "--preprocess-conf", "", "feats.scp", "shape")
    Path("n").write_text("u 7\n")
    inputs = "--input-scps", "feat:feats.scp", "shape:shape:shape"
    espst("merge_scp2json.py", *inputs, "--output-scps", "t:n", "--scps", "utt2spk:n", "-O", "j")
    for key in ("olen", "odim", "text"):
        Path(key).write_text(espst("scp2json.py", "--key", key, "n"))
    assert json.loads(espst("addjson.py", "-i", "false", "j", "text", "olen", "odim"))["utts"] == {
        "u": {
            "input": [{"name": "input1", "feat": "f.ark:2", "shape": [3, 2]}],
            "output": [
                {"name": "target1", "t": "7"},
                {"name": "target2", "text": "7", "shape": [7, 7]},
            ],
            "utt2spk": "7",
        }
    }


@pytest.mark.parametrize("coding", ["PCM_16", "ULAW"])
def test_sph2pipe_keeps_a_channel_sample_for_sample(espst, coding):
    noise = np.random.default_rng(0).integers(-9000, 9000, (800, 2), np.int16)
    soundfile.write("a.sph", noise, 8000, coding, format="NIST")
    espst("sph2pipe", "-f", "wav", "-p", "-c", 2, "-t", "0.05:", "a.sph", "a.wav")
    assert np.array_equal(soundfile.read("a.wav")[0], soundfile.read("a.sph")[0][400:, 1])


@pytest.mark.full
def test_lengths_are_kaldis(espst, reference_program):
    soundfile.write("r.wav", np.zeros(29830), 16000)
    kaldiio.save_ark("f.ark", {"r": np.zeros((3, 2), "f")}, scp="d/feats.scp")
    Path("d/segments").unlink()
    for name, program, source in [
        ("utt2dur", "wav-to-duration", "wav.scp"),
        ("reco2dur", "wav-to-duration", "wav.scp"),
        ("utt2num_frames", "feat-to-len", "feats.scp"),
    ]:
        espst(f"get_{name}.sh", "d")
        subprocess.run([reference_program("kaldi", program), f"scp:d/{source}", "ark,t:real"])
        assert read_table(Path("d", name)) == read_table(Path("real"))


@pytest.mark.full
def test_error_rates_are_sclites(espst, reference_program):
    Path("ref").write_text("a b C d (s-1)\ne f (s-2)\ng (t-1)\nh (t-2)\n")
    Path("hyp").write_text("a x c (s-1)\n(s-2)\ng g (t-1)\n")
    flags = shlex.split("-r ref trn -h hyp trn -i rm -o all stdout")
    real = subprocess.check_output([reference_program("kaldi", "sclite"), *flags], text=True)

    def figures(report):
        rows = re.findall(r"^ *\| *(?:s|t|Sum/Avg) *\|.*\..*|^Scores:.*", report, re.M)
        return [re.findall(r"[\d.]+", row) for row in rows]

    assert len(figures(real)) == 6
    assert figures(espst("sclite", *flags)) == figures(real)
