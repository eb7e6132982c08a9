"""heptare kernel"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from heptare.core.spec import Kernel


@click.group()
def kernel() -> None:
    """Check a node against kernel profiles, or print how to boot one."""


of_campaign = click.option(
    "--campaign",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Take the kernels of this campaign for the profiles.",
)


def _profile(name: str, campaign: Path | None) -> "Kernel":
    from heptare.core.errors import InputError
    from heptare.core.spec import read_campaign
    from heptare.plan.profiles import read_profile
    from heptare.plan.suggestion import nearest

    if not campaign:
        return read_profile(name, Path())
    kernels = {kernel.name: kernel for kernel in read_campaign(campaign).kernels}
    if name not in kernels:
        fix = nearest(name, kernels) if kernels else "leave out --campaign"
        raise InputError(f'{campaign} has no kernel "{name}"', fix)
    return kernels[name]


@kernel.command()
@click.argument("profile", required=False)
@of_campaign
def show(profile: str | None, campaign: Path | None) -> None:
    """Say which profiles this node meets, and what it lacks.

    With PROFILE, a name or a file, list each of its settings, and exit 1 unless it is met.
    """
    from heptare.core.spec import read_campaign
    from heptare.kernels.text import details, overview
    from heptare.node.system.kernel_match import faults
    from heptare.node.system.kernel_state import RunningKernel
    from heptare.plan.profiles import shipped_profiles

    system = RunningKernel()
    if not profile:
        profiles = (campaign and read_campaign(campaign).kernels) or shipped_profiles()
        click.echo("\n".join(overview(profiles, system)))
        return
    wanted = _profile(profile, campaign)
    click.echo("\n".join(details(wanted, system)))
    raise SystemExit(int(bool(faults(wanted, system))))


@kernel.command()
@click.argument("profile")
@of_campaign
def render(profile: str, campaign: Path | None) -> None:
    """Print a profile for grubby, GRUB and sysctl.d, and its undo. Nothing is applied.

    Run it on the node itself: it leaves out what that has anyway, or has stronger.
    """
    from heptare.kernels.instructions import instructions

    click.echo("\n".join(instructions(_profile(profile, campaign), Path("/"))))


@kernel.command("plugins")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.argument("profiles", metavar="[PROFILE]...", nargs=-1)
@click.option("--plan", type=click.Path(path_type=Path), help="Also take this plan's kernels.")
def routing_helpers(folder: Path, profiles: tuple[str, ...], plan: Path | None) -> None:
    """Write the plugins that tell Slurm and HTCondor a node's profile.

    The PROFILEs are those that Slurm may reboot a node into, beside stock. Default: pti and
    grid-hardened.
    """
    from heptare.core.messages import say
    from heptare.kernels.routing import DEFAULT_PROFILES, write_routing_helpers
    from heptare.plan.kernels import resolve_kernels
    from heptare.plan.read import read_plan

    of_plan = resolve_kernels(read_plan(plan), None) if plan else []
    names = ("stock", *profiles) if profiles or plan else DEFAULT_PROFILES
    write_routing_helpers(folder, [*of_plan, *(_profile(name, None) for name in names)])
    say(
        f"Wrote {folder}. Give each worker that folder, owned by root, and then Slurm its "
        "helpers.conf, or HTCondor its heptare.config. For Slurm, first run "
        "`heptare-kernel-helper --check` there."
    )
