"""heptare resume"""

import sys
from pathlib import Path

import click

from heptare.cli import ending, options
from heptare.cli.status import wait_for_table


@click.command()
@options.campaign
@click.option(
    "--rounds",
    type=click.IntRange(min=1),
    metavar="N",
    help="Bring the campaign to this many rounds in all.",
)
@options.wait
@ending.full
@options.skip_unavailable
@options.mirror
def resume(
    folder: Path,
    rounds: int | None,
    wait: bool,
    full: bool,
    skip_unavailable: bool,
    mirror: str | None,
) -> None:
    """Run, or submit, the blocks that a campaign still lacks."""
    from heptare.batch.scheduler import RefusedError
    from heptare.batch.slurm_return import send_back
    from heptare.campaign import run
    from heptare.campaign.dispatch import dispatch
    from heptare.campaign.rounds import extend
    from heptare.campaign.status import campaign_status
    from heptare.campaign.status_text import details
    from heptare.core.messages import say
    from heptare.core.spec import read_campaign
    from heptare.plan.edits import check_unedited

    campaign = read_campaign(folder)
    check_unedited(folder, campaign)
    if rounds:
        extend(folder, campaign, rounds)
    if not campaign.scheduler:
        status = run.resume(folder, mirror, skip_unavailable=skip_unavailable)
        sys.exit(status or ending.end_with_answer(folder, full=full))
    send_back(folder, campaign)
    try:
        submitted = dispatch(folder, campaign, retry=True)
    except RefusedError as error:
        fix = f"{error.fix}. A changed plan needs a new campaign"
        raise RefusedError(error.cause, fix) from error
    if wait:
        sys.exit(wait_for_table(folder, campaign, full=full))
    if not submitted:
        say(f"Nothing was submitted. {details(campaign_status(folder, campaign), folder)}")
