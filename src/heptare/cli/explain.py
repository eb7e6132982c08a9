"""heptare explain"""

import time
from pathlib import Path

import click

from heptare.cli import options


@click.command()
@click.argument("given", metavar="PLAN|DIR", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    default=lambda: time.strftime("explanation-%Y%m%d-%H%M%S"),
    help="A new folder for the runs. Default: explanation-DATE-TIME.",
)
@click.option("--predict-only", is_flag=True, help="Run the job in the baseline, and no other arm.")
@options.form
@options.output
@options.skip_unavailable
@options.prefix
@options.mirror
def explain(
    given: Path,
    out: Path,
    predict_only: bool,
    form: str | None,
    output: Path | None,
    skip_unavailable: bool,
    prefix: Path | None,
    mirror: str | None,
) -> None:
    """Say why each arm costs what it does, or predict that.

    It counts a job's system calls, faults and I/O in one traced run, and multiplies them by what
    each costs in each arm. With a PLAN it also measures the job. With a campaign it takes that
    campaign's times. With the folder of an earlier explanation it only reports.
    """
    from heptare.campaign.folder import EXPLANATION_FILE, check_unused
    from heptare.campaign.like import plan_of
    from heptare.cli import results
    from heptare.explain import measuring
    from heptare.explain.result import explained
    from heptare.plan.read import read_plan
    from heptare.plan.resolve import resolve

    form = results.checked_format(form, output)
    if (given / EXPLANATION_FILE).is_file():
        out = given
    else:
        check_unused(out)
        plan = plan_of(given) if given.is_dir() else resolve(read_plan(given))
        measured_in = given if given.is_dir() else None
        if status := measuring.explain(
            plan.with_software_at(prefix),
            out,
            mirror,
            measured_in=measured_in,
            measure=not predict_only,
            skip_unavailable=skip_unavailable,
        ):
            raise SystemExit(status)
    inputs = [out / EXPLANATION_FILE, out / measuring.COSTS_FOLDER]
    results.check_not_an_input(output, inputs if given == out else [given, *inputs])
    results.write(explained(out), form, output, None)
