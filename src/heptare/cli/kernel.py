"""heptare kernel"""

from pathlib import Path

import click


@click.group()
def kernel() -> None:
    """Check a node against kernel profiles, or print how to boot one."""


@kernel.command()
@click.argument("profile", required=False)
def show(profile: str | None) -> None:
    """Say which profiles this node meets, and what it lacks.

    With PROFILE, a name or a file, list each of its settings, and exit 1 unless it is met.
    """
    from heptare.hardening import kernel_text
    from heptare.node.kernel_match import faults
    from heptare.node.kernel_state import RunningKernel
    from heptare.plan.profiles import read_profile, shipped_profiles

    system = RunningKernel()
    if not profile:
        click.echo("\n".join(kernel_text.overview(shipped_profiles(), system)))
        return
    wanted = read_profile(profile, Path())
    click.echo("\n".join(kernel_text.details(wanted, system)))
    raise SystemExit(int(bool(faults(wanted, system))))


@kernel.command()
@click.argument("profile")
@click.option(
    "--campaign",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="PROFILE is a kernel of this campaign.",
)
def render(profile: str, campaign: Path | None) -> None:
    """Print a profile for grubby, GRUB and sysctl.d, and its undo. Nothing is applied."""
    from heptare.hardening.kernel_text import instructions
    from heptare.node.errors import InputError
    from heptare.node.spec import read_campaign
    from heptare.plan.profiles import read_profile
    from heptare.plan.suggestion import nearest

    kernels = {each.name: each for each in read_campaign(campaign).kernels} if campaign else {}
    if campaign and profile not in kernels:
        fix = nearest(profile, kernels) if kernels else "leave out --campaign"
        raise InputError(f'{campaign} has no kernel "{profile}"', fix)
    click.echo("\n".join(instructions(kernels.get(profile) or read_profile(profile, Path()))))


@kernel.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.argument("profiles", metavar="[PROFILE]...", nargs=-1)
def plugins(folder: Path, profiles: tuple[str, ...]) -> None:
    """Write the plugins that tell Slurm and HTCondor a node's profile.

    The PROFILEs are those that Slurm may reboot a node into. Default: stock, pti and grid-hardened.
    """
    from heptare.hardening.plugins import USUAL, write_plugins
    from heptare.node.messages import say
    from heptare.plan.profiles import read_profile

    write_plugins(folder, [read_profile(name, Path()) for name in profiles or USUAL])
    say(
        f"Wrote {folder}. Give each worker that folder, owned by root, and then Slurm its "
        "helpers.conf, or HTCondor its heptare.config."
    )
