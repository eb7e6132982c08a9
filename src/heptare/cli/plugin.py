"""heptare plugin"""

import os
from pathlib import Path

import click

DEFAULT_OUTPUT = Path("/etc/heptare/arms")


@click.group()
def plugin() -> None:
    """Isolate and measure real jobs, through Slurm or HTCondor."""


@plugin.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def source(folder: Path) -> None:
    """Copy the plugins' sources into a new folder, to build them there."""
    import shlex

    from heptare.core.messages import say
    from heptare.production.sources import copy_sources

    copy_sources(folder)
    slurm, htcondor = (shlex.quote(str(folder / name)) for name in ("slurm", "htcondor"))
    say(f"Wrote {folder}. Next: make -C {slurm} install, or make -C {htcondor} install")


@plugin.command()
@click.argument("plan", type=click.Path(path_type=Path))
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    default=DEFAULT_OUTPUT,
    metavar="FILE",
    help=f"Default: {DEFAULT_OUTPUT}.",
)
@click.option(
    "--installed",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where the plugin is, if make was given a PREFIX.",
)
@click.option(
    "--try-as",
    metavar="USER",
    help="Root tries the arms as this user, now and after a failure. Default: nobody.",
)
@click.option("--no-try", is_flag=True, help="Only write the file, as for other machines.")
def render(
    plan: Path, output: Path, installed: Path | None, try_as: str | None, no_try: bool
) -> None:
    """Compile a plan's [arms] and [plugin] into the file that the plugins read.

    Run it as root on a worker. It makes the spool, starts each arm once, writes the file, and
    prints the lines for the scheduler's configuration.
    """
    from heptare.core.errors import InputError
    from heptare.core.messages import say
    from heptare.node.doctor.plugin import unknown_partitions
    from heptare.node.runtimes.real_jobs import PROGRAM
    from heptare.plan.read import read_plan
    from heptare.production import render as rendering
    from heptare.production import slurm_config
    from heptare.production.htcondor_config import configure
    from heptare.production.sources import PLACES, folder_for, installed_in

    file, folder, root = read_plan(plan), installed_in(installed), os.geteuid() == 0
    if not root and not no_try:
        raise InputError(
            "only root can make the spool and try the arms as a job's user",
            "run this as root, or only write the file: --no-try --output FILE",
        )
    if not folder and not no_try:
        raise InputError(
            f"the launcher is not installed in {installed or PLACES[0]}",
            "run `heptare plugin source DIR` and `make -C DIR/slurm install`, or name --installed",
        )
    trying = rendering.Trying(folder / PROGRAM, try_as or "nobody") if folder else None
    output, folder = Path(os.path.abspath(output)), folder or folder_for(installed)
    policy = rendering.render(file, output, None if no_try else trying)
    say(f"Wrote {output}. Workers and login nodes need it, owned by root and readable to all.")
    if unknown := unknown_partitions([*policy.defaults, *policy.enforced]):
        say(f"warning: {unknown.text}\n  fix: {unknown.fix}")
    if survey := policy.survey:
        say(f"Survey {survey.id} gives its verdict at {survey.jobs} jobs.")
    wrapper = folder / "heptare-job-wrapper"
    if (folder / "heptare.so").exists() or not wrapper.exists():
        account = try_as if no_try else try_as or "nobody"
        click.echo("\n".join(slurm_config.lines(policy, folder / "heptare.so", output, account)))
    if wrapper.exists():
        click.echo(configure(policy, output, wrapper))
