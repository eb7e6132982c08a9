"""heptare cancel"""

from pathlib import Path

import click

from heptare.cli import options


@click.command()
@options.campaign
def cancel(folder: Path) -> None:
    """End a campaign's jobs. Its finished blocks are kept."""
    from heptare.batch import slurm_return
    from heptare.campaign import follow
    from heptare.core.messages import say
    from heptare.core.spec import read_campaign

    campaign = read_campaign(folder)
    follow.cancel(folder, campaign)
    slurm_return.send_back(folder, campaign)
    for line in slurm_return.nodes_away(folder, campaign):
        say(line)
