"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import errno
import gc
import io
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from wattbound.cli import options as opt
from wattbound.cli.auditing import audit, print_audit
from wattbound.core.errors import BoundError, InputError, InvalidAnswer, hearing_ctrl_c
from wattbound.core.threads import THREAD_NAME

# The shell's usual status after Ctrl-C.
INTERRUPTED = 130

app = typer.Typer(
    help="How far is an energy-aware data-centre scheduler from the best possible, provably?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# At its default of 700, the cycle collector takes a tenth of a command that imports, reads and draws much.
_OBJECTS_PER_COLLECTION = 100_000
_per_problem = app.command(
    add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True}
)


@app.command()
def demo(
    time_limit: opt.TimeLimit = 1.5, report: opt.Report = Path("wattbound-demo.html"), as_json: opt.Json = False
) -> None:
    """Audit a synthetic cluster's log, measure the main methods of every problem, and write a report of each."""
    from tempfile import TemporaryDirectory

    from wattbound import api, catalogue
    from wattbound.auditing.sample import write_sample
    from wattbound.cli import show

    with TemporaryDirectory() as folder:
        log, site = write_sample(Path(folder))
        found = api.audit(log, hardware=site, price=0.2, price_unit="EUR/kWh", carbon=300)
    if report:
        page = report.with_stem(f"{report.stem}-audit")
        api.report(found, page, title="An audit of a synthetic cluster")
        show.note(f"Wrote {page}.")
    if not as_json:
        print("An audit of a synthetic cluster's log", end="\n\n")
        print_audit(found)
        print()
    sizes = {"dvfs": "medium", "provisioning": "medium", "workflow": "medium"}
    names = [f"{problem}-{sizes.get(problem, 'small')}" for problem in catalogue.NAMES]
    gap(names, time_limit=time_limit, gap=0.01, report=report, as_json=as_json)


app.command()(audit)


@_per_problem
def generate(context: typer.Context) -> None:
    """Make an instance, from a trace or from a seed."""
    from wattbound.cli.per_problem import dispatch, generate_command

    dispatch("generate", generate_command, context.args)


@_per_problem
def train(context: typer.Context) -> None:
    """Train a learner, and write its model file."""
    from wattbound.cli.per_problem import dispatch, train_command

    dispatch("train", train_command, context.args)


@_per_problem
def worst(context: typer.Context) -> None:
    """Find a small workload on which a method is far above the optimum, and draw both schedules."""
    from wattbound.cli.per_problem import dispatch, worst_command

    dispatch("worst", worst_command, context.args)


@app.command()
def fetch(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="With none, list the traces.")] = None,
    as_json: opt.Json = False,
) -> None:
    """List the public traces, or download some. Commands then take their names in place of files."""
    from wattbound import api
    from wattbound.cli import show

    show.traces(api.fetch(*names or ()), as_json, fetched=bool(names))


@app.command()
def methods(problem: Annotated[str | None, typer.Argument()] = None, as_json: opt.Json = False) -> None:
    """List the methods of one problem, or of all."""
    from wattbound import api
    from wattbound.cli import show

    show.methods(api.methods(problem), as_json)


@app.command()
def run(
    instance: opt.Instance,
    method: Annotated[str, typer.Option(help="A name from `wattbound methods`, or FILE.py:FUNCTION.")],
    seed: opt.Seed = 0,
    model: opt.Models = None,
    output: opt.SolutionOut = None,
    as_json: opt.Json = False,
) -> None:
    """Run one method, and evaluate its solution."""
    from wattbound import api
    from wattbound.cli import show
    from wattbound.core.outputs import planned
    from wattbound.core.progress import progress
    from wattbound.sources import opened

    with planned(output):
        with progress(method):
            outcome = api.run(given := opened(instance), method, seed=seed, model=model or ())
        if output and outcome.solution and outcome.feasible:
            api.save(outcome.solution, output)
    show.outcome(given, method, outcome, as_json)


@app.command()
def bound(
    instances: opt.Instances,
    service_limit: opt.ServiceLimit = None,
    match: Annotated[
        str | None,
        typer.Option(metavar="METHOD_OR_FILE", help="Count only solutions that serve no item worse than this one."),
    ] = None,
    seed: opt.Seed = 0,
    model: opt.Models = None,
    solver: Annotated[str, typer.Option(help="auto, highs, cpsat or pyomo:NAME.")] = "auto",
    time_limit: opt.TimeLimit = 30,
    effort: opt.Effort = None,
    gap: opt.Gap = None,
    threads: opt.Threads = None,
    scheduler: opt.Scheduler = None,
    output: opt.SolutionOut = None,
    certificate: Annotated[Path | None, typer.Option(help="Write a certificate of the bound here.")] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write the time, bound and objective of each improvement.")
    ] = None,
    prices: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="For batch, write the prices of nodes and power over time.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Prove a lower bound, and find the best solution that time allows."""
    from wattbound import api
    from wattbound.cli import show
    from wattbound.core.outputs import planned
    from wattbound.reporting.tables import require_csv_name, write_csv
    from wattbound.sources import opened

    if len(instances) > 1 and (output or certificate or history or prices):
        raise InputError("-o, --certificate, --history and --prices each name one file. Give one instance at a time.")
    require_csv_name(history, "--history")
    require_csv_name(prices, "--prices")
    with planned(output, certificate, history, prices):
        waiting = [opened(instance) for instance in instances]
        if prices and waiting[0].problem.displays.prices is None:
            raise InputError(f"--prices: {waiting[0].problem.name} has no prices over time. Leave the option out.")
        while waiting:
            result = api.bound(
                given := waiting.pop(0),
                service_limit=service_limit,
                match=match,
                solver=solver,
                time_limit=time_limit,
                effort=effort,
                gap=gap,
                threads=threads,
                scheduler=scheduler,
                certificate=bool(certificate or prices),
                seed=seed,
                model=model or (),
            )
            answers = [
                (output, "solution", result.solution),
                (certificate, "certificate", certificate and result.certificate),
            ]
            for path, kind, answer in answers:
                if path and answer:
                    api.save(answer, path)
                elif path:
                    why = "no solution exists" if result.status == "infeasible" else f"no {kind} was found in the time"
                    show.note(f"{path} was not written: {why}.")
            if history:
                write_csv([step._asdict() for step in result.history], history)
            if prices and (rows := result.prices):
                write_csv(rows, prices)
            elif prices:
                show.note(f"{prices} was not written: no certificate with prices was found in the time.")
            show.bounded(given, result, as_json)
            if result.interrupted:
                show.note(f"{given.name}: interrupted, so this is what was found so far.")
                break
    if waiting:
        show.note(f"Not bounded: {', '.join(given.name for given in waiting)}.")
    if result.interrupted:
        raise typer.Exit(INTERRUPTED)


@app.command()
def check(
    instance: opt.Instance,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A solution or a certificate.")],
    as_json: opt.Json = False,
) -> None:
    """Evaluate a solution, or recompute a certificate's bound with no solver."""
    from wattbound import api
    from wattbound.cli import show
    from wattbound.core.results import Bound
    from wattbound.sources import opened

    result = api.check(given := opened(instance), file)
    if isinstance(result, Bound):
        show.certified(given, file, result, as_json)
    else:
        show.outcome(given, file, result, as_json)


@app.command()
def gap(
    instances: opt.Instances,
    method: Annotated[list[str] | None, typer.Option(help="A method's name, or FILE.py:FUNCTION. Repeatable.")] = None,
    solution: Annotated[list[str] | None, typer.Option(help="A solution made elsewhere. Repeatable.")] = None,
    seed: opt.Seed = 0,
    model: opt.Models = None,
    match: opt.Match = None,
    service_limit: opt.ServiceLimit = None,
    lateness_price: opt.LatenessPrice = None,
    time_limit: opt.TimeLimit = 30,
    effort: opt.Effort = None,
    gap: opt.Gap = None,
    threads: opt.Threads = None,
    proofs: opt.Proofs = None,
    csv: Annotated[Path | None, typer.Option(help="Write the table here too.")] = None,
    report: opt.Report = None,
    as_json: opt.Json = False,
) -> None:
    """Measure methods against the best solution that serves no worse. By default, the problem's main methods."""
    from wattbound import api
    from wattbound.cli import show
    from wattbound.core.outputs import planned
    from wattbound.reporting.tables import require_csv_name, write_csv
    from wattbound.running.matching import parse_match
    from wattbound.running.proofs import require_room_for_proofs, write_proofs

    require_csv_name(csv)
    with planned(csv, report):
        found = api.comparisons(
            instances,
            method or (),
            solutions=solution or (),
            seed=seed,
            model=model or (),
            match=parse_match(match or "items"),
            service_limit=service_limit,
            lateness_price=lateness_price,
            time_limit=time_limit,
            effort=effort,
            gap=gap,
            threads=threads,
            certificate=proofs is not None,
        )
        if proofs:
            require_room_for_proofs(proofs)
        done = []
        try:
            for comparison in found:
                done.append(comparison)
                show.comparison(comparison, as_json)
        finally:
            # Whatever stopped the command, the instances that are done are written.
            rows = [row for comparison in done for row in comparison.rows]
            if csv and done:
                write_csv(rows, csv)
            if proofs and write_proofs(done, proofs):
                show.proofs(proofs)
            if report and done:
                api.report(done, report)
                show.note(f"Wrote {report}.")
            if done and len(done) < len(instances):
                show.note(f"Not measured: {', '.join(instances[len(done) :])}.")
    if not as_json:
        show.legend(done)
    if any(row["interrupted"] for row in rows):
        raise typer.Exit(INTERRUPTED)
    if any(row["error"] for row in rows):
        raise typer.Exit(1)


@app.command()
def study(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The study.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Results folder (default: FILE-results).")
    ] = None,
    match: opt.Match = None,
    lateness_price: opt.LatenessPrice = None,
    effort: opt.Effort = None,
    gap: opt.Gap = None,
    threads: Annotated[int | None, typer.Option(metavar="N", help="The cores of each worker (default: 2).")] = None,
    proofs: opt.Proofs = None,
    scheduler: opt.Scheduler = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Local workers (default: one for two cores).")] = None,
    dashboard: Annotated[bool, typer.Option("--dashboard", help="Serve Dask's dashboard on loopback.")] = False,
    report: opt.Report = None,
    as_json: opt.Json = False,
) -> None:
    """Run many instances, methods and seeds. Run again, it does only what is missing."""
    from wattbound import api
    from wattbound.cli import show
    from wattbound.core.outputs import planned
    from wattbound.reporting.summary import summarise

    output = output or Path(f"{file.stem}-results")
    with planned(report):
        try:
            results = api.study(
                file,
                output,
                match=match,
                lateness_price=lateness_price,
                effort=effort,
                gap=gap,
                threads=threads,
                proofs=proofs,
                scheduler=scheduler,
                workers=workers,
                dashboard=dashboard,
            )
        except KeyboardInterrupt:
            show.note(f"What is finished is stored in {output}, but the tables are not written. Run the study again.")
            raise
        if as_json:
            show.lines(results.rows)
        else:
            show.summary(summarise(results.table), results.rows)
        show.failures(results.rows)
        if report:
            api.report(results, report)
    if proofs:
        show.proofs(proofs)
    show.note(f"Wrote the tables in {output}, and {report}." if report else f"Wrote the tables in {output}.")


@app.command()
def library(as_json: opt.Json = False) -> None:
    """List the named instances, which any command takes in place of a file."""
    from wattbound import api
    from wattbound.cli import show

    show.records(api.library(), as_json)


@app.command()
def export(
    instance: opt.Instance,
    output: Annotated[Path, typer.Option("--output", "-o", help="MODEL.mps or MODEL.lp.")],
    service_limit: opt.ServiceLimit = None,
    as_json: opt.Json = False,
) -> None:
    """Write the exact model, for any other solver."""
    from wattbound import api
    from wattbound.cli import show
    from wattbound.core.outputs import planned

    with planned(output):
        size = api.export(instance, output, service_limit=service_limit)
    note = "It has {rows:,} rows, {columns:,} columns and {nonzeros:,} non-zeros.".format(**size)
    show.written(output, {**size} if as_json else {"notes": [note]}, as_json)


@app.command()
def front(
    instance: opt.Instance,
    seed: opt.Seed = 0,
    time_limit: opt.TimeLimit = 30,
    threads: opt.Threads = None,
    as_json: opt.Json = False,
) -> None:
    """Trade-offs: saving against slack for batch, and delay against energy for dispatch."""
    from wattbound import api
    from wattbound.cli import show

    rows = api.front(instance, seed=seed, time_limit=time_limit, threads=threads)
    show.records(rows, as_json)
    if any(row.get("unfinished") for row in rows):
        show.note("Where the search is unfinished, the saving may be anywhere in its interval. Raise --time-limit.")


@app.command()
def benchmark(
    name: Annotated[str, typer.Argument(help="A suite; see docs/benchmarks.md.")],
    data: Annotated[Path | None, typer.Option(help="The folder of public traces (default: that of `fetch`).")] = None,
    work: Annotated[Path, typer.Option(help="Keep trained models and studies here.")] = Path("benchmark-work"),
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save the results in this folder.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Measure the figures that the docs give."""
    from wattbound.bench.suites import run_suite
    from wattbound.cli import show

    show.measurements(run_suite(name, data, work, output), as_json)


def invoke(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output that is redirected on Windows is cp1252, which lacks many letters that a name may have.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            with hearing_ctrl_c():
                app(arguments, prog_name="wattbound")
        finally:
            sys.stdout.flush()
    except SystemExit as done:
        return int(done.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        if error.filename or error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE):
            raise
        # Python would otherwise try again as it exits.
        sys.stdout = io.StringIO()
        print(f"Standard output cannot be written ({error.strerror}).", file=sys.stderr)
        return 2
    except InputError as error:
        print(error, file=sys.stderr)
        return 1 if isinstance(error, InvalidAnswer) else 2
    except BoundError as error:
        print(
            f"Internal error: {error}\nNo figure can be trusted. Please report this, with the instance.",
            file=sys.stderr,
        )
        return 3
    return 0


def main() -> None:
    # A batch system ends a job with SIGTERM, which should keep what is done just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    status = invoke(sys.argv[1:])
    if any(thread.name == THREAD_NAME for thread in threading.enumerate()):
        # An oracle that missed its deadline may be inside native code, which a normal shutdown could crash.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    sys.exit(status)
