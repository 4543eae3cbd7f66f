"""HTML pages with no script and nothing to fetch."""

import base64
import io
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from wattbound.core.files import FilePath
from wattbound.core.outputs import write_text


def write_page(template: str, path: FilePath, **values: object) -> None:
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True)
    write_text(path, pages.get_template(template).render(version=version("wattbound"), **values))


def embedded(draw: Callable[[], Figure]) -> str:
    """A figure as the address of an image."""
    # A name may hold characters that the figure's font lacks; the tables still show them.
    with warnings.catch_warnings(action="ignore"):
        draw().savefig(image := io.BytesIO(), format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
