"""The models that a study trains for itself, where no shipped one fits an instance."""

from dataclasses import dataclass, field
from pathlib import Path

from wattbound.bench.study import code
from wattbound.bench.study.store import key
from wattbound.bench.study.work import Cell, Work
from wattbound.core.errors import LOG, InputError
from wattbound.core.files import read_bytes
from wattbound.core.outputs import make_folder, replacing
from wattbound.core.schema import Fields


@dataclass
class Lack:
    """A model that is not on hand, and the cells that wait for it."""

    path: Path
    learner: str
    waiting: list[tuple[Work, Cell]] = field(default_factory=list)


class Models:
    """Files are `models/LEARNER-KEY.safetensors`, named by a hash of the build, the set-up and the episodes."""

    def __init__(self, folder: Path, episodes: int | None) -> None:
        self._folder = folder / "models"
        self._episodes = episodes
        self._lacks: dict[Path, Lack] = {}

    def lack_of(self, problem: str, record: Fields) -> Lack:
        """That of a cell which `lacks` a model. Cells that need the same model get the same object."""
        learner, fits = record["lacks"]
        path = self._folder / f"{learner}-{key(code.this_build(), problem, fits, self._episodes)[:16]}.safetensors"
        return self._lacks.setdefault(path, Lack(path, learner))

    def stored(self, lack: Lack) -> bytes | None:
        from wattbound.learners.store import parse_model

        if not lack.path.exists():
            return None
        try:
            parse_model(content := read_bytes(lack.path), str(lack.path))
        except InputError:
            LOG.warning("%s is damaged, and will be trained again.", lack.path)
            return None
        return content

    def keep(self, lack: Lack, content: bytes) -> None:
        make_folder(self._folder)
        with replacing(lack.path) as scratch:
            scratch.write_bytes(content)
