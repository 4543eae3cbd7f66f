"""Writing files. Each is written whole or not at all, and never over a file that the command reads."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from wattbound.core.compression import codec_of
from wattbound.core.errors import InputError
from wattbound.core.files import FilePath
from wattbound.core.schema import Document
from wattbound.core.watching import watching_reads

_STANDARD_STREAMS = (0, 1, 2)
# The outputs of the running command that it has also tried to read.
_also_read: set[Path] = set()


@contextmanager
def planned(*outputs: FilePath | None) -> Iterator[None]:
    """Before long work begins, refuse outputs that cannot be written. During it, refuse one that is also read."""
    targets: dict[Path, FilePath] = {}
    for path in filter(None, outputs):
        if (target := _target(path)) in targets:
            raise _in_use(path)
        targets[target] = path
    existing = {target: target.stat() for target in targets if target.exists()}

    def on_read(file: str) -> None:
        with suppress(OSError):
            found = Path(file).stat()
            for target, status in existing.items():
                if os.path.samestat(status, found):
                    _also_read.add(target)
                    raise _in_use(targets[target])

    with ExitStack() as stack:
        stack.callback(_also_read.difference_update, existing)
        if existing:
            stack.enter_context(watching_reads(on_read))
        yield


def _in_use(path: FilePath) -> InputError:
    return InputError(f"{path}: this command already uses that file. Choose another name for the output.")


def _target(path: FilePath) -> Path:
    """The file that `path` leads to, if it may be written."""
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        status = None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{path!s:.200}: cannot be written ({reason}). Choose another path.") from None
    target = Path(path).resolve()
    if status is not None:
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path}: is a folder. Give a file name.")
        if _is_an_open_stream(Path(path), status):
            raise InputError(
                f"{path}: is one of this command's own streams, such as standard output. Give a file name."
            )
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: is not a regular file. Give a file name.")
        # Python may import a module from its cached byte code, without opening the source.
        if target in _also_read or target.suffix == ".py":
            raise _in_use(path)
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"{path}: the folder {Path(path).parent} is missing or read-only. Choose another path.")
    return target


def _is_an_open_stream(path: Path, status: os.stat_result) -> bool:
    """A link may lead to a descriptor, and through it to the file that the shell redirected that to."""
    descriptors = list(_STANDARD_STREAMS)
    if path.is_symlink():
        with suppress(OSError):
            descriptors += [int(entry.name) for entry in Path("/dev/fd").iterdir()]
    for descriptor in descriptors:
        with suppress(OSError):
            if os.path.samestat(status, os.fstat(descriptor)):
                return True
    return False


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be used as a folder ({error.strerror}). Choose another path.") from None
    return path


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A scratch path that takes the place of `path` when the block succeeds."""
    target = _target(path)
    scratch = target.with_name(f".{uuid.uuid4().hex}.part{target.suffix[:20].lower()}")
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Free space or choose another path.") from None
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: FilePath, text: str) -> None:
    content = text.encode(errors="replace")
    with replacing(path) as scratch:
        scratch.write_bytes(codec_of(Path(path)).compress(content))


def save(document: Document, path: FilePath) -> None:
    """Write an instance, a solution or a certificate as JSON.

    Args:
        document: What to write.
        path: Where to write it. A name that ends in .gz, .bz2, .xz, .zst or .zip is compressed.
    """
    write_text(path, as_json(document))


def as_json(document: Document) -> str:
    absent = {name for name in ("meta", "matched_to") if getattr(document, name, None) is None}
    return document.model_dump_json(exclude=absent) + "\n"
