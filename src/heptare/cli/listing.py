"""heptare list"""

from pathlib import Path

import click

from heptare.cli import options


@click.command("list")
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@options.as_json
def listing(folder: Path, as_json: bool) -> None:
    """Show the campaigns in DIR, with date, plan, progress and answer.

    DIR is this folder by default, and is searched three levels down. The newest campaign comes
    last. No scheduler is asked: `heptare status` does that.
    """
    from heptare.campaign import listing_text
    from heptare.campaign.listing import campaigns_below, entry_for
    from heptare.core.errors import InputError
    from heptare.core.messages import listed, say
    from heptare.inputs.files import printable

    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}", "name one that holds campaigns")
    closed: list[Path] = []
    entries = [entry_for(path) for path in campaigns_below(folder, closed.append)]
    entries.sort(key=lambda entry: entry.created.timestamp() if entry.created else 0)
    if as_json:
        click.echo(listing_text.as_json(entries))
    elif entries:
        click.echo(listing_text.as_table(entries))
    else:
        say(f"Found no campaign in {folder.absolute()}, or up to three levels below it.")
    if closed:
        say(f"note: You may not read {printable(listed(closed))}.")
