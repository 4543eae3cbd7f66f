"""The code that makes a result, so that a rerun never shows one that other code made."""

import ast
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

import wattbound
from wattbound.core.files import read_text

_PACKAGE = Path(wattbound.__file__).parent


@cache
def this_build() -> str:
    """A hash of wattbound's source and shipped models, which tells apart even builds of one version."""
    digest = hashlib.sha256()
    for folder, _, names in sorted(os.walk(_PACKAGE, followlinks=True)):
        for path in (Path(folder, name) for name in sorted(names) if name.endswith((".py", ".safetensors"))):
            digest.update(path.relative_to(_PACKAGE).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _installed_folders() -> tuple[Path, ...]:
    ours = [_PACKAGE, *(path for path in _PACKAGE.iterdir() if path.is_symlink())]
    libraries = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    return tuple(folder.resolve() for folder in (*ours, *libraries))


def is_users(path: Path) -> bool:
    """Whether a file is the user's own, and not part of Python, a library, wattbound or the system."""
    path = path.resolve()
    installed = any(path.is_relative_to(folder) for folder in _installed_folders())
    system = path.parts[1:2] in (("proc",), ("sys",), ("dev",)) or {"__pycache__", "site-packages"} & set(path.parts)
    return not installed and not system and path.is_file()


def file_hash(path: str) -> str | None:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def sources_of(file: Path) -> tuple[dict[str, str], list[str]]:
    """A method's file and the modules beside it that it imports, by relative path; and the libraries' versions."""
    folder = file.parent
    sources = dict[str, str]()
    libraries = set[str]()
    waiting = [file]
    while waiting:
        path = waiting.pop()
        if (name := path.relative_to(folder).as_posix()) in sources:
            continue
        sources[name] = read_text(path)
        for module in _imports(sources[name]):
            beside = [*folder.glob(f"{module}.py"), *folder.glob(f"{module}/**/*.py")]
            if module not in sys.stdlib_module_names and module != "wattbound":
                distributions = _distributions().get(module, [])
                libraries.update(f"{library} {version(library)}" for library in distributions)
                waiting += [] if distributions else beside
    return dict(sorted(sources.items())), sorted(libraries)


_distributions = cache(packages_distributions)


def _imports(source: str) -> Iterator[str]:
    """The top-level modules that are imported anywhere in the source."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
