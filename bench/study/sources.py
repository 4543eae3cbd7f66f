"""The instances of one `[[instances]]` table, with the names that results give them."""

import inspect
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from glob import glob
from itertools import product
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from wattbound import catalogue
from wattbound.core.errors import InputError
from wattbound.core.options import validated
from wattbound.core.problem import AnyProblem
from wattbound.core.schema import Amount, Document, Fields, Record, Whole
from wattbound.running.making import make_instance, with_files
from wattbound.sources import opened

MAX_CELLS = 200_000
# A count n stands for the seeds 0 to n − 1.
Seeds = Annotated[
    tuple[Whole, ...],
    BeforeValidator(lambda seeds: range(min(seeds, MAX_CELLS + 1)) if type(seeds) is int else seeds),
    Field(min_length=1),
]
# Options that only pick another window of the same log, and so make no setting of their own.
_WINDOW_OPTIONS = ("start", "signal_start")
_USUAL_WINDOW_S = 100_000
_YEAR_S = 52 * 7 * 86_400
_Share = Annotated[Amount, Field(le=1)]


class Source(Record):
    """One `[[instances]]` table: a problem's generator with a sweep of its options, or files and library names."""

    problem: str | None = None
    label: str | None = None
    options: dict[str, object] = Field(default_factory=dict)
    sweep: dict[str, Annotated[list[object], Field(min_length=1)]] = Field(default_factory=dict)
    windows: Annotated[Whole, Field(ge=1, le=MAX_CELLS)] | None = None
    part: tuple[_Share, _Share] = (0, 1)
    files: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    seeds: Seeds | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.problem) == bool(self.files) or (self.files and (self.options or self.sweep or self.windows)):
            raise ValueError("give either `problem`, with any `options`, `sweep` and `windows`, or `files`.")
        given = self.options.keys() | self.sweep.keys()
        if self.windows and ("trace" not in given or "start" in given):
            raise ValueError("`windows` picks starts in a job log. Give a `trace`, and no `start`.")
        return self


class Drawn(NamedTuple):
    """`labels` are the instance's columns in the results."""

    instance: Document
    labels: dict[str, object]
    seeds: tuple[int, ...]


def telling_options(sources: Sequence[Source], problem: str | None) -> set[str]:
    alike = [source.options for source in sources if source.problem == problem]
    return {key for options in alike for key in options if any(other.get(key) != options[key] for other in alike)}


def instances(
    source: Source, seeds: tuple[int, ...], folder: Path, names: Mapping[str, str], telling: Collection[str]
) -> Iterator[Drawn]:
    """Paths are relative to the study file. A generator's seed is also its methods' seed.

    The `telling` options are those in which the study's tables of one problem differ. They become part of the setting.
    """
    for pattern in source.files:
        found = sorted(glob(pattern, root_dir=folder))  # noqa: PTH207
        for name in found or [pattern]:
            labels = {"instance": names.get(name, name), "setting": source.label or "", "window": None}
            yield Drawn(
                opened(str(folder / name) if found else name).instance, dict(labels), tuple(dict.fromkeys(seeds))
            )
    if source.problem is None:
        return
    problem = catalogue.problem(source.problem)
    for values in product(*source.sweep.values()):
        swept = dict(zip(source.sweep, values, strict=True))
        options = with_files(validated(problem.generator.load(), source.options | swept, problem.name), folder)
        windows = _starts(problem, options, source) if source.windows else []
        for start in windows if source.windows else [None]:
            picked = swept | ({} if start is None else {"start": start})
            in_window = options | ({} if start is None else {"start": start})
            if in_window.get("signal_start") is not None and "start" in picked:
                in_window["signal_start"] = _advanced(in_window, windows or source.sweep["start"])
            for seed in dict.fromkeys(seeds):
                instance, dates = _with_its_date(make_instance(problem, seed, in_window), in_window)
                yield Drawn(instance, _labels(source, picked, dates, seed, names, telling), (seed,))


def _with_its_date(instance: Document, options: Fields) -> tuple[Document, Fields]:
    """Where the options give a choice of `signal_start`, the instance names the one that it got. So does the dict."""
    meta = instance.meta or {}
    if not isinstance(options.get("signal_start"), list) or "signal_start" not in meta:
        return instance, {}
    dates = {"signal_start": meta["signal_start"]}
    return instance.replace(meta=meta | {"options": meta["options"] | dates}), dates


def _advanced(options: Fields, starts: Sequence[object]) -> list[float]:
    """Where a window's signal may begin, as Unix times. The first that the signal covers is taken.

    `signal_start` is for the earliest window, and the signal keeps step with the log from there. If it ends too soon,
    it goes back by years of 52 weeks, and failing that the windows follow one another without a break.
    """
    from wattbound.instances.readers.dates import moment, zone_of
    from wattbound.instances.readers.units import seconds_in

    zone = zone_of(options["timezone"])
    first = moment(options["signal_start"], "signal_start", zone)
    seconds = sorted(moment(start, "start", zone) for start in starts)
    window_start = moment(options["start"], "start", zone)
    in_step = np.arange(first + window_start - seconds[0], max(first - _YEAR_S, 0), -_YEAR_S).tolist()
    return [*in_step, first + seconds.index(window_start) * seconds_in(options["window"], "window")]


def _labels(
    source: Source, swept: Fields, dates: Fields, seed: int, names: Mapping[str, str], telling: Collection[str]
) -> dict[str, object]:
    """Seeds of one window of a log are not independent, so they share a `window`, which statistics take as the unit.

    `dates` has the `signal_start` that the window really got.
    """
    short = {key: _short(value, names) for key, value in {**source.options, **swept, **dates}.items()}
    shown = [*(key for key in source.options if key in telling and key != "trace" and not source.label), *swept]
    parts = [short[key] if key == "trace" else f"{key}={short[key]}" for key in shown if key not in _WINDOW_OPTIONS]
    lead = source.label or (short.get("trace") if "trace" not in swept else None)
    setting = ", ".join(filter(None, [lead, *parts]))
    window = " ".join(filter(None, [setting, *(f"{key}={short[key]}" for key in _WINDOW_OPTIONS if key in short)]))
    fixed = [
        f"{key}={short[key]}"
        for key, value in source.options.items()
        if not isinstance(value, list) and key not in shown
    ]
    # Alibaba's tasks and workflow files are drawn from at random, so there each seed is a sample of its own.
    of_a_log = "trace" in short and not isinstance({**source.options, **swept}["trace"], list)
    name = [window] if lead or "trace" in short else [source.problem, *fixed, setting]
    return {
        "instance": " ".join(filter(None, [*name, f"seed={seed}"])),
        "setting": setting,
        "window": window if of_a_log else None,
        **{f"sweep_{key}": short[key] if key == "trace" else _cell(value) for key, value in swept.items()},
    }


def _short(value: object, names: Mapping[str, str]) -> str:
    """The study's own label for a value or, for a file, its name without folders and extensions."""
    if isinstance(value, list):
        first = _short(value[0], names) if value else ""
        return first if len(value) <= 1 else f"{first} and {len(value) - 1} more"
    if (
        (text := str(value)) in names
        or not isinstance(value, str)
        or not ("/" in text or Path(text).suffix[1:].isalpha())
    ):
        return names.get(text, text)
    path = Path(text)
    while path.suffix[1:2].isalpha():
        path = path.with_suffix("")
    return names.get(Path(text).name, path.name)


def _starts(problem: AnyProblem, options: Fields, source: Source) -> list[int]:
    """Evenly spread among the log's windows, which do not overlap, that have at least half the usual number of jobs."""
    from wattbound.instances.readers.jobs import read_job_log
    from wattbound.instances.readers.units import seconds_in

    if "columns" not in inspect.signature(problem.generator.load()).parameters or not isinstance(
        options["trace"], Path
    ):
        raise InputError(f"`windows` picks starts in a job log, which {problem.name} does not read.")
    jobs = read_job_log(options["trace"], options["columns"]).jobs
    length = seconds_in(options["window"] or _USUAL_WINDOW_S, "window")
    submit = np.sort(
        jobs.submit[(jobs.submit >= 0) & jobs.run_time.between(0, options.get("max_runtime") or np.inf, "right")]
    )
    first, last = (np.interp(share, (0, 1), submit[[0, -1]]) if len(submit) else 0 for share in source.part)
    windows, counts = np.unique((submit[submit >= first] - first) // length, return_counts=True)
    whole = first + (windows + 1) * length <= last + 1
    starts = first + length * windows[whole & (counts >= np.median(counts[whole]) / 2 if whole.any() else False)]
    if len(starts) < (wanted := source.windows or 0):
        raise InputError(f"{options['trace'].name} has only {len(starts)} such windows. Lower `windows`, or `window`.")
    return starts[((np.arange(wanted) + 0.5) * len(starts) / wanted).astype(int)].astype(int).tolist()


def _cell(value: object) -> object:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else value
