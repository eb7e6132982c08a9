"""heptare analyze"""

import contextlib
from pathlib import Path
from typing import Any

import click

from heptare.cli import ending, options

MARKS = {"point": ".", "comma": ","}


def positive(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (value := float(text.removesuffix("%"))) <= 1e8:
            return value
    raise click.BadParameter(f"{text} is not a number above 0, such as 2 or 0.5")


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "--baseline",
    metavar="NAME",
    help="Compare with this arm. Default: the plan's, else native, else the first.",
)
@click.option(
    "--budget",
    "budget_pct",
    type=positive,
    metavar="PCT",
    help="The overhead that you would accept. Default: the plan's, else 2.",
)
@click.option(
    "--compare",
    type=click.Choice(["arm", "kernel", "campaign"]),
    default="arm",
    help="What the table compares. For campaign, name OLD and then NEW.",
)
@click.option(
    "--baseline-kernel", metavar="NAME", help="Compare with this kernel. Default: the first."
)
@click.option("--by", type=click.Choice(["node", "node-type"]), help="A table for each of those.")
@click.option("--job-hours", type=positive, metavar="H", help="Project to jobs of this length.")
@click.option(
    "--fleet",
    type=click.Path(path_type=Path),
    metavar="PLAN",
    help="State the loss in HS23 and nodes for the [fleet] of this file.",
)
@click.option("--gate", is_flag=True, help="Exit 1 unless every headline verdict is within.")
@click.option(
    "--fail-on",
    type=click.Choice(["over"]),
    help="Exit 1 only if a headline is over the budget. Errors then exit 2.",
)
@ending.full
@options.form
@options.output
@click.option(
    "--plots",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write the plots there, as PDF and PNG.",
)
@click.option(
    "--decimal",
    type=click.Choice(list(MARKS)),
    help="The tables' decimal mark, where 4,406 could be either.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME=MEANING",
    help="What a table's column is: a label such as status, a unit such as min, or ignore.",
)
def analyze(
    inputs: tuple[str, ...],
    fleet: Path | None,
    gate: bool,
    fail_on: str | None,
    full: bool,
    form: str | None,
    output: Path | None,
    plots: Path | None,
    decimal: str | None,
    columns: tuple[str, ...],
    **choices: Any,
) -> None:
    """Turn campaigns, tables and logs into overheads.

    An INPUT is a campaign, the scheduler plugins' spool, a file or a folder of files, recognised
    by content: CSV, .xlsx, .ods, starttime and endtime logs, hyperfine, time, sacct, HTCondor,
    prmon, HEPScore, fio or lmbench. NAME=FILE names the arm of a file that has none.
    """
    from heptare.analysis import result as analysis
    from heptare.analysis.setting import Choices
    from heptare.cli import results
    from heptare.cli.fail_on import exit_if_over, keeping_status_for_slowdowns
    from heptare.inputs.files import parse_input
    from heptare.inputs.reading import read_inputs
    from heptare.inputs.table.choices import parse_choices
    from heptare.plan.fleet import read_fleet
    from heptare.production.real_jobs import read_real_jobs

    if gate and fail_on:
        raise click.UsageError("--gate fails for all that --fail-on does. Give one of them.")
    with keeping_status_for_slowdowns() if fail_on else contextlib.nullcontext():
        form = results.checked_format(form, output)
        chosen = Choices(**choices, fleet=read_fleet(fleet) if fleet else None)
        given = list(map(parse_input, inputs))
        if jobs := read_real_jobs(given):
            results.check_not_an_input(output, jobs.paths)
            table = results.report_on_jobs(jobs, chosen, form, output, plots, gate=gate)
            if fail_on:
                exit_if_over(table)
            return
        measurements = read_inputs(
            given,
            MARKS.get(decimal or ""),
            parse_choices(columns),
            by_input=chosen.compare == "campaign",
        )
        results.check_not_an_input(output, [*measurements.paths, *filter(None, [fleet])])
        results.check_some_trials(measurements, inputs)
        result = analysis.analyze(measurements, chosen)
        results.write(result, form, output, plots, full=full)
        results.check_verdicts(result, gate=gate)
        if fail_on:
            exit_if_over(result.answers)
