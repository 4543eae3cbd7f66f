"""Optional dependencies."""

from importlib.util import find_spec

from wattbound.core.errors import DoesNotApply

_MODULES = {"cluster": ("distributed",), "learn": ("torch", "gymnasium", "safetensors", "statsmodels")}


def require_extra(extra: str) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise DoesNotApply(f'This needs the `{extra}` extra. In a clone of wattbound, run: pip install ".[{extra}]"')
