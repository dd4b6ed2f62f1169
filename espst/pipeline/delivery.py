"""Write results in the form, and to the place, that `espst translate` was asked for."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tqdm import tqdm

from espst.base.errors import InputError
from espst.base.writing import open_whole, to_json, write_text
from espst.pipeline.result import Result

SUFFIXES = {"text": ".txt", "json": ".json", "srt": ".srt", "vtt": ".vtt"}


@dataclass(frozen=True)
class Delivery:
    """`output` is a file, a folder with a file for each recording, or None for standard output."""

    form: str
    output: Path | None
    is_folder: bool
    named: bool  # a line of text says which recording it is from

    @classmethod
    def plan(cls, form: str | None, output: str | None, files: Sequence[str]) -> "Delivery":
        path = Path(output) if output and output != "-" else None
        by_suffix = {suffix: name for name, suffix in SUFFIXES.items()}
        is_folder = bool(path and (path.is_dir() or str(output).endswith("/")))
        suffix = path.suffix.lower() if path and not is_folder else ""
        if suffix and suffix not in by_suffix and (not form or (path and path.is_file())):
            raise InputError(
                f"--output: {path} is no name for a result; end it in {', '.join(by_suffix)}"
            )
        form = form or by_suffix.get(suffix, "text")
        apart = form in ("srt", "vtt") and len(files) > 1
        if apart and not is_folder:
            if path is None or path.suffix or path.exists():
                raise InputError("subtitles take a file for each recording; give --output FOLDER/")
            is_folder = True
        return cls(form, path, is_folder, len(files) > 1 and not is_folder)

    def check(self, files: Sequence[str], model: str) -> None:
        """Refuse now whatever would overwrite an input, or fail after the work."""
        if self.output is None:
            return
        targets = Counter(map(self._target, files if self.is_folder else files[:1]))
        if repeated := [target for target, count in targets.items() if count > 1]:
            raise InputError(f"{repeated[0]}: two recordings would go there; give them separately")
        inputs = {Path(name).resolve() for name in [*files, model]}
        if clashes := [target for target in targets if target.resolve() in inputs]:
            raise InputError(f"{clashes[0]}: is an input; give another --output")
        for name in files if self.is_folder else ():
            if (target := self._target(name)).exists() and Path(
                name
            ).resolve().parent == self.output.resolve():
                raise InputError(
                    f"{target}: lies beside its recording, and may be someone's work; "
                    "remove it, or give another --output"
                )
        next(iter(targets)).parent.mkdir(parents=True, exist_ok=True)

    def _target(self, name: str) -> Path:
        assert self.output is not None
        own = Path(name).stem + SUFFIXES[self.form]
        return self.output / own if self.is_folder else self.output

    def write(self, results: Iterable[Result]) -> None:
        if self.is_folder:
            for result in results:
                write_text(self._target(str(result.path)), "".join(self._parts([result])))
        elif self.output:
            with open_whole(self.output) as file:
                file.writelines(p.encode("utf-8", "surrogateescape") for p in self._parts(results))
        else:
            for part in self._parts(results):
                with tqdm.external_write_mode():
                    sys.stdout.buffer.write(part.encode("utf-8", "surrogateescape"))
                    sys.stdout.flush()

    def _parts(self, results: Iterable[Result]) -> Iterable[str]:
        if self.form == "json":
            entries = [{"path": r.path, "text": r.text} | asdict(r) for r in results]
            return [to_json(entries, sort_keys=False)]
        return map({"text": self._lines, "srt": Result.srt, "vtt": Result.vtt}[self.form], results)

    def _lines(self, result: Result) -> str:
        name = (
            " ".join(str(result.path).replace("\t", " ").splitlines()) + "\t" if self.named else ""
        )
        return "".join(f"{name}{segment.text}\n" for segment in result.segments)
