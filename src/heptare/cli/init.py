"""heptare init"""

from pathlib import Path

import click


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True), required=False)
@click.option(
    "--from",
    "name",
    is_flag=False,
    flag_value="",
    metavar="NAME",
    help="Write this shipped plan or macro, with the files that it needs. Without NAME: list them.",
)
def init(file: Path | None, name: str | None) -> None:
    """Write a commented plan for this site, or any shipped plan or macro.

    It goes to FILE (default: site.toml, or its own name), or with - to standard output. No file is
    ever overwritten.
    """
    import shlex

    from heptare.core.messages import listed, say
    from heptare.plan.catalogue import choices, find, needed_by
    from heptare.plan.handout import SITE_PLAN, hand_out, text_of

    if name == "":
        click.echo("\n".join(["heptare init --from NAME writes one of these:", *choices()]))
        return
    source = find(SITE_PLAN if name is None else name)
    if str(file) == "-":
        click.echo(text_of(source), nl=False)
        if needed := needed_by(source):
            say(f"It needs {listed(needed)}, which come with it if you name a FILE.")
        return
    file = file or Path(source.name)
    written = listed([file, *hand_out(source, file)])
    if source.name == SITE_PLAN:
        say(f"Wrote {written}. Edit it, then: heptare run {shlex.quote(str(file))} --out campaign")
    else:
        say(f"Wrote {written}. The first lines of {file.name} say what it is for.")
