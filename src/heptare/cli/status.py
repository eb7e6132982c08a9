"""heptare status"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from heptare.cli import options
from heptare.cli.ending import end_with_answer

if TYPE_CHECKING:
    from heptare.core.spec import Campaign


@click.command()
@options.campaign
@options.as_json
def status(folder: Path, as_json: bool) -> None:
    """Show which blocks are done, running, waiting and failed."""
    from heptare.batch.slurm_return import nodes_away
    from heptare.campaign import status_json
    from heptare.campaign.folder import keep_private
    from heptare.campaign.status import campaign_status
    from heptare.campaign.status_text import details
    from heptare.core.spec import read_campaign
    from heptare.plan.edits import plan_edit

    campaign = read_campaign(folder)
    found = campaign_status(folder, campaign)
    keep_private(folder)
    edit = plan_edit(folder, campaign)
    away = [] if found.no_answer else nodes_away(folder, campaign)
    if as_json:
        warnings = [str(edit), *away] if edit else list(away)
        click.echo(status_json.as_json(found, folder, campaign, warnings))
    else:
        click.echo(details(found, folder))
        if edit:
            click.echo(f"warning: {edit}")
        for line in away:
            click.echo(line)
    if found.no_answer:
        raise found.no_answer


def wait_for_table(folder: Path, campaign: "Campaign", *, full: bool) -> int:
    """Show progress until the jobs are over, and then the table. Return the exit status."""
    import shlex

    from heptare.batch.slurm_return import nodes_away
    from heptare.campaign.folder import keep_private
    from heptare.campaign.follow import wait
    from heptare.campaign.status_text import Progress, details
    from heptare.core.messages import say
    from heptare.node.system.processes import Stopped

    try:
        last = wait(folder, campaign, Progress().show)
    except Stopped as stopped:
        say(f"The jobs go on. To wait again: heptare resume --wait {shlex.quote(str(folder))}")
        return stopped.exit_status
    finally:
        keep_private(folder)
    unfinished = last.done < last.total
    if unfinished:
        say(details(last, folder))
    invalid = end_with_answer(folder, full=full) if last.done else 0
    for line in nodes_away(folder, campaign):
        say(line)
    return int(unfinished or invalid)
