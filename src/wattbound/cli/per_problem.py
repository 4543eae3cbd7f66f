"""`generate PROBLEM` and `train PROBLEM`, whose options come from the signature of the problem's generator."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from wattbound import api, catalogue
from wattbound.cli import options as opt
from wattbound.cli import show
from wattbound.core.errors import InputError
from wattbound.core.options import parameters
from wattbound.core.outputs import make_folder, planned


def dispatch(verb: str, build: Callable[[str], Callable[..., None]], arguments: list[str]) -> None:
    if not arguments or arguments[0].startswith("-"):
        usage = f"Usage: wattbound {verb} PROBLEM [OPTIONS] -o FILE\n\nPROBLEM is one of: {', '.join(catalogue.NAMES)}."
        if arguments != ["--help"]:
            raise InputError(usage)
        print(f"{usage}\n`wattbound {verb} PROBLEM --help` lists its options.")
        return
    name = arguments[0].lower()
    command = build(name)
    generator = catalogue.problem(name).generator.load()
    of_the_generator = [_option(parameter) for parameter in parameters(generator).values()]
    *common, _ = inspect.signature(command).parameters.values()
    command.__signature__ = inspect.Signature([*of_the_generator, *common])  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in (*of_the_generator, *common)}
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command(help=command.__doc__ or generator.__doc__)(command)
    app(arguments[1:], prog_name=f"wattbound {verb} {name}")


def generate_command(name: str) -> Callable[..., None]:
    def command(
        *,
        output: Annotated[Path, typer.Option("--output", "-o", help="The file to write; a folder, with --count.")],
        seed: opt.Seed = 0,
        count: Annotated[int | None, typer.Option(min=1, help="Write this many, with seeds from --seed up.")] = None,
        as_json: opt.Json = False,
        **options: Any,
    ) -> None:
        given = {key: value for key, value in options.items() if value is not None}
        for offset in range(count or 1):
            path = make_folder(output) / f"{name}-{seed + offset:04}.json" if count else output
            with planned(path):
                api.save(instance := api.generate(name, seed=seed + offset, **given), path)
            show.written(path, instance.meta or {}, as_json)

    return command


def train_command(name: str) -> Callable[..., None]:
    def command(
        *,
        method: Annotated[str | None, typer.Option(help="A learned method (for dvfs, by default, all).")] = None,
        output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
        like: Annotated[str | None, typer.Option(help="Train for this instance's set-up instead.")] = None,
        episodes: Annotated[int | None, typer.Option(help="How long to train (default: as in the paper).")] = None,
        curve: Annotated[Path | None, typer.Option(help="Draw the learning curve: .svg, .pdf or .png.")] = None,
        seed: opt.Seed = 0,
        as_json: opt.Json = False,
        **options: Any,
    ) -> None:
        """Train a learner for the instances that these options describe."""
        given = {key: value for key, value in options.items() if value is not None}
        if curve:
            from wattbound.reporting.canvas import require_figure_name

            require_figure_name(curve)
        with planned(output, curve):
            rows = api.train(name, output, method=method, like=like, seed=seed, episodes=episodes, **given)
            show.records(rows, as_json)
            if curve:
                from wattbound import figures

                figures.save(figures.learning_curves(rows), curve)
        show.note(f"Wrote {output}, with the weights that did best on the validation instances.")

    return command


def worst_command(name: str) -> Callable[..., None]:
    def command(
        *,
        method: Annotated[str, typer.Option(help="A name from `wattbound methods`, or FILE.py:FUNCTION.")],
        output: Annotated[Path, typer.Option("--output", "-o", help="The instance file to write.")],
        size: Annotated[int | None, typer.Option(help="The most tasks, jobs, VMs or ticks.")] = None,
        time_limit: Annotated[float, typer.Option(help="Wall seconds for the search and the proof.")] = 30,
        figure: Annotated[Path | None, typer.Option(help="Draw both schedules here (default: OUTPUT.png).")] = None,
        model: opt.Models = None,
        seed: opt.Seed = 0,
        as_json: opt.Json = False,
        **options: Any,
    ) -> None:
        """Search small workloads, on the hardware that these options describe, for a method's worst gap."""
        from wattbound import figures
        from wattbound.reporting.canvas import require_figure_name

        given = {key: value for key, value in options.items() if value is not None}
        require_figure_name(figure := figure or output.with_suffix(".png"))
        with planned(output, figure):
            found = api.worst(name, method, size=size, time_limit=time_limit, seed=seed, model=model or (), **given)
            api.save(found.instance, output)
            figures.save(figures.timeline(found.comparison), figure)
        show.worst(found, as_json)
        show.note(f"Wrote {output} and {figure}.")
        if found.interrupted:
            raise KeyboardInterrupt

    return command


def _option(parameter: inspect.Parameter) -> inspect.Parameter:
    """Typer collects the text; the generator's own annotations then convert and check it."""
    field = FieldInfo.from_annotation(parameter.annotation)
    kind = field.annotation
    choices = [choice for part in (kind, *get_args(kind)) for choice in get_args(part) if isinstance(choice, str)]
    default = "" if parameter.default in (None, False, ()) else f"  [default: {parameter.default}]"
    collected = bool if kind is bool else list[str] if get_origin(kind) is list else str
    option = typer.Option(
        f"--{parameter.name.replace('_', '-')}",
        help=f"{field.description}{default}",
        metavar=None if kind is bool else "|".join(choices) or ("FILE" if "Path" in str(kind) else "N"),
    )
    return parameter.replace(annotation=Annotated[collected | None, option], default=None)
