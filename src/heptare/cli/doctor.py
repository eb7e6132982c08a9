"""heptare doctor"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from heptare.cli import options

if TYPE_CHECKING:
    from heptare.node.doctor.check import Check

COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@click.argument("given", metavar="[PLAN|DIR]", type=click.Path(path_type=Path), required=False)
@click.option("--json", "as_json", is_flag=True, help="For programs.")
@options.prefix
def doctor(given: Path | None, as_json: bool, prefix: Path | None) -> None:
    """Say what this node can measure, and how to fix what it cannot.

    With PLAN, it tries that plan's arms and repositories. With the DIR of `submit --doctor`, it
    shows what the workers found. It changes nothing, and exits 1 if a check failed.
    """
    from heptare.campaign.doctor import doctors_plan, examine_here

    if given and given.is_dir():
        raise SystemExit(show_examinations(given, as_json=as_json))
    checks = examine_here(doctors_plan(given, None).with_software_at(prefix))
    raise SystemExit(_show({os.uname().nodename: checks}, as_json=as_json))


def show_examinations(folder: Path, *, as_json: bool = False) -> int:
    from heptare.campaign.doctor import examinations

    return _show(examinations(folder), as_json=as_json)


def _show(by_host: "dict[str, list[Check]]", *, as_json: bool) -> int:
    import json

    every = [{"host": host, **vars(check)} for host, checks in by_host.items() for check in checks]
    if as_json:
        click.echo(json.dumps({"checks": every}, indent=1))
    else:
        for host, checks in by_host.items():
            _show_host(host, checks)
    return int(any(check["status"] == "failed" for check in every))


def _show_host(host: str, checks: "list[Check]") -> None:
    import textwrap

    click.secho(host, bold=True)
    width = min(20, max(len(check.name) for check in checks))
    for check in checks:
        lines = textwrap.wrap(check.text, 87 - width, break_on_hyphens=False)
        if check.fix:
            lines += textwrap.wrap(f"fix: {check.fix}", 87 - width, break_on_hyphens=False)
        status = click.style(check.status.ljust(8), COLOURS.get(check.status))
        text = f"\n{' ' * (width + 13)}".join(lines)
        click.echo(f"  {status} {check.name.ljust(width)}  {text}")
