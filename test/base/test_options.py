from dataclasses import dataclass
from pathlib import Path

import pytest

from espst import InputError
from espst.base.options import build, flatten, inert, option, unsupported
from espst.bin.parser import parse


@dataclass(frozen=True, kw_only=True)
class Inner:
    rate: float = option("a rate", 0.5, low=0, high=1)
    subsample: str = option("looks like a number", "1")


@dataclass(frozen=True, kw_only=True)
class Outer:
    size: int = option("a size", 1, aliases=("--batch-seqs", "-b"))
    resume: Path | None = option("may be bare", None, bare=True)
    noise: bool = option("a switch", False)
    mods: tuple[str, ...] = option("a list", ())
    debugmode: int = inert(1)
    lm_weight: float = unsupported(0.0)
    inner: Inner


@pytest.fixture
def parsed(tmp_path):
    def run(config, *argv):
        path = tmp_path / "c.yaml"
        path.write_bytes(config if isinstance(config, bytes) else config.encode())
        return parse(Outer, ["--config", str(path), *argv], "test", "", configs=True)

    return run


def test_yaml_values_are_read_as_meant(parsed):
    options = parsed(
        "rate: 1e-6\nsubsample: 1_2_2_1_1\nlm_weight: 0\nmods: 'att., dec.'\nnoise: yes"
    )
    assert options.inner == Inner(rate=1e-6, subsample="1_2_2_1_1")
    assert options.mods == ("att.", "dec.")
    assert options.noise is True


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(parsed, encoding):
    assert parsed("size: 3\r\nrate: 0.25 # é\r\n".encode(encoding)) == parsed("size: 3\nrate: 0.25")


def test_later_configs_and_the_command_line_override(parsed, tmp_path):
    (tmp_path / "2.yaml").write_text("size: 2\nrate: 0.2")
    options = parsed(
        "size: 1\nrate: 0.1\nsubsample: a", "--config2", str(tmp_path / "2.yaml"), "-b", "3"
    )
    assert (options.size, options.inner.rate, options.inner.subsample) == (3, 0.2, "a")


def test_bare_flags(parsed):
    options = parsed("resume:\n", "--resume", "--noise", "--batch_seqs=4")
    assert (options.resume, options.noise, options.size) == (None, True, 4)
    assert parsed("resume: x", "--resume", "").resume is None


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("size: 1\nrale: 0.1", r"c.yaml:2: unknown option 'rale'; did you mean rate\?"),
        ("\nsize: 1.5", "c.yaml:2: size: '1.5' is not a whole number"),
        ("rate: 0,1", "write decimals with a point"),
        ("rate: 2", "the most is 1"),
        ("rate: nan", "not a finite number"),
        ("noise: maybe", "neither true nor false"),
        ("lm-weight: 0.7", "lm-weight: espst does not have this feature"),
        ("size: [1", "not valid YAML"),
        ("size:1", "expected `key: value`"),
        ("size: {a: 1}", "takes a plain value"),
        ("size: !!python/object/apply:os.getpid [x]", "has a tag"),
        ("size: " + "[" * 5000, "nested deeper than 50"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_config_is_refused_with_its_line(parsed, config, expected):
    with pytest.raises(InputError, match=expected):
        parsed(config)


def test_a_misspelt_flag_gets_a_suggestion(parsed):
    with pytest.raises(InputError, match=r"unknown option --sise; did you mean --size"):
        parsed("", "--sise", "3")


def test_flattened_options_build_the_same_ones(parsed):
    options = parsed("rate: 0.125\nmods: [a, b]\nresume: x/y")
    assert build(Outer, flatten(options)) == options
