"""How a command ends that has run a campaign, or has waited for one."""

from pathlib import Path

import click

from heptare.cli.doctor import show_examinations

full = click.option("--full", is_flag=True, help="Print the whole report, and not only the answer.")


def end_with_answer(folder: Path, *, full: bool) -> int:
    """Print the answer, and return the exit status: 1 if a trial was invalid."""
    from heptare.analysis import result as analysis
    from heptare.campaign.boots import next_boot
    from heptare.cli import results
    from heptare.core.messages import say
    from heptare.core.spec import read_campaign
    from heptare.inputs.files import Input
    from heptare.inputs.reading import read_inputs

    say("")
    if (campaign := read_campaign(folder)).doctor:
        return show_examinations(folder)
    measurements = read_inputs([Input(folder)])
    results.check_some_trials(measurements, [str(folder)])
    results.write(analysis.analyze(measurements), "table", None, None, full=full, just_ran=folder)
    if step := next_boot(folder, campaign):
        say(f"\n{step}")
    return int((measurements.trials["failure"] != "").any())
