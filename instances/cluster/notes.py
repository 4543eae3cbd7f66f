"""What a reader is told about the figures that come from a log."""

from dataclasses import dataclass, field

# A doubt earns a warning if it concerns over this share of the whole. Otherwise it stands among the assumptions.
TELLING_SHARE = 0.01


@dataclass
class Notes:
    """`warnings` are reasons to doubt the figures. `assumptions` are what the figures rest on."""

    warnings: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
