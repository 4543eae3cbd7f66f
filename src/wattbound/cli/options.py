"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Instance = Annotated[
    str, typer.Argument(metavar="INSTANCE", help="An instance file, or a name from `wattbound library`.")
]
Instances = Annotated[list[str], typer.Argument(metavar="INSTANCE...", help="Instance files, or library names.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object per line instead.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
ServiceLimit = Annotated[
    float | None, typer.Option(help="The worst service allowed, such as late tasks (default: the problem's own).")
]
TimeLimit = Annotated[float, typer.Option(help="Wall seconds for each instance's bounds.")]
Effort = Annotated[
    float | None,
    typer.Option(metavar="N", help="Limit the work instead, to about N seconds of one core. The result is repeatable."),
]
SolutionOut = Annotated[Path | None, typer.Option("--output", "-o", help="Write the solution here.")]
Models = Annotated[list[Path] | None, typer.Option(help="A model file from `train`, in place of the shipped one.")]
Report = Annotated[Path | None, typer.Option(help="Write a self-contained HTML report here.")]
Match = Annotated[
    str | None,
    typer.Option(
        metavar="items|total",
        help="Compare with solutions that serve no item worse (the default), or only no worse in total.",
    ),
]
Gap = Annotated[
    float | None,
    typer.Option(
        metavar="FRACTION", help="Stop at this gap (default: 0.001, unless a proof is in reach; 0 never stops)."
    ),
]
Threads = Annotated[int | None, typer.Option(metavar="N", help="How many cores to use (default: all).")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="The address of a running Dask scheduler.")]
LatenessPrice = Annotated[
    float | None, typer.Option(metavar="P", help="Rank by the objective plus P for each second of lateness.")
]
Proofs = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write proofs, and a program that checks them.")]
