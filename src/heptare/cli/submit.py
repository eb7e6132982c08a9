"""heptare submit"""

import sys
from pathlib import Path

import click

from heptare.cli import ending, options
from heptare.cli.status import wait_for_table


@click.command()
@click.argument("plan", type=click.Path(path_type=Path), required=False)
@click.option("--to", "scheduler", type=click.Choice(["slurm", "htcondor"]), help="The scheduler.")
@options.out
@options.wait
@ending.full
@click.option("--dry-run", is_flag=True, help="Prepare, print the cost and commands, and stop.")
@click.option(
    "--like",
    type=click.Path(path_type=Path),
    metavar="OLD",
    help="In place of PLAN: repeat this campaign, with its software and on its nodes.",
)
@click.option("--doctor", is_flag=True, help="Time nothing: run `heptare doctor` on the workers.")
@options.prefix
@click.option(
    "--pack",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Bring the software to the workers in this file, from `heptare setup --pack`.",
)
@options.mirror
def submit(
    plan: Path | None,
    scheduler: str | None,
    out: Path,
    wait: bool,
    full: bool,
    dry_run: bool,
    like: Path | None,
    doctor: bool,
    prefix: Path | None,
    pack: Path | None,
    mirror: str | None,
) -> None:
    """Run a plan on the workers of Slurm or HTCondor."""
    import shlex

    from heptare.campaign import submit as submission
    from heptare.campaign.doctor import doctors_plan
    from heptare.campaign.forecast import cost_on_scheduler
    from heptare.campaign.like import plan_like
    from heptare.core.errors import InputError
    from heptare.core.messages import count, say
    from heptare.plan.prospects import obstacles
    from heptare.plan.read import read_plan
    from heptare.plan.resolve import resolve

    if doctor and scheduler and not like:
        resolved = doctors_plan(plan, scheduler)
    elif like and not plan and not doctor:
        resolved = plan_like(like, scheduler)
    elif plan and scheduler and not like:
        resolved = resolve(read_plan(plan), scheduler)
    else:
        raise InputError(
            "submit needs either a plan and a scheduler, or --like",
            "write `heptare submit site.toml --to slurm` or `heptare submit --like OLD`",
        )
    if not doctor:
        for warning in obstacles(resolved.campaign):
            say(warning)
    prepared = submission.prepare(resolved.with_software_at(prefix, pack), out, mirror)
    campaign = prepared.campaign
    cost = cost_on_scheduler(prepared, resolved.noise_pct)
    if dry_run:
        click.echo("\n".join([*(f"# {sentence}" for sentence in cost), *prepared.commands]))
        say(f"Nothing was submitted. Run that by hand, or: heptare resume {shlex.quote(str(out))}")
        return
    say("\n".join(cost))
    left = prepared.jobs - submission.submit(out, prepared)
    if wait:
        sys.exit(wait_for_table(out, campaign, full=full))
    if left:
        say(f"The queue has no room for {count(left, 'job')}: `resume --wait` feeds them in.")
    say(f"You can log out. To see how far it is: heptare status {shlex.quote(str(out))}")
