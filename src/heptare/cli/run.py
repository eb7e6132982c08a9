"""heptare run"""

import sys
from pathlib import Path

import click

from heptare.cli import ending, options


@click.command()
@click.argument("plan", type=click.Path(path_type=Path), required=False)
@options.out
@click.option("--dry-run", is_flag=True, help="Print the expected time, and stop.")
@ending.full
@options.skip_unavailable
@options.prefix
@options.mirror
def run(
    plan: Path | None,
    out: Path,
    dry_run: bool,
    full: bool,
    skip_unavailable: bool,
    prefix: Path | None,
    mirror: str | None,
) -> None:
    """Run a plan on this machine, and print the answer.

    Without PLAN, a quick one measures whichever of Apptainer, Docker and podman work here.
    """
    from heptare.campaign.forecast import forecast
    from heptare.campaign.run import start
    from heptare.core.messages import say
    from heptare.core.shipped import shipped
    from heptare.plan.prospects import obstacles
    from heptare.plan.read import read_plan
    from heptare.plan.resolve import resolve

    file = read_plan(plan or shipped("site-config/quick.toml"))
    resolved = resolve(file, skip_unavailable=skip_unavailable or plan is None)
    for warning in obstacles(resolved.campaign):
        say(warning)
    if dry_run:
        click.echo(forecast(resolved))
        return
    status = start(resolved.with_software_at(prefix), out, mirror)
    sys.exit(status or ending.end_with_answer(out, full=full))
