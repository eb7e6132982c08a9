"""heptare init"""

import os
from pathlib import Path

import click


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True), default="site.toml")
def init(file: Path) -> None:
    """Write a commented plan for this site.

    It goes to FILE (default: site.toml), or with - to standard output.
    """
    import shlex

    from heptare.core.errors import InputError
    from heptare.core.messages import say
    from heptare.core.whole_files import write_whole
    from heptare.plan.template import site_plan

    if str(file) == "-":
        click.echo(site_plan(), nl=False)
        return
    if os.path.lexists(file):
        raise InputError(f"{file} exists", "name another file: heptare init FILE")
    write_whole(file, site_plan().encode())
    say(f"Wrote {file}. Edit it, then: heptare run {shlex.quote(str(file))} --out campaign")
