"""heptare cancel"""

from pathlib import Path

import click

from heptare.cli import options


@click.command()
@options.campaign
def cancel(folder: Path) -> None:
    """End a campaign's jobs. Its finished blocks are kept."""
    from heptare.campaign import follow
    from heptare.core.spec import read_campaign

    follow.cancel(folder, read_campaign(folder))
