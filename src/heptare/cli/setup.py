"""heptare setup"""

from pathlib import Path

import click

from heptare.cli import options


@click.command()
@options.prefix
@options.mirror
@click.option(
    "--pack",
    "pack_file",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write Python, heptare and the software into one .tar.gz, for offline sites.",
)
def setup(prefix: Path | None, mirror: str | None, pack_file: Path | None) -> None:
    """Install ROOT, Pythia, Geant4 and Apptainer, without root.

    `heptare run` does this when it needs them. It is safe to interrupt and to repeat.
    """
    import shlex

    from heptare.core.messages import say
    from heptare.node.system import store
    from heptare.node.system.relocation import relocate
    from heptare.software import pack, parts

    folder = store.chosen_prefix(prefix)
    relocate(folder)
    parts.install(parts.all_parts(), folder, mirror)
    say(f"The software is ready in {folder}")
    if pack_file:
        names = [parts.folder_name(part) for part in parts.all_parts()]
        pack.full_pack(pack_file, folder, names, parts.folder_name("physics"))
        say(f"Wrote {pack_file}. Unpack it anywhere with tar -xzf, and run heptare/heptare.")
    elif prefix:
        say(f"To use it: heptare run --prefix {shlex.quote(str(folder))}, or set HEPTARE_PREFIX")
