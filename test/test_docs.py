"""The docs' examples run, and their links and public names exist."""

import re

import pytest

from espst import training
from espst.bin.commands import COMMANDS
from toy import CHECKOUT, read_json

PAGES = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("egs/*/*/RESULTS.md")]
TRAINER_PAGE = (CHECKOUT / "docs/trainer.md").read_text(encoding="utf-8")


def test_the_trainer_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (program,) = re.findall(r"```python\n(.*?)```", TRAINER_PAGE, re.S)
    exec(program, {})
    last = read_json("result/log")[-1]
    assert last["validation/main/acc"] > 0.9
    assert last["main/norm"] > 1
    assert (tmp_path / "result/snapshot.ep.5").exists()


@pytest.mark.parametrize("module", [training, training.extensions, training.triggers])
def test_every_public_name_is_documented(module):
    for name in module.__all__:
        assert getattr(module, name)
        assert name in TRAINER_PAGE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_command_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in COMMANDS if name not in text] == []
