"""Write the results of `espst translate` as text, JSON or subtitles, to files or stdout."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path

from tqdm import tqdm

from espst.annotations import subtitles
from espst.annotations.result import Result
from espst.base.errors import InputError
from espst.base.paths import names_folder
from espst.base.writing import keeping_earlier, to_json

SUFFIXES = {"text": ".txt", "json": ".json"} | {name: f".{name}" for name in subtitles.WRITERS}


@dataclass(frozen=True)
class OutputWriter:
    """Writes results to `output`: a file, a folder (a file per recording), or None for stdout."""

    format: str
    output: Path | None
    is_folder: bool
    named: bool  # each line of text starts with its recording's name

    @classmethod
    def plan(cls, format: str | None, output: str | None, files: Sequence[str]) -> "OutputWriter":
        path = Path(output) if output and output != "-" else None
        by_suffix = {suffix: name for name, suffix in SUFFIXES.items()}
        is_folder = bool(path and names_folder(str(output)))
        suffix = path.suffix.lower() if path and not is_folder else ""
        if suffix and suffix not in by_suffix and (not format or (path and path.is_file())):
            raise InputError(
                f"--output: {path} is no name for a result; end it in {', '.join(by_suffix)}"
            )
        format = format or by_suffix.get(suffix, "text")
        apart = format in subtitles.WRITERS and len(files) > 1
        if apart and not is_folder:
            if path is None or path.suffix or path.exists():
                raise InputError("subtitles take a file for each recording; give --output FOLDER/")
            is_folder = True
        return cls(format, path, is_folder, len(files) > 1 and not is_folder)

    def check(self, files: Sequence[str], model: str) -> None:
        """Before decoding, refuse outputs that would overwrite an input or cannot be written."""
        if self.output is None:
            return
        targets = Counter(map(self._target, files if self.is_folder else files[:1]))
        if repeated := [target for target, count in targets.items() if count > 1]:
            raise InputError(f"{repeated[0]}: two recordings would go there; give them separately")
        inputs = {Path(name).resolve() for name in [*files, model]}
        if clashes := [target for target in targets if target.resolve() in inputs]:
            raise InputError(f"{clashes[0]}: is an input; give another --output")
        next(iter(targets)).parent.mkdir(parents=True, exist_ok=True)

    def _target(self, name: str) -> Path:
        assert self.output is not None
        own = Path(name).stem + SUFFIXES[self.format]
        return self.output / own if self.is_folder else self.output

    @contextmanager
    def opened(self) -> Iterator[Callable[[Result], None]]:
        """Yield a function that writes a result. A single output file appears only on success."""
        if self.is_folder:
            yield self._write_apart
            return
        output = keeping_earlier(self.output) if self.output else nullcontext(sys.stdout.buffer)
        with output as file:

            def write(*results: Result) -> None:
                with tqdm.external_write_mode():
                    file.write(self._encoded(results))
                    file.flush()

            held: list[Result] = []  # JSON is one list, written after the last result
            yield held.append if self.format == "json" else write
            if held:
                write(*held)

    def _write_apart(self, result: Result) -> None:
        with keeping_earlier(self._target(str(result.path))) as file:
            file.write(self._encoded([result]))

    def _encoded(self, results: Sequence[Result]) -> bytes:
        return self._render(results).encode("utf-8", "surrogateescape")

    def _render(self, results: Sequence[Result]) -> str:
        if self.format == "json":
            entries = [{"path": r.path, "text": r.text} | asdict(r) for r in results]
            return to_json(entries, sort_keys=False)
        if self.format == "text":
            return "".join(map(self._lines, results))
        return "".join(subtitles.render(self.format, r.segments, r.duration) for r in results)

    def _lines(self, result: Result) -> str:
        name = " ".join(str(result.path).replace("\t", " ").splitlines()) + "\t"
        name = name if self.named else ""
        return "".join(f"{name}{segment.text}\n" for segment in result.segments)
