"""Write results in any of their formats, to files or to standard output."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from espst.annotations.formats import ONE_RECORDING, STREAMED, SUFFIXES, render
from espst.annotations.result import Result
from espst.base.errors import InputError
from espst.base.paths import names_folder
from espst.base.writing import keeping_earlier

_BY_SUFFIX = {suffix.lower(): name for name, suffix in SUFFIXES.items()}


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
        is_folder = bool(path and names_folder(str(output)))
        suffix = path.suffix.lower() if path and not is_folder else ""
        if suffix and suffix not in _BY_SUFFIX and (not format or (path and path.is_file())):
            raise InputError(
                f"--output: {path} is no name for a result; "
                f"end it in {', '.join(SUFFIXES.values())}"
            )
        kinds = {Path(name).suffix.lower() for name in files}
        suffix = kinds.pop() if is_folder and kinds in ({".eaf"}, {".textgrid"}) else suffix
        format = format or _BY_SUFFIX.get(suffix, "text")
        if format in ONE_RECORDING and len(files) > 1 and not is_folder:
            if path is None or path.suffix or path.exists():
                raise InputError(f"{format} takes a file for each recording; give --output FOLDER/")
            is_folder = True
        if format == "xlsx" and path is None:
            raise InputError("a workbook cannot be printed; give --output FILE.xlsx")
        return cls(format, path, is_folder, len(files) > 1 and not is_folder)

    def check(self, files: Sequence[str], *others: str | Path) -> None:
        """Before decoding, refuse outputs that would overwrite an input or cannot be written."""
        if self.output is None:
            return
        targets = Counter(map(self._target, files if self.is_folder else files[:1]))
        if repeated := [target for target, count in targets.items() if count > 1]:
            raise InputError(f"{repeated[0]}: two recordings would go there; give them separately")
        inputs = set(map(_identity, map(Path, [*files, *others])))
        if clashes := [target for target in targets if _identity(target) in inputs]:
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
                    file.write(render(self.format, results, self._folder, self.named))
                    file.flush()

            held: list[Result] = []
            yield write if self.format in STREAMED else held.append
            if held:
                write(*held)

    @property
    def _folder(self) -> Path:
        return (self.output if self.is_folder else self.output.parent) if self.output else Path()

    def _write_apart(self, result: Result) -> None:
        name = result.annotations.path if result.annotations else result.path
        with keeping_earlier(self._target(str(name))) as file:
            file.write(render(self.format, [result], self._folder))


def _identity(path: Path) -> object:
    """On a Mac, story.eaf and Story.eaf are one file."""
    return path.stat()[1:3] if path.is_file() and path.stat().st_ino else path.resolve()
