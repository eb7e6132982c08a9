"""heptare init"""

from pathlib import Path

import click


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True), default="site.toml")
def init(file: Path) -> None:
    """Write a commented plan for this site.

    It goes to FILE (default: site.toml), or with - to standard output.
    """
    import shlex

    from heptare.node.errors import InputError
    from heptare.node.messages import say
    from heptare.plan.template import site_plan

    if str(file) == "-":
        click.echo(site_plan(), nl=False)
        return
    try:
        with file.open("x", encoding="utf-8") as plan:
            plan.write(site_plan())
    except FileExistsError as error:
        raise InputError(f"{file} exists", "name another file: heptare init FILE") from error
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}", "name another file") from error
    say(f"Wrote {file}. Edit it, then: heptare run {shlex.quote(str(file))} --out campaign")
