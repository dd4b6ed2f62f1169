"""Find the source of a user's own classes without importing it, to notice when it changes."""

import ast
import functools
import importlib.metadata
import importlib.util
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from espst.base.digests import digest_of
from espst.base.paths import portable


@functools.cache
def registered_families() -> dict[str, str]:
    """Return the `package.module:Class` of each family that an installed package registers."""
    return {own.name: own.value for own in importlib.metadata.entry_points(group="espst.families")}


def user_classes(options: Mapping[str, object]) -> list[str]:
    """Return each `package.module:Class` that a training's flattened options name."""
    model, extensions = str(options.get("model_module")), options.get("extensions")
    calls = extensions if isinstance(extensions, list) else ()
    names = [registered_families().get(model, model), *(call.split("(")[0] for call in calls)]
    return [name.strip() for name in names if ":" in name and not name.startswith("espnet.")]


def code_digests(options: Mapping[str, object]) -> dict[str, str]:
    """Comments, docstrings and layout do not count, so that tidying the code retrains nothing."""
    sources = ((name, class_sources(name)) for name in user_classes(options))
    return {
        f"the code of {name}": digest_of(sorted(map(_bare_code, files)))
        for name, files in sources
        if files
    }


def class_sources(name: str) -> list[Path]:
    """Return the file of `package.module:Class`, and the user's own files that it imports."""
    parts, spec = name.partition(":")[0].split("."), None
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(parts[0])  # a top-level name is found without running it
    places = spec and (spec.submodule_search_locations or [spec.origin or ""])
    if not places or not (place := next(iter(places))):
        return []
    root = Path(place).parent
    package = parts[0] if root.name in ("site-packages", "dist-packages") else None
    files = with_imports(list(_module_files(root, parts)), root, package)
    return [portable(file, Path()) for file in files]  # so that a project's copy reads its own


def with_imports(files: list[Path], root: Path, package: str | None = None) -> list[Path]:
    """Add the modules in `root`, or only those of its `package`, that the files import."""
    for file in files:  # which grows
        for parts in _imports(file, root):
            if parts[:1] != ["espst"] and package in (None, *parts[:1]):
                files += [own for own in _module_files(root, parts) if own not in files]
    return files


def _module_files(root: Path, parts: list[str]) -> Iterator[Path]:
    for count in range(1, len(parts) + 1):
        stem = root.joinpath(*parts[:count])
        yield from filter(Path.is_file, (Path(f"{stem}.py"), stem / "__init__.py"))


def _imports(file: Path, root: Path) -> Iterator[list[str]]:
    for node in ast.walk(_parsed(file)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = file.relative_to(root).parts[: -node.level] if node.level else ()
            module = [*above, *filter(None, (node.module or "").split("."))]
            yield from ([*module, alias.name] for alias in node.names)


def _parsed(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # importing it will show where
        return ast.parse("")


def _bare_code(file: Path) -> str:
    tree = _parsed(file)
    for node in ast.walk(tree):
        is_scope = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if is_scope and ast.get_docstring(node):  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return ast.unparse(tree)
