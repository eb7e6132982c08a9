"""heptare analyze"""

import contextlib
import sys
from pathlib import Path

import click

from heptare.cli import options

FORMATS = ("table", "csv", "json")


def percentage(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (value := float(text.removesuffix("%"))) <= 1e8:
            return value
    raise click.BadParameter(f"{text} is not a number above 0, such as 2 or 0.5")


@click.command()
@options.campaign
@click.option("--baseline", metavar="NAME", help="Compare with this arm. Default: the plan's.")
@click.option(
    "--budget",
    type=percentage,
    metavar="PCT",
    help="The overhead that you would accept. Default: the plan's.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(FORMATS),
    help="Default: by the ending of --output, else table.",
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write there, and not to standard output.",
)
def analyze(
    folder: Path, baseline: str | None, budget: float | None, form: str | None, output: Path | None
) -> None:
    """Print a campaign's overhead table."""
    from heptare.analysis import result as analysis
    from heptare.campaign.folder import check_not_part_of
    from heptare.inputs.campaign import read_measurements
    from heptare.node.errors import HeptareError
    from heptare.node.messages import say
    from heptare.report import WRITERS

    ending = output.suffix[1:].lower() if output else ""
    form = form or (ending if ending in FORMATS else "table")
    result = analysis.analyze(read_measurements(folder), baseline, budget)
    if form != "table" or result.table.empty:
        for note in result.notes:
            say(f"note: {note.text} {note.advice}".rstrip())
    if result.table.empty:
        raise HeptareError(
            f"{folder} has no finished block", "see with `heptare status` where they stand"
        )
    if output is None:
        WRITERS[form](result, sys.stdout)
        return
    check_not_part_of(folder, output)
    with output.open("w", encoding="utf-8") as file:
        WRITERS[form](result, file)


def end_with_table(folder: Path) -> int:
    """Print the table, and return the exit status: 1 if a trial was invalid."""
    from heptare.analysis import result as analysis
    from heptare.inputs.campaign import read_measurements
    from heptare.node.messages import say
    from heptare.report import WRITERS

    measurements = read_measurements(folder)
    say("")
    WRITERS["table"](analysis.analyze(measurements), sys.stdout)
    return int((measurements.trials["failure"] != "").any())
