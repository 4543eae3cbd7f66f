"""Slurm's host lists, such as `a[01-03,7],b2`."""

import re
from collections.abc import Iterable
from itertools import groupby, product

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_MACHINES

_ITEM = r"(?:[^,/*\[\]\s]|\[[^\[\]]*\])+"
NO_NODES = ("", "none assigned", "none", "unknown", "(null)")


def node_names(listing: str) -> list[str]:
    """The names in a host list. A list that a tool has cut short is refused, as its other nodes would seem idle."""
    if listing.lower() in NO_NODES:
        return []
    if listing.endswith(("+", "...", "…")) or listing.count("[") > listing.count("]"):
        raise InputError(f'"{listing:.60}" is cut short. Export with `sacct --parsable2`, which cuts no field.')
    if re.fullmatch(r"[\w.-]+", listing):
        return [listing]
    # PBS writes n1/0*4+n2/0*4, and LSF 4*n1:4*n2.
    listing = re.sub(r"/\d+(?:[-*,]\d+)*|(?<![\w.-])\d+\*", "", listing)
    listing = re.sub("[+;|:]", ",", listing)
    names: list[str] = []
    if re.sub(_ITEM, "", listing).strip(", "):
        raise _not_a_list(listing)
    for item in re.findall(_ITEM, listing):
        choices, count = [], 1
        for index, part in enumerate(re.split(r"[\[\]]", item)):
            ranges = [re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", one) for one in part.split(",")] if index % 2 else []
            spans = [(len(m[1]), range(int(m[1]), int(m[2] or m[1]) + 1)) for m in ranges if m]
            count *= sum(len(numbers) for _, numbers in spans) if index % 2 else 1
            if not all(ranges) or not all(numbers for _, numbers in spans) or count > MAX_MACHINES - len(names):
                raise _not_a_list(listing)
            choices.append([f"{n:0{width}}" for width, numbers in spans for n in numbers] or [part])
        names += map("".join, product(*choices))
    return list(dict.fromkeys(names))


def host_list(names: Iterable[str]) -> str:
    """The list that has these names. Those that differ only in their last number share a bracket."""
    parts = [re.fullmatch(r"(.*?)(\d{0,9})", name, re.DOTALL) for name in names]
    ordered = sorted((part[1], len(part[2]), int(part[2] or 0)) for part in parts if part)
    items = []
    for (prefix, width), alike in groupby(ordered, lambda entry: entry[:2]):
        ranges = []
        for _, run in groupby(enumerate(number for *_, number in alike), lambda pair: pair[1] - pair[0]):
            first, *others = (f"{number:0{width}}" for _, number in run)
            ranges.append(f"{first}-{others[-1]}" if others else first)
        numbers = ",".join(ranges) if width else ""
        items.append(f"{prefix}{numbers}" if numbers.isdecimal() or not width else f"{prefix}[{numbers}]")
    return ",".join(items)


def _not_a_list(listing: str) -> InputError:
    return InputError(f'"{listing:.60}" is not a list of up to {MAX_MACHINES:,} nodes, such as n[01-03],gpu1.')
