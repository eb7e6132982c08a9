"""Options that several commands take."""

import time
from pathlib import Path

import click

from heptare import report

prefix = click.option(
    "--prefix",
    type=click.Path(path_type=Path),
    metavar="DIR",
    envvar="HEPTARE_PREFIX",
    help="Where the software is installed. Default: HEPTARE_PREFIX, else heptare's cache.",
)
mirror = click.option(
    "--mirror",
    metavar="URL",
    envvar="HEPTARE_MIRROR",
    help="A mirror of conda-forge, as a URL or a folder. Default: HEPTARE_MIRROR.",
)
skip_unavailable = click.option(
    "--skip-unavailable", is_flag=True, help="Go on without the arms that cannot run here."
)
out = click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    default=lambda: time.strftime("campaign-%Y%m%d-%H%M%S"),
    help="The new campaign's folder. Default: campaign-DATE-TIME.",
)
wait = click.option(
    "--wait", is_flag=True, help="Follow the scheduler's jobs, and end with the table."
)
campaign = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
form = click.option(
    "--format",
    "form",
    type=click.Choice(list(report.FORMATS)),
    help="Default: by the ending of --output, else table.",
)
output = click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write there, and not to standard output.",
)
