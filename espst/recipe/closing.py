"""What a recipe says at its end: the scores, some examples, and what to do next."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from espst.base.lines import split_lines
from espst.base.reading import read_text
from espst.evaluation.summary import SUMMARY, read_summary
from espst.evaluation.verdict import figures, verdict
from espst.models.config import MODEL_JSON, ModelConfig
from espst.recipe.description import Recipe
from espst.recipe.moving_aside import LATEST_PACK
from espst.translate.memory import TranslationMemory

_EXAMPLES, _FEW = 3, 20


def closing_lines(recipe: Recipe) -> Iterator[str]:
    run = Path(recipe["expdir"])
    summary = read_summary(run / SUMMARY)
    scored = {name: own for name, own in summary.items() if figures(own)}
    if scored and all(
        own.get("scored") and own["empty"] == own["scored"] for own in scored.values()
    ):
        yield "the model gave no text for any test utterance; it needs more data or more epochs"
    else:
        yield ""
        yield from (f"{name}: {figures(own)}" for name, own in scored.items())
        for own in [*scored.values()][:1]:
            yield from _examples((run / own["result"]).parent, recipe)
            yield from [verdict(own), ""]
        verb = "transcribe" if recipe["task"] == "asr" else "translate"
        yield f"use the model:  espst {verb} --model {LATEST_PACK} {_own_class(run)}RECORDING"
    yield f"see the run:    espst report {shlex.quote(str(run))}"


def _texts(folder: Path, prefix: str) -> dict[str, tuple[str, str]]:
    """Return each utterance's reference and hypothesis, if it has the former."""
    paths = [folder / f"{prefix}{name}.txt" for name in ("id", "reference", "hypothesis")]
    columns = [split_lines(read_text(path)) for path in paths if all(map(Path.is_file, paths))]
    return {key: (right, found) for key, right, found in zip(*columns, strict=False) if right}


def _examples(folder: Path, recipe: Recipe) -> Iterator[str]:
    """They are spread evenly over the set, not chosen for being good."""
    own = _texts(folder, "")
    sides = {"said": _texts(folder, "transcript."), "meant": own}
    sides = {"said": own} if recipe["task"] == "asr" else sides
    memory = TranslationMemory.of_recipe(Path(), recipe["src_lang"], recipe["tgt_lang"])
    for key in [*own][len(own) // (2 * _EXAMPLES) :: max(len(own) // _EXAMPLES, 1)][:_EXAMPLES]:
        yield ""
        for label, texts in sides.items():
            if key in texts:
                yield from (f"  {label + ':':<7}{texts[key][0]}", f"  model: {texts[key][1]}")
        if memory and key in sides["said"] and (pair := memory.nearest(sides["said"][key][1])):
            yield f"  nearest in the corpus: {pair}"
    yield ""
    if 0 < len(own) < _FEW:
        yield f"The test set has only {len(own)} utterances, so these scores are rough."


def _own_class(run: Path) -> str:
    """A pack's class is imported only if it is named again."""
    path = run / "results" / MODEL_JSON
    name = str(ModelConfig.read(path).arguments.get("model_module")) if path.is_file() else ""
    return f"--model-module {name} " if ":" in name and not name.startswith("espnet.") else ""
