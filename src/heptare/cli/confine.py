"""heptare confine"""

import re
from pathlib import Path

import click

from heptare.cli import options

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", text, re.ASCII):
        raise click.BadParameter("use a letter, and then up to 39 letters, digits or _")
    return text


@click.command()
@click.argument("plan", type=click.Path(path_type=Path), required=False)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    default="confined",
    help="A new folder. Default: confined.",
)
@click.option(
    "--name", type=_name, metavar="NAME", default="job", help="Of the profiles. Default: job."
)
@click.option("--no-guest", is_flag=True, help="Do not boot a guest to try the AppArmor profile.")
@click.option(
    "--selinux",
    type=FILE,
    metavar="DENIALS",
    help="In place of a run: draft an SELinux module from this audit log.",
)
@click.option(
    "--policy",
    type=FILE,
    metavar="FILE",
    help="With --selinux: the policy. Default: the loaded one.",
)
@options.prefix
@options.mirror
def confine(
    plan: Path | None,
    out: Path,
    name: str,
    no_guest: bool,
    selinux: Path | None,
    policy: Path | None,
    prefix: Path | None,
    mirror: str | None,
) -> None:
    """Learn seccomp and AppArmor profiles from a run, and try them.

    It runs the workloads of PLAN, or else the simulation at its smallest size.
    """
    from heptare.campaign.folder import check_unused, holding_campaigns
    from heptare.confine import learning
    from heptare.confine.selinux import draft_module
    from heptare.core.errors import HeptareError, InputError
    from heptare.core.shipped import shipped
    from heptare.core.spec import Confinement
    from heptare.node.vm import qemu
    from heptare.plan.read import read_plan
    from heptare.plan.resolve import resolve

    if (selinux and plan) or (policy and not selinux):
        raise InputError("--selinux takes no plan, and --policy needs --selinux", "leave one out")
    check_unused(out)
    if selinux:
        click.echo(draft_module(selinux, f"heptare_{name}", out, policy))
        return
    file = read_plan(plan or shipped("site-config/quick.toml"))
    resolved = resolve(file).with_software_at(prefix)
    with holding_campaigns(out, resolved):
        seccomp, apparmor = learning.learn(resolved, out, name, mirror)
        confinement = Confinement(seccomp=seccomp.read_text())
        outcomes = {seccomp: list(learning.show(resolved, out / "seccomp", confinement, mirror))}
        outcomes[apparmor] = [(True, "not tried, as asked")]
        try:
            if not no_guest and qemu.program():
                confinement = Confinement(
                    apparmor=f"heptare-{name}", apparmor_text=apparmor.read_text()
                )
                outcomes[apparmor] = list(
                    learning.show(resolved, out / "apparmor", confinement, mirror)
                )
        except HeptareError as error:
            outcomes[apparmor] = [(False, f"not tried: {error}")]
    for path, found in outcomes.items():
        click.echo("\n".join([f"{path}:", *(f"  {text}" for _, text in found)]))
    click.echo(
        f'To see what they cost, give an arm seccomp = "{seccomp}" or apparmor = "{apparmor}".'
    )
    raise SystemExit(int(not all(good for found in outcomes.values() for good, _ in found)))
