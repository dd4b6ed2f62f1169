import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from hypothesis import settings

pytest.register_assert_rewrite("projects", "running", "serving", "side_tasks", "stored", "toy")

import fork_server  # noqa: E402
import toy  # noqa: E402
from espst.bin import main  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

# The models are tiny, and the tests run side by side.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(autouse=True)
def _seeded():
    """Random tensors must not depend on which tests a worker ran before."""
    torch.manual_seed(toy.SEED)


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    os.environ["ESPST_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """Reference files that are not part of the repository."""
    folder = Path(os.environ.get("ESPST_SHARED", toy.CHECKOUT.parent / "shared")).absolute()
    if not (folder / "espnet1").is_dir():
        pytest.skip(f"no reference files in {folder}; set ESPST_SHARED")
    return folder


@pytest.fixture
def validate(shared):
    """Check a file against ELAN's schema."""
    from lxml import etree

    schema = etree.XMLSchema(file=shared / "annotations/elan/EAFv3.0.xsd")
    return lambda path: schema.assertValid(etree.fromstring(path.read_bytes()))


@pytest.fixture(scope="session")
def browser():
    """Launch Chromium with some flags, for a `with` block."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    return lambda *flags: _launched(playwright, chromium, flags)


@contextmanager
def _launched(playwright, chromium, flags):
    with playwright.sync_playwright() as browsers:
        yield browsers.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture(scope="session")
def reference_program():
    """Find a program that `make references` installs."""
    folder = Path(os.environ.get("ESPST_REFERENCES", toy.CHECKOUT / ".references"))

    def find(package, name):
        if not (path := folder / package / "bin" / name).exists():
            pytest.skip(f"there is no {path}; run `make references`")
        return path

    return find


@pytest.fixture(scope="session")
def served():
    with fork_server.serving() as environment:
        yield environment


@pytest.fixture
def forked(served, monkeypatch):
    """Make the commands on PATH start at once. They draw no plots."""
    monkeypatch.setenv("PATH", served["PATH"])


@pytest.fixture
def in_stored_files(monkeypatch):
    monkeypatch.chdir(toy.STORED)  # the paths in its files are relative


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return toy.Corpus.make(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def trained(corpus, tmp_path_factory):
    """The folder of a model that has learnt the toy corpus. Tests must not change it."""
    out = tmp_path_factory.mktemp("trained")
    assert main.run(corpus.train_command(out, "--epochs", "40", "--keep-snapshots", "3")) == 0
    return out


@pytest.fixture
def espst(capsys):
    """Run a command that should succeed, and return all that it printed."""

    def run(*argv):
        capsys.readouterr()
        status = main.run([str(word) for word in argv])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.err + printed.out

    return run


@pytest.fixture
def refused(capsys):
    """Run a command that should fail with one message, and return that."""

    def run(*argv):
        capsys.readouterr()
        status = main.run([str(word) for word in argv])
        message = capsys.readouterr().err
        assert status != 0
        assert message.count(": error: ") == 1
        return message

    return run


@pytest.fixture
def train(corpus, espst, tmp_path, monkeypatch):
    """Train on the toy corpus. Drawing takes longer than training, so it is opt-in."""

    def run(*flags, out="out", plots=False, task="st"):
        with monkeypatch.context() as patch:
            if not plots:
                patch.setattr(toy.DRAW, lambda *_: None)
            printed = espst(*corpus.train_command(tmp_path / out, *flags, task=task))
        return toy.Run(tmp_path / out, printed)

    return run


@pytest.fixture
def decode(espst, corpus, tmp_path):
    """Decode into the folder `out`, and return each utterance's best output."""

    def run(task, model, *flags, data=None, out="decoded"):
        result = tmp_path / out / "data.1.json"
        files = [data or corpus.json_for(task), "--model", model, "--result-label", result]
        espst(*toy.DECODERS[task], *files, *flags)
        return {key: entry["output"][0] for key, entry in toy.read_json(result)["utts"].items()}

    return run
