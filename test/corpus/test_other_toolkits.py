"""Corpora as MuST-C, fairseq, NeMo, lhotse, Common Voice and Hugging Face ship them."""

import pytest

import forms
import tones
from espst.kaldi.tables import read_table
from running import run
from toy import read_json

LANGUAGES = "--src-lang", "mdw", "--tgt-lang", "fr"


@pytest.fixture
def sets(tmp_path):
    sounds = {
        own: tones.write(tmp_path / f"{own}.wav", tones.say(own)) for own in tones.sentences(8)
    }
    rows = [
        forms.Row(path, f"ma {own}", f'"{own}", dit-il \\ là', "ana")
        for own, path in sounds.items()
    ]
    return {"train": rows[:4], "dev": rows[4:6], "test": rows[6:]}


@pytest.fixture
def tables(espst, tmp_path):
    """Return the data directories' tables, all but wav.scp."""

    def read(corpus, *flags, name="data"):
        espst("make_data", tmp_path / name, "--corpus", corpus, *(flags or LANGUAGES))
        files = (path for path in (tmp_path / name).glob("*/*") if path.is_file())
        return {f"{p.parent.name}/{p.name}": read_table(p) for p in files if p.name != "wav.scp"}

    return read


@pytest.mark.parametrize("form", forms.FORMS)
def test_each_form_gives_its_table_s_data(form, sets, tables, espst, tmp_path):
    corpus = form(sets, tmp_path / "corpus")
    assert tables(corpus) == tables(forms.table(sets, tmp_path), name="expected")
    assert "train       4 utterances" in espst("new", tmp_path / "recipe", "--corpus", corpus)
    if form in (forms.must_c, forms.nemo, forms.common_voice):
        assert "src_lang=mdw\ntgt_lang=fr" in (tmp_path / "recipe/run.sh").read_text()


@pytest.mark.full
@pytest.mark.usefixtures("forked")
def test_each_form_of_mboshi_gives_its_table_s_json(espst, shared, tmp_path):
    def row(path):
        texts = (path.with_suffix(end).read_text("utf-8").strip() for end in (".mb", ".fr"))
        return forms.Row(path, *texts, path.name.partition("_")[0])

    train, dev = (
        list(map(row, sorted((shared / "mboshi-sample").glob(f"*/{name}/*.wav"))))
        for name in ("train", "dev")
    )
    sets, results = {"train": train[5:], "dev": train[:5], "test": dev}, []
    for form in (forms.table, *forms.FORMS):
        recipe = tmp_path / form.__name__ / "recipe"
        corpus = form(sets, recipe.with_name("corpus"))
        espst("new", recipe, "--corpus", corpus, *LANGUAGES, "--pretrained", "none")
        run(recipe, "--stop-stage", 2, "--nj", 1, "--speeds", "")
        results.append(
            {p.relative_to(recipe): read_json(p) for p in recipe.glob("dump/*/*/data_*.json")}
        )
    assert sum(len(own["utts"]) for own in results[0].values()) == len(train) + len(dev)
    assert all(own == results[0] for own in results)


def test_parts_of_a_recording_keep_their_times(sets, tables, tmp_path):
    talk = tones.write(tmp_path / "talk.wav", tones.hiss(4))
    row = forms.Row(talk, "ma", "bonjour", "ana")
    for form in (forms.must_c, forms.fairseq, forms.nemo, forms.lhotse):
        form(sets, tmp_path / form.__name__)
    own = tmp_path / "must_c/mdw-fr/data/tst-COMMON"
    forms.copied([row], own / "wav")
    texts = {"yaml": "- {duration: 1.5, offset: 2, wav: talk.wav}", "mdw": "ma", "fr": "bon\rjour"}
    for suffix, text in texts.items():
        forms.write(own / f"txt/tst-COMMON.{suffix}", [text])
    lines = "id\taudio\tn_frames\ttgt_text", f"x\t{talk}:32000:24000\t24000\tbonjour"
    forms.write(tmp_path / "fairseq/test_st.tsv", lines)
    record = {"audio_filepath": "../talk.wav", "offset": 2, "duration": 1.5, "text": "bonjour"}
    forms.write(tmp_path / "nemo/test_manifest.json", [record])
    forms.write(tmp_path / "lhotse/mboshi_cuts_test.jsonl.gz", [forms.cut(row, 2, 1.5)])
    for name in ("must_c", "fairseq", "nemo", "lhotse"):
        found = tables(tmp_path / name, name=f"{name}.data")["test/segments"]
        assert found == {"talk_00002000": "talk 2.0 3.5"}, name


def test_further_test_sets_stay_apart(sets, espst, tables, tmp_path):
    corpus = forms.must_c(
        sets | {"test": sets["test"][:1], "tst-HE": sets["test"][1:]}, tmp_path / "c"
    )
    (corpus / "mdw-fr/data/tst-HE/txt/tst-HE.fr").unlink()
    espst("new", tmp_path / "recipe", "--corpus", corpus)
    assert 'test_sets="test tst-HE"' in (tmp_path / "recipe/run.sh").read_text()
    found = tables(corpus)
    assert (len(found["test/text"]), [*found["tst-HE/text"].values()]) == (1, [""])


def test_common_voice_alone_has_one_text(sets, tables, tmp_path):
    for name, rows in (sets | {"invalidated": sets["test"]}).items():
        lines = (
            f"ana\t{row.audio.name}\t{row.translation}"
            for row in forms.copied(rows, tmp_path / "cv/clips")
        )
        forms.write(tmp_path / f"cv/{name}.tsv", ["client_id\tpath\tsentence", *lines])
    found = tables(tmp_path / "cv", "--tgt-lang", "fr")
    assert {*found["train/text"].values()} == {row.translation for row in sets["train"]}


def damage(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))


@pytest.mark.parametrize(
    ("form", "file", "old", "new", "expected"),
    [
        (forms.must_c, "*/*/dev/txt/dev.fr", b"\n", b" ", "dev.fr: has 1 lines for the 2 segments"),
        (forms.must_c, "*/*/dev/txt/dev.yaml", b"}", b"", "is not valid YAML"),
        (
            forms.must_c,
            "*/*/dev/txt/dev.yaml",
            b"offset: 0",
            b"offset: -1",
            "dev.yaml:1: it starts at -1",
        ),
        (forms.fairseq, "dev_st.tsv", b".wav:0:", b".npy:0:", "holds features"),
        (forms.nemo, "dev_manifest.json", b"{", b'{"offset": "n/a", ', "offset 'n/a' is no time"),
        (forms.nemo, "dev_manifest.json", b"}", b"", "dev_manifest.json:1: is not a JSON object"),
        (forms.nemo, "dev_manifest.json", b'"fr"', b'"de"', "translates mdw to de, mdw to fr"),
        (
            forms.audio_folder,
            "*/test/metadata.csv",
            b".wav",
            b".gone",
            "metadata.csv:2: there is no file",
        ),
        (forms.parquet_files, "data/test*", b"PAR1", b"", "is damaged, or a Git LFS pointer"),
        (forms.lhotse, "*_dev.*", b"\x1f\x8b", b"", "dev.jsonl.gz: is damaged"),
    ],
)
def test_a_fault_is_named_and_nothing_is_left(
    form, file, old, new, expected, sets, refused, tmp_path
):
    corpus = form(sets, tmp_path / "corpus")
    damage(next(corpus.glob(file)), old, new)
    assert expected in refused("new", tmp_path / "recipe", "--corpus", corpus)
    assert not (tmp_path / "recipe").exists()


def test_a_cut_s_command_is_shown_and_not_run(sets, refused, tmp_path):
    corpus, cut = forms.lhotse(sets, tmp_path / "corpus"), forms.cut(sets["test"][0])
    cut["recording"]["sources"][0] |= {"type": "command", "source": f"touch {tmp_path}/ran"}
    forms.write(corpus / "mboshi_cuts_test.jsonl.gz", [cut])
    assert "give --pipes true" in refused("new", tmp_path / "recipe", "--corpus", corpus)
    assert not (tmp_path / "ran").exists()
